/*
 * What the scenarios need of a GPU. driver.c gives it through CUDA's driver API and runtime.cu
 * through its runtime API, so one scenario checks both. A call that fails ends the program with a
 * message, unless its function returns a status.
 */
#ifndef TESTS_ON_GPU_GPU_H
#define TESTS_ON_GPU_GPU_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * In the first three, each thread adds 1 to its own int of `data`. The rest last NS_A_BLOCK for
 * each block of their grid, as every kernel does on the stand-in driver. They differ only in name.
 */
enum kernel { TICK, NODE, FAULT, SPIN, GATE, ENDLESS, KERNEL_COUNT };
#define NS_A_BLOCK 100000

struct launch {
    enum kernel kernel;
    unsigned blocks, threads, shared_bytes;
    unsigned cluster; /* blocks in each, or 0 for an ordinary launch */
    void *stream;
    int *data;
};

void gpu_start(void);
void gpu_start_thread(void);
bool gpu_has_clusters(void);
int gpu_registers(enum kernel kernel);

size_t gpu_free_bytes(void);
void *gpu_allocate(size_t bytes);
void *gpu_allocate_pinned(size_t bytes);
void *gpu_allocate_managed(size_t bytes);
void gpu_prefetch(void *managed, size_t bytes, void *stream);
void gpu_zero(void *device, size_t bytes, void *stream);
void gpu_copy_in(void *device, const void *host, size_t bytes, void *stream);
void gpu_copy_out(void *host, void *device, size_t bytes);

void *gpu_stream(void);
void gpu_launch(struct launch launch);
void gpu_wait_for_stream(void *stream);
int gpu_wait_status(void);
void gpu_wait(void);

/* Makes an event and records it. */
void *gpu_event(void *stream);
bool gpu_event_done(void *event);
double gpu_ns_between(void *from, void *to);

void gpu_begin_capture(void *stream);
void *gpu_end_capture(void *stream);
void gpu_launch_graph(void *graph, void *stream);

#ifdef __cplusplus
}
#endif

#endif
