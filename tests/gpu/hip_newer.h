/* What HIP has gained since 5.2, whose headers the tests are built with, and its tracer protocol.
 */
#ifndef TESTS_GPU_HIP_NEWER_H
#define TESTS_GPU_HIP_NEWER_H

#include <stdbool.h>
#include <stdint.h>

#include <hip/hip_runtime_api.h>

/* From hip_runtime_api.h of HIP 7.1. */
#define STREAM_LEGACY ((hipStream_t)1)
#define EVENT_DISABLE_SYSTEM_FENCE 0x20000000
#define ENTRY_POINT_PER_THREAD 2

struct launch_config {
    dim3 grid, block;
    size_t shared_bytes;
    hipStream_t stream;
    void *attributes;
    unsigned attribute_count;
};

struct driver_launch_config {
    unsigned grid[3], block[3], shared_bytes;
    hipStream_t stream;
    void *attributes;
    unsigned attribute_count;
};

struct copy_3d {
    char operands[80];
    hipExtent extent;
    int order;
    unsigned flags;
};

hipError_t hipExtGetLastError(void);
hipError_t hipLaunchKernelExC(const struct launch_config *config, const void *host, void **values);
hipError_t hipDrvLaunchKernelEx(const struct driver_launch_config *config, hipFunction_t function,
                                void **values, void **extra);
hipError_t hipMemcpyBatchAsync(void **to, void **from, size_t *sizes, size_t count,
                               void *attributes, size_t *indices, size_t attribute_count,
                               size_t *failed, hipStream_t stream);
hipError_t hipMemcpy3DBatchAsync(size_t count, struct copy_3d *copies, size_t *failed,
                                 unsigned long long flags, hipStream_t stream);
hipError_t hipMemsetD2D32Async(void *to, size_t pitch, unsigned value, size_t width, size_t height,
                               hipStream_t stream);
hipError_t hipLibraryGetKernel(hipFunction_t *kernel, void *library, const char *name);
hipError_t hipGetDriverEntryPoint(const char *name, void **address, unsigned long long flags,
                                  int *status);

/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
void __hipRegisterFunction(void *modules, const void *host, char *device, const char *name, ...);

/* From rocclr/platform/prof_protocol.h and activity.hpp. */
enum { DOMAIN_OPS = 2, DOMAIN_API = 3 };
enum { OP_DISPATCH, OP_COPY, OP_BARRIER, OP_NONE };

struct activity_record {
    uint32_t domain, kind, op;
    uint64_t correlation_id, begin_ns, end_ns;
    int device_id;
    uint64_t queue_id;
    union {
        size_t bytes;
        const char *kernel_name;
    };
};

/* What follows hip_api_data_t in hip_api_trace_data_t (hipamd/src/hip_prof_api.h). */
struct api_phases {
    uint64_t enter_timestamp, data;
    void (*enter)(uint32_t id, void *data), (*exit)(uint32_t id, void *data);
};

/* The size of hip_api_data_t (hip_prof_str.h). */
#define API_DATA_SIZE(version) ((version) < 60000000 ? 840 : 1520)

typedef int tracer_callback(uint32_t domain, uint32_t operation, void *data);
void hipRegisterTracerCallback(tracer_callback *callback);

#endif
