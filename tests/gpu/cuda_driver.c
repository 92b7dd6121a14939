/* A stand-in for libcuda, built against NVIDIA's header. A function's handle is its name. */
#include "cuda_tool.h"

#include <cuda.h>
#include <cudaProfiler.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LATER_THAN_THE_MODEL 99000

struct tool stand_in_tool;

#define DEVICES 4
#define GRAPH_ID 2

/* Each device has one context, and each thread a stack of them. */
static char contexts[DEVICES];
static __thread CUcontext stack[8];
static __thread int depth;
#define current stack[depth]

static struct operation graph[8];
static int graph_size;
static const void *pinned;

/* cuda.h: after CUDA_ERROR_ILLEGAL_ADDRESS, all further work gives the same error. */
static CUresult lasting_error;

/* The first two are MIG instances of one GPU. */
static const char *const addresses[DEVICES] = {"0000:3B:00.0", "0000:3B:00.0", "0000:5E:00.0",
                                               "0000:86:00.0"};

/* Which of the host's devices each of the process's is. */
static int visible[DEVICES] = {0, 1, 2, 3}, visible_count = DEVICES;

static int uuid_byte(int device)
{
    return 0xA0 + device;
}

/* An item of a mask is an index, or "GPU-" and as much of a UUID as tells it from the others. */
static int device_named(const char *item)
{
    char *end, start[8];
    long index = strtol(item, &end, 10);

    for (int device = 0; device < DEVICES; device++) {
        snprintf(start, sizeof start, "GPU-%02x", uuid_byte(device));
        if (end == item ? strncmp(item, start, strlen(start)) == 0 : index == device)
            return device;
    }
    return -1;
}

/*
 * The CUDA Programming Guide's table of environment variables: the devices that are listed are
 * numbered in that order, up to the first item that names none.
 */
static CUresult apply_mask(const char *mask)
{
    int count = 0;

    for (const char *item = mask; item && count < DEVICES && device_named(item) >= 0;) {
        visible[count++] = device_named(item);
        item = strchr(item, ',');
        item = item ? item + 1 : NULL;
    }
    visible_count = mask ? count : DEVICES;
    return visible_count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

static CUcontext context_of(CUstream stream)
{
    return device_stream(stream)->context ? device_stream(stream)->context : current;
}

unsigned stand_in_stream_id(void *stream)
{
    return 7 + (unsigned)(device_stream(stream) - device_stream(NULL));
}

static void run(CUstream stream, struct operation operation)
{
    if (device_stream(stream)->capturing) {
        operation.graph = GRAPH_ID;
        operation.node = (unsigned)graph_size + 1;
        operation.branch = graph_size && stand_in_stream_id(stream) != graph[0].stream;
        operation.stream = stand_in_stream_id(stream);
        graph[graph_size++] = operation;
        return;
    }
    operation.device = (unsigned)((char *)context_of(stream) - contexts);
    operation.stream = operation.branch ? 100 + operation.branch : stand_in_stream_id(stream);
    operation.span = device_run(stream, operation.kernel ? (uint64_t)operation.grid * NS_A_BLOCK
                                                         : operation.bytes * NS_A_BYTE);
    if (stand_in_tool.operation)
        stand_in_tool.operation(&operation);
}

static CUresult launch_by(const char *name, CUstream stream, const struct operation *operations,
                          int count)
{
    if (stand_in_tool.driver_call)
        stand_in_tool.driver_call(name);
    if (!context_of(stream))
        return CUDA_ERROR_INVALID_CONTEXT;
    if (lasting_error)
        return lasting_error;
    if (operations->kernel && strcmp(operations->kernel, "_Z5faultPi") == 0)
        lasting_error = CUDA_ERROR_ILLEGAL_ADDRESS;
    if (operations->kernel && !operations->grid)
        return CUDA_ERROR_INVALID_VALUE;
    for (int i = 0; i < count; i++)
        run(stream, operations[i]);
    return CUDA_SUCCESS;
}
#define launch(...) launch_by(__func__, __VA_ARGS__)

/* Most functions do one thing and succeed. */
#define SIMPLE(name, parameters, ...)                                                              \
    CUresult name parameters                                                                       \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
        return CUDA_SUCCESS;                                                                       \
    }

/* NOLINTBEGIN(misc-unused-parameters) */
#pragma GCC diagnostic ignored "-Wunused-parameter"

