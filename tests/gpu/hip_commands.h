/*
 * The lower half of the stand-in for HIP, after rocclr in ROCm's clr: streams, their batches of
 * commands, and the thread that completes those. Work is not run: a stream only knows when it will
 * be free. What the real runtime would crash on aborts.
 *
 * STAND_IN_HIP is the version, as in "6.3"; the default is 7.2. STAND_IN_HIP_FAULT names a way to
 * misbehave.
 */
#ifndef TESTS_GPU_HIP_COMMANDS_H
#define TESTS_GPU_HIP_COMMANDS_H

#include "hip_newer.h"

#pragma GCC visibility push(hidden)

#define NS_A_BLOCK 100000
#define NS_A_BYTE 10
#define DEVICES 2

/* The kernel driver numbers the processor first, and here the GPUs in reverse. */
#define NODE_OF(device) (3 - (device))

enum {
    INTERNAL_MARKER = 0,
    FREE = 1, /* a graph's node, which makes no command here */
    KERNEL = 0x11f0,
    TASK = 0x11f1,
    READ_BUFFER = 0x11f3,
    WRITE_BUFFER = 0x11f4,
    COPY_BUFFER = 0x11f5,
    FILL_BUFFER = 0x1207,
};

/* `size` is in blocks for a kernel, and else in bytes. */
struct work {
    uint32_t kind;
    const char *name;
    uint64_t size;
};

struct graph {
    struct work nodes[8];
    int count;
};

struct ihipStream_t {
    int device;
    bool live;
    struct graph *capture;
    uint64_t free_at;
    struct command *first, *last; /* the open batch */
    unsigned batch_size;
    bool ends_with_event;
    _Atomic unsigned undelivered;
};

extern tracer_callback *_Atomic report_activity;
extern __thread uint64_t correlation_id;

int version(void);
bool has_fault(const char *name);
void require(bool condition, const char *rule);
uint64_t now(void);
void wait_until(uint64_t time);

/* Each returns when the command will end. */
uint64_t enqueue(hipStream_t stream, struct work work);
uint64_t enqueue_event_marker(hipStream_t stream);

/* The kernels of a graph that were captured as packets are one command, with a record for each. */
void enqueue_packets(hipStream_t stream, const struct work *kernels, int count);

/* Closes the batch. Its commands are completed, and then `then` is called, on another thread. */
void flush(hipStream_t stream, hipStreamCallback_t then, void *data);

/* Closes the batch, and waits until that is done. */
void await_completion(hipStream_t stream);

#pragma GCC visibility pop

#endif
