/*
 * What HIP's notes call. Device times come from the runtime's activity records (activity.h), or
 * from event pairs (events.c) while those cannot be had.
 */
#ifndef HT_BACKENDS_HIP_HIP_H
#define HT_BACKENDS_HIP_HIP_H

#include "backends/gpu/pairs.h"
#include "generated/hip.h"

extern const struct ht_backend ht_hip_backend;

/* HIP's hipStreamLegacy, which is another handle for the default stream. */
#define HT_HIP_LEGACY 1

/* The stream that a function whose name ends in _spt means by a handle. */
#define HT_HIP_PER_THREAD(stream) HT_PER_THREAD((stream) == HT_HIP_LEGACY ? 0 : (stream))

#define HT_HIP_UNNAMED "unnamed kernel"
#define HT_HIP_COPY_NAME "copy" /* when its direction is not known */

/* One call that causes device work, between its hooks. At most one source times it. */
struct ht_hip_launch {
    struct ht_gpu_pair pair;
    struct ht_hip_flight *flight;
};

void ht_hip_begin(struct ht_hip_launch *launch, const struct ht_call *call, uintptr_t stream);

/* One of the next five follows each ht_hip_begin. A kernel is given by its host function, */
void ht_hip_kernel(const struct ht_hip_launch *launch, bool ok, const void *host_function,
                   const uint32_t sizes[6], uint64_t shared_bytes, uint32_t devices);

/* or by its handle. `devices` is how many it runs on. */
void ht_hip_module_kernel(const struct ht_hip_launch *launch, bool ok, hipFunction_t function,
                          const uint32_t sizes[6], uint64_t shared_bytes, uint32_t devices);

void ht_hip_graph(const struct ht_hip_launch *launch, bool ok, hipGraphExec_t graph);
void ht_hip_transfer(const struct ht_hip_launch *launch, bool ok, const char *name, uint64_t bytes);
void ht_hip_peer_copy(const struct ht_hip_launch *launch, bool ok, uint64_t bytes, int from,
                      int to);

/* Each tells tools where a new allocation lies. A `stream` of 0 stands for the current device. */
void ht_hip_allocated(uintptr_t stream);
void ht_hip_allocated_at(hipMemLocationType type, int id);

/* The program has waited for work, so it is a good time to ask about event pairs. */
void ht_hip_collect(bool thoroughly);
void ht_hip_device_reset(void);
void ht_hip_graph_destroyed(hipGraphExec_t graph);

/* What this thread last gave hipConfigureCall, for hipLaunchByPtr. */
struct ht_hip_configuration {
    uint32_t sizes[6];
    uint64_t shared_bytes;
    uintptr_t stream;
};
struct ht_hip_configuration *ht_hip_configured(void);

/* Before and after the program's own profiler calls hipRegisterTracerCallback. */
void ht_hip_profiler_registers(uintptr_t *callback);
void ht_hip_profiler_registered(void);

/* Replaces what HIP's own look-up found for a name with a stub. */
void ht_hip_wrap_address(const char *name, void **address);

const char *ht_hip_copy_name(hipMemcpyKind kind);

/* The bytes of a batch of 3D copies. As in other 3D copies, an array's elements count as one. */
uint64_t ht_hip_batch_bytes(const struct hipMemcpy3DBatchOp *copies, size_t count);

static inline uint32_t ht_hip_groups(uint32_t items, uint32_t group)
{
    return group ? (items + group - 1) / group : 0;
}

#endif
