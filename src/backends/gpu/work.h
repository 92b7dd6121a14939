/* One kernel or transfer on a stream of CUDA or HIP, however it was timed. */
#ifndef HT_BACKENDS_GPU_WORK_H
#define HT_BACKENDS_GPU_WORK_H

#include "capture/device.h"

/* Both runtimes give the per-thread default stream this handle. */
#define HT_PER_THREAD(stream) ((stream) ? (uintptr_t)(stream) : 2)

#define HT_COPY_IN "copy host to device"
#define HT_COPY_OUT "copy device to host"
#define HT_COPY_WITHIN "copy device to device"
#define HT_COPY_HOST "copy host to host"

struct ht_gpu_work {
    const char *name; /* it lasts */
    bool is_kernel;
    uint32_t grid[3], block[3];
    uint64_t bytes; /* moved; for a kernel, of shared memory */

    /* Only a runtime's activity records give the rest. See api/streams.notes. */
    uint32_t cluster[3], private_bytes, registers, graph;
    uint64_t node;
    uint32_t peers[2]; /* equal, unless it is a copy between two devices */
    const char *host_memory, *trigger;
    uintptr_t address;
};

#define HT_GPU_GRAPH ((struct ht_gpu_work){.name = "graph", .is_kernel = true})

/* A grid and a block as six numbers, given one by one or as two dim3. */
#define HT_SIZES(...) ((uint32_t[]){__VA_ARGS__})
#define HT_DIMS(a, b) ((uint32_t[]){(a).x, (a).y, (a).z, (b).x, (b).y, (b).z})

static inline struct ht_gpu_work ht_gpu_kernel(const char *name, const uint32_t sizes[6],
                                               uint64_t shared_bytes)
{
    return (struct ht_gpu_work){.name = name,
                                .is_kernel = true,
                                .grid = {sizes[0], sizes[1], sizes[2]},
                                .block = {sizes[3], sizes[4], sizes[5]},
                                .bytes = shared_bytes};
}

/* Writes the event that api/streams.notes declares for a unit. */
#define HT_GPU_EMIT(unit, work, place, launch, times)                                              \
    ((work)->is_kernel                                                                             \
         ? ht_##unit##_emit_kernel(                                                                \
               (work)->name, (times)->begin, (times)->end, (launch)->correlation, (launch)->range, \
               (place)->device, (place)->stream, (work)->grid, (work)->block, (work)->bytes,       \
               (work)->cluster[0] ? (work)->cluster : NULL, (work)->private_bytes,                 \
               (uint16_t)(work)->registers, (work)->graph, (work)->node)                           \
         : ht_##unit##_emit_transfer(                                                              \
               (work)->name, (times)->begin, (times)->end, (launch)->correlation, (launch)->range, \
               (place)->device, (place)->stream, (work)->bytes,                                    \
               (work)->peers[0] != (work)->peers[1] ? (work)->peers : NULL, (work)->host_memory,   \
               (work)->graph, (work)->node, (work)->address, (work)->trigger))

/* Where work goes. Events can be used only in the context that they were made in. */
struct ht_gpu_place {
    uintptr_t context, stream;
    uint32_t device;
};

#endif
