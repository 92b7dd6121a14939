/* A stand-in for HIP's runtime, built against AMD's header. An error stays until it is fetched. */
#include "device.h"

#include <stdbool.h>
#include <string.h>

#include <hip/hip_runtime_api.h>

static __thread hipError_t last_error;
static unsigned graph_blocks;

static hipError_t outcome(bool good, hipError_t otherwise)
{
    if (!good && otherwise != hipErrorNotReady)
        last_error = otherwise;
    return good ? hipSuccess : otherwise;
}

static hipError_t run(unsigned blocks, hipStream_t stream)
{
    graph_blocks += device_stream(stream)->capturing ? blocks : 0;
    device_run(stream, (uint64_t)blocks * NS_A_BLOCK);
    return outcome(blocks, hipErrorInvalidConfiguration);
}

/* The real one looks at the stream that the event was last recorded on. */
static hipError_t query(const struct event *event)
{
    device_require(!event->stream->capturing, "a query ended a capture");
    device_require(!event->stream->destroyed, "a query used a destroyed stream");
    return outcome(device_event_done(event), hipErrorNotReady);
}

#define SIMPLE(name, parameters, ...)                                                              \
    hipError_t name parameters                                                                     \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
        return hipSuccess;                                                                         \
    }
#define RETURNS(name, parameters, result)                                                          \
    hipError_t name parameters                                                                     \
    {                                                                                              \
        return result;                                                                             \
    }

/* NOLINTBEGIN(misc-unused-parameters,bugprone-reserved-identifier) */
#pragma GCC diagnostic ignored "-Wunused-parameter"

SIMPLE(hipGetDevice, (int *device), *device = 0)
SIMPLE(hipDeviceSynchronize, (void), device_wait_for_all())
SIMPLE(hipStreamDestroy, (hipStream_t stream), device_wait(device_stream(stream)->free_at);
       device_stream(stream)->destroyed = true)
SIMPLE(hipDeviceReset, (void), device_reset())
SIMPLE(hipStreamCreate, (hipStream_t * stream), *stream = (hipStream_t)device_new_stream())
SIMPLE(hipStreamIsCapturing, (hipStream_t stream, hipStreamCaptureStatus *status),
       *status = device_stream(stream)->capturing)
SIMPLE(hipStreamBeginCapture, (hipStream_t stream, hipStreamCaptureMode mode),
       device_capture(stream, true))
SIMPLE(hipStreamEndCapture, (hipStream_t stream, hipGraph_t *graph), device_capture(stream, false))
SIMPLE(hipThreadExchangeStreamCaptureMode, (hipStreamCaptureMode * mode),
       device_exchange_mode(mode))
SIMPLE(hipEventRecord, (hipEvent_t event, hipStream_t stream),
       device_record((struct event *)event, stream))
SIMPLE(hipModuleGetFunction, (hipFunction_t * function, hipModule_t module, const char *name),
       *function = (hipFunction_t)strdup(name))
SIMPLE(hipMemcpyAsync,
       (void *to, const void *from, size_t size, hipMemcpyKind kind, hipStream_t stream),
       device_run(stream, size *NS_A_BYTE))
SIMPLE(hipMemset, (void *to, int value, size_t size), device_run(NULL, size *NS_A_BYTE))

RETURNS(hipProfilerStart, (void), hipErrorNotSupported)
RETURNS(hipProfilerStop, (void), hipErrorNotSupported)
RETURNS(hipPeekAtLastError, (void), last_error)
RETURNS(hipGetLastError, (void), __atomic_exchange_n(&last_error, hipSuccess, __ATOMIC_RELAXED))
RETURNS(hipEventCreate, (hipEvent_t * event),
        outcome((*event = (hipEvent_t)device_new_event()), hipErrorOutOfMemory))
RETURNS(hipEventQuery, (hipEvent_t event), query((struct event *)event))
RETURNS(hipEventElapsedTime, (float *ms, hipEvent_t from, hipEvent_t to),
        outcome(device_elapsed(ms, (struct event *)from, (struct event *)to), hipErrorNotReady))
RETURNS(hipGraphLaunch, (hipGraphExec_t graph, hipStream_t stream), run(graph_blocks, stream))
RETURNS(hipLaunchKernel,
        (const void *function, dim3 grid, dim3 block, void **arguments, size_t shared,
         hipStream_t stream),
        run(grid.x, stream))
RETURNS(hipModuleLaunchKernel,
        (hipFunction_t f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
         unsigned bz, unsigned shared, hipStream_t stream, void **arguments, void **extra),
        run(gx, stream))

void __hipRegisterFunction(void *modules, const void *host, char *device, const char *name, ...);
void __hipRegisterFunction(void *modules, const void *host, char *device, const char *name, ...)
{
}
/* NOLINTEND(misc-unused-parameters,bugprone-reserved-identifier) */