CUresult cuInit(unsigned flags)
{
    return apply_mask(getenv("CUDA_VISIBLE_DEVICES"));
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return ordinal >= 0 && ordinal < visible_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

SIMPLE(cuProfilerStart, (void), )
SIMPLE(cuProfilerStop, (void), )
SIMPLE(cuCtxCreate, (CUcontext * made, CUctxCreateParams *p, unsigned flags, CUdevice device),
       *made = current = (CUcontext)&contexts[device])
SIMPLE(cuCtxDestroy, (CUcontext which), device_reset(), current = NULL)
SIMPLE(cuCtxGetCurrent, (CUcontext * which), *which = current)
SIMPLE(cuCtxGetDevice, (CUdevice * device), *device = (CUdevice)((char *)current - contexts))
SIMPLE(cuCtxSetCurrent, (CUcontext which), current = which)
SIMPLE(cuCtxPushCurrent, (CUcontext which), stack[++depth] = which)
SIMPLE(cuCtxPopCurrent, (CUcontext * which), *which = stack[depth--])
SIMPLE(cuDriverGetVersion, (int *version),
       *version = getenv("STAND_IN_OLD_DRIVER") ? 12080 : CUDA_VERSION)

/* The later form, by the header's renaming. */
SIMPLE(cuDeviceGetUuid, (CUuuid * uuid, CUdevice device),
       memset(uuid, uuid_byte(visible[device]), sizeof *uuid))
SIMPLE(cuDeviceGetPCIBusId, (char *id, int size, CUdevice device),
       snprintf(id, (size_t)size, "%s", addresses[visible[device]]))
SIMPLE(cuGetErrorName, (CUresult error, const char **name),
       *name = error == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : NULL)
SIMPLE(cuCtxSynchronize, (void), device_wait_for_all(); if (lasting_error) return lasting_error)
SIMPLE(cuStreamSynchronize, (CUstream stream), device_wait(device_stream(stream)->free_at))
SIMPLE(cuDevicePrimaryCtxRetain, (CUcontext * which, CUdevice device),
       *which = (CUcontext)&contexts[device])
SIMPLE(cuDeviceGetAttribute, (int *value, CUdevice_attribute which, CUdevice device),
       *value = which == CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH)
SIMPLE(cuModuleLoad, (CUmodule * module, const char *path), *module = (CUmodule)strdup(path))
SIMPLE(cuFuncGetAttribute, (int *value, CUfunction_attribute which, CUfunction function),
       *value = which == CU_FUNC_ATTRIBUTE_NUM_REGS ? 40 : 0)
SIMPLE(cuGraphInstantiateWithFlags, (CUgraphExec * made, CUgraph from, unsigned long long flags),
       *made = (CUgraphExec)graph)
SIMPLE(cuMemGetInfo, (size_t * unused, size_t *total), *unused = *total = (size_t)80 << 30)
SIMPLE(cuMemAllocHost, (void **address, size_t size), pinned = *address = malloc(size))
SIMPLE(cuMemAllocManaged, (CUdeviceptr * address, size_t size, unsigned flags),
       *address = (uintptr_t)malloc(size))
SIMPLE(cuDeviceGetName, (char *name, int size, CUdevice device), strncpy(name, "Stand-in", size))
SIMPLE(cuModuleGetFunction, (CUfunction * function, CUmodule module, const char *name),
       *function = (CUfunction)strdup(name))

/* The second device's memory is at 0x700000000000, and the first's is just below. */
#define MEMORY_OF(device) (0x600000000000 + (CUdeviceptr)(device)*0x100000000000)

SIMPLE(cuMemAlloc, (CUdeviceptr * address, size_t size),
       *address = MEMORY_OF(current != (CUcontext)contexts))
SIMPLE(cuMemCreate,
       (CUmemGenericAllocationHandle * handle, size_t size, const CUmemAllocationProp *properties,
        unsigned long long flags),
       *handle = size)
SIMPLE(cuPointerGetAttribute, (void *value, CUpointer_attribute attribute, CUdeviceptr address),
       *(int *)value = attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE ? CU_MEMORYTYPE_DEVICE
                                                                     : address >= MEMORY_OF(1))
SIMPLE(cuMemHostRegister, (void *address, size_t size, unsigned flags), pinned = address)
SIMPLE(cuMemHostUnregister, (void *address), pinned = NULL)
SIMPLE(cuStreamCreate, (CUstream * stream, unsigned flags), *stream = (CUstream)device_new_stream(),
       device_stream(*stream)->context = current)
SIMPLE(cuStreamGetCtx, (CUstream stream, CUcontext *which), *which = context_of(stream))
SIMPLE(cuStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus *status),
       *status = device_stream(stream)->capturing)
SIMPLE(cuStreamBeginCapture, (CUstream stream, CUstreamCaptureMode mode),
       device_capture(stream, true))
SIMPLE(cuStreamEndCapture, (CUstream stream, CUgraph *made), device_capture(stream, false))
SIMPLE(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode * mode), device_exchange_mode(mode))

/* cuda.h: an event belongs to the context that is current, and takes only that one's streams. */
CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    struct event *made = current ? device_new_event() : NULL;

    if (!made)
        return current ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_CONTEXT;
    made->context = current;
    *event = (CUevent)made;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    if (((struct event *)event)->context != context_of(stream))
        return CUDA_ERROR_INVALID_HANDLE;
    device_record((struct event *)event, stream);
    return CUDA_SUCCESS;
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
    /* cuda.h lists this error for it, and not for cuEventQuery. */
    if (!current)
        return CUDA_ERROR_INVALID_CONTEXT;
    return device_elapsed(ms, (struct event *)from, (struct event *)to) ? CUDA_SUCCESS
                                                                        : CUDA_ERROR_NOT_READY;
}

CUresult cuEventElapsedTime_v2(float *ms, CUevent from, CUevent to)
{
    return cuEventElapsedTime(ms, from, to);
}

CUresult cuLaunchKernel(CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned shared, CUstream stream,
                        void **arguments, void **extra)
{
    return launch(
        stream, &(struct operation){.kernel = (char *)f, .grid = gx, .block = bx, .shared = shared},
        1);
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
    struct operation kernel = {.kernel = (char *)f,
                               .grid = c->gridDimX,
                               .block = c->blockDimX,
                               .shared = c->sharedMemBytes};

    if (c->numAttrs && c->attrs->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
        kernel.cluster = c->attrs->value.clusterDim.x;
    return launch(c->hStream, &kernel, 1);
}

CUresult cuGraphLaunch(CUgraphExec which, CUstream stream)
{
    return launch(stream, graph, graph_size);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
    return launch(
        stream,
        &(struct operation){.copy_kind = 1, .bytes = size, .pinned = from && from == pinned}, 1);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext its, CUdeviceptr from, CUcontext own,
                           size_t size, CUstream stream)
{
    int peer = 1 + (int)((char *)its - contexts);

    return launch(stream, &(struct operation){.copy_kind = 10, .bytes = size, .peer = peer}, 1);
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
       run(stream, (struct operation){.copy_kind = -1, .bytes = size, .address = from}))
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
