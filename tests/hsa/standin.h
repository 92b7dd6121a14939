/*
 * A stand-in for AMD's HSA runtime, with a host and two GPUs. It aborts where the real one's
 * behaviour is undefined. STANDIN_FAIL names one thing to go wrong, and STANDIN_SIGNALS limits
 * how many signals may exist at once.
 */
#ifndef TESTS_HSA_STANDIN_H
#define TESTS_HSA_STANDIN_H

#include "kernel.h"
#include "tables.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : (fprintf(stderr, "stand-in: not %s\n", #condition), abort()))

#define HOST 0x1000
#define GPU_ID(agent) ((uint32_t)((agent).handle == HOST ? 0 : (agent).handle + 0xA0))

struct signal {
    bool live, stamped_by_copy;
    hsa_signal_value_t value;
    uint64_t start, end;
    struct queue *doorbell_of;
    hsa_amd_signal_handler handler;
    hsa_signal_value_t below;
    void *argument;
};

typedef void packet_writer(const void *packets, uint64_t count);
typedef void interceptor(const void *packets, uint64_t count, uint64_t id, void *data,
                         packet_writer *write);
typedef void queue_callback(hsa_status_t status, hsa_queue_t *source, void *data);
typedef hsa_status_t queue_maker(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                                 queue_callback *callback, void *data, uint32_t private_size,
                                 uint32_t group_size, hsa_queue_t **queue);

#define QUEUES 8
#define SLOTS 64

struct queue {
    hsa_queue_t handle;
    bool live, intercepting, profiled;
    uint32_t priority, mask;
    interceptor *interceptor;
    void *data;
    uint64_t written, read;
    struct job *first, *last;
    hsa_kernel_dispatch_packet_t slots[SLOTS], batch[SLOTS], overflow[2 * SLOTS];
    size_t overflow_count;
};

struct job {
    struct job *next;
    hsa_kernel_dispatch_packet_t packet; /* of a copy, only the completion signal */
    void *to;
    const void *from;
    size_t size;
    hsa_signal_t after;
};

#pragma GCC visibility push(hidden)

/* One lock over all state, and one condition for every change to it. */
extern pthread_mutex_t lock;
extern pthread_cond_t changed;
extern bool running;
extern struct tools_table tools;
extern struct queue queues[QUEUES];

bool fails(const char *what);
bool is_agent(hsa_agent_t agent);
uint64_t now(void);

/* These need the lock. */
struct signal *find_signal(hsa_signal_t handle);
struct signal *live_signal(hsa_signal_t handle);
hsa_status_t make_signal(hsa_signal_value_t value, hsa_signal_t *handle);
void end_all_signals(void);

hsa_status_t destroy_signal(hsa_signal_t handle);
hsa_status_t dispatch_time(hsa_agent_t agent, hsa_signal_t handle,
                           hsa_amd_profiling_dispatch_time_t *time);
hsa_status_t copy_time(hsa_signal_t handle, hsa_amd_profiling_async_copy_time_t *time);
void *run_handlers(void *unused);

queue_maker create_queue, create_intercepting_queue;
hsa_status_t create_described_queues(hsa_agent_t agent, struct queue_description *descs,
                                     uint32_t count);
hsa_status_t register_interceptor(hsa_queue_t *handle, interceptor *function, void *data);
hsa_status_t destroy_queue(hsa_queue_t *handle);
hsa_status_t profile_queue(hsa_queue_t *handle, int enable);
hsa_status_t profile_copies(bool enable);
void ring(struct queue *queue);
void *run_device(void *unused);

#pragma GCC visibility pop

#endif
