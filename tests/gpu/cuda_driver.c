/* A stand-in for libcuda, built against NVIDIA's header. A function's handle is its name. */
#include "cuda_tool.h"

#include <cuda.h>
#include <cudaProfiler.h>
#include <stdlib.h>
#include <string.h>

#define LATER_THAN_THE_MODEL 99000

struct tool stand_in_tool;

static char context;
static CUcontext current;
static struct operation graph[8];
static int graph_size;

static void run(CUstream stream, struct operation operation)
{
    if (device_stream(stream)->capturing) {
        graph[graph_size++] = operation;
        return;
    }
    operation.span = device_run(stream, operation.kernel ? (uint64_t)operation.grid * NS_A_BLOCK
                                                         : operation.bytes * NS_A_BYTE);
    if (stand_in_tool.operation)
        stand_in_tool.operation(&operation);
}

static CUresult launch(CUstream stream, const struct operation *operations, int count)
{
    if (stand_in_tool.driver_call)
        stand_in_tool.driver_call();
    if (!current)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (operations->kernel && !operations->grid)
        return CUDA_ERROR_INVALID_VALUE;
    for (int i = 0; i < count; i++)
        run(stream, operations[i]);
    return CUDA_SUCCESS;
}

/* Most functions do one thing and succeed. */
#define SIMPLE(name, parameters, ...)                                                              \
    CUresult name parameters                                                                       \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
        return CUDA_SUCCESS;                                                                       \
    }

/* NOLINTBEGIN(misc-unused-parameters) */
#pragma GCC diagnostic ignored "-Wunused-parameter"

SIMPLE(cuInit, (unsigned flags), )
SIMPLE(cuProfilerStart, (void), )
SIMPLE(cuProfilerStop, (void), )
SIMPLE(cuCtxCreate, (CUcontext * made, CUctxCreateParams *p, unsigned flags, CUdevice device),
       *made = current = (CUcontext)&context)
SIMPLE(cuCtxDestroy, (CUcontext which), device_reset(), current = NULL)
SIMPLE(cuCtxGetCurrent, (CUcontext * which), *which = current)
SIMPLE(cuCtxGetDevice, (CUdevice * device), *device = 1)
SIMPLE(cuCtxSynchronize, (void), device_wait_for_all())
SIMPLE(cuDeviceGetName, (char *name, int size, CUdevice device), strncpy(name, "Stand-in", size))
SIMPLE(cuModuleGetFunction, (CUfunction * function, CUmodule module, const char *name),
       *function = (CUfunction)strdup(name))
SIMPLE(cuMemAlloc, (CUdeviceptr * address, size_t size), *address = 0x700000000000)
SIMPLE(cuMemHostRegister, (void *address, size_t size, unsigned flags), )
SIMPLE(cuMemHostUnregister, (void *address), )
SIMPLE(cuStreamCreate, (CUstream * stream, unsigned flags), *stream = (CUstream)device_new_stream())
SIMPLE(cuStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus *status),
       *status = device_stream(stream)->capturing)
SIMPLE(cuStreamBeginCapture, (CUstream stream, CUstreamCaptureMode mode),
       device_capture(stream, true))
SIMPLE(cuStreamEndCapture, (CUstream stream, CUgraph *made), device_capture(stream, false))
SIMPLE(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode * mode), device_exchange_mode(mode))
SIMPLE(cuEventRecord, (CUevent event, CUstream stream),
       device_record((struct event *)event, stream))

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    return (*event = (CUevent)device_new_event()) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuEventQuery(CUevent event)
{
    return device_event_done((struct event *)event) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

/* The header renames this to its later form, and a driver has both. */
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *ms, CUevent from, CUevent to);
CUresult cuEventElapsedTime(float *ms, CUevent from, CUevent to)
{
    return device_elapsed(ms, (struct event *)from, (struct event *)to) ? CUDA_SUCCESS
                                                                        : CUDA_ERROR_NOT_READY;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned shared, CUstream stream,
                        void **arguments, void **extra)
{
    return launch(stream, &(struct operation){(char *)f, gx, bx, shared, 0, 0, {0}}, 1);
}

static CUresult launch_per_thread(CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                                  unsigned by, unsigned bz, unsigned shared, CUstream stream,
                                  void **arguments, void **extra)
{
    return cuLaunchKernel(f, gx, gy, gz, bx, by, bz, shared, stream ? stream : CU_STREAM_PER_THREAD,
                          arguments, extra);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *c, CUfunction f, void **arguments, void **extra)
{
    return cuLaunchKernel(f, c->gridDimX, 1, 1, c->blockDimX, 1, 1, c->sharedMemBytes, c->hStream,
                          arguments, extra);
}

CUresult cuGraphLaunch(CUgraphExec which, CUstream stream)
{
    return launch(stream, graph, graph_size);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
    return launch(stream, &(struct operation){.copy_kind = 1, .bytes = size}, 1);
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size)
{
    CUresult result = launch(NULL, &(struct operation){.copy_kind = 2, .bytes = size}, 1);

    device_wait_for_all();
    return result;
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream)
{
    return launch(stream, &(struct operation){.bytes = 4 * count}, 1);
}

SIMPLE(cuMemPrefetchAsync,
       (CUdeviceptr from, size_t size, CUmemLocation to, unsigned flags, CUstream stream),
       run(stream, (struct operation){.copy_kind = -1, .bytes = size}))
static SIMPLE(allocate_in_the_old_way, (unsigned *address, unsigned size),
              *address = 7) static SIMPLE(allocate_in_a_new_way, (double *address), *address = 0.5)

    CUresult cuGetProcAddress(const char *name, void **address, int version, cuuint64_t flags,
                              CUdriverProcAddressQueryResult *status)
{
    *address = NULL;
    if (strcmp(name, "cuGetProcAddress") == 0)
        *address = cuGetProcAddress;
    if (strcmp(name, "cuLaunchKernel") == 0)
        *address = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM ? launch_per_thread
                                                                         : cuLaunchKernel;
    if (strcmp(name, "cuMemAlloc") == 0)
        *address = version < 3020                   ? (void *)allocate_in_the_old_way
                   : version < LATER_THAN_THE_MODEL ? (void *)cuMemAlloc
                                                    : (void *)allocate_in_a_new_way;
    if (strcmp(name, "cuNotYetInvented") == 0)
        *address = allocate_in_a_new_way;
    return *address ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
/* NOLINTEND(misc-unused-parameters) */
