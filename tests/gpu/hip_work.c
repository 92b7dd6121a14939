/* A stand-in for HIP: kernels, copies and graphs. Files named are in hipamd/src. */
#include "hip_api.h"

#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(misc-unused-parameters,bugprone-reserved-identifier) */

/* A program has one registered kernel. A function's handle is its name. */
static const void *registered;
static const char *registered_name;

static __thread struct {
    unsigned blocks;
    hipStream_t stream;
} configured;

void __hipRegisterFunction(void *modules, const void *host, char *device, const char *name, ...)
{
    registered = host;
    registered_name = name;
}

const char *hipKernelNameRefByPtr(const void *host, hipStream_t stream)
{
    return host == registered ? registered_name : NULL;
}

const char *hipKernelNameRef(hipFunction_t function)
{
    return (const char *)function;
}

/* A capturing stream makes no command (STREAM_CAPTURE in hip_internal.hpp). */
static hipError_t submit(hipStream_t handle, struct work work)
{
    hipStream_t stream = stream_of(handle);

    if (!stream)
        return hipErrorContextIsDestroyed;
    if (!work.size)
        return hipErrorInvalidConfiguration;
    if (stream->capture)
        stream->capture->nodes[stream->capture->count++] = work;
    else
        enqueue(stream, work);
    return hipSuccess;
}

static hipError_t launch(const void *host, unsigned blocks, hipStream_t stream)
{
    return submit(stream, (struct work){KERNEL, hipKernelNameRefByPtr(host, stream), blocks});
}

static hipError_t launch_function(hipFunction_t function, unsigned blocks, hipStream_t stream)
{
    return submit(stream, (struct work){KERNEL, (const char *)function, blocks});
}

/* Host memory is taken to be pinned, so that the command does not show the direction. */
static hipError_t copy(size_t size, hipMemcpyKind kind, hipStream_t stream)
{
    uint32_t command = kind == hipMemcpyDefault ? READ_BUFFER : COPY_BUFFER;

    return kind == hipMemcpyHostToHost ? hipSuccess
                                       : submit(stream, (struct work){command, NULL, size});
}

/* The bytes beyond a multiple of 8 are a second command (ihipMemsetCommand in hip_memory.cpp). */
static hipError_t fill(size_t size, hipStream_t stream)
{
    hipError_t result = submit(stream, (struct work){FILL_BUFFER, NULL, size - size % 8});

    return size % 8 ? submit(stream, (struct work){FILL_BUFFER, NULL, size % 8}) : result;
}

/* ihipMemcpy moves a copy to the default stream of the device that has the source. */
static hipError_t copy_from_peer(int source, size_t size)
{
    int device = current_device;

    current_device = source;
    hipError_t result = copy(size, hipMemcpyDeviceToDevice, NULL);
    current_device = device;
    return result;
}

/* EnqueueGraphWithSingleList in hip_graph_internal.cpp. */
static void launch_graph(const struct graph *graph, hipStream_t stream)
{
    struct work kernels[8];
    int count = 0;

    for (const struct work *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        if (node->kind == FREE) /* MemoryPool::FreeMemory in hip_mempool_impl.cpp */
            hipMemGetInfo(&(size_t){0}, &(size_t){0});
        else if (node->kind == KERNEL && version() >= 60000000)
            kernels[count++] = *node;
        else
            enqueue(stream, *node);
    }
    if (count)
        enqueue_packets(stream, kernels, count);
}

SUCCEEDS(hipModuleGetFunction, (hipFunction_t * function, hipModule_t module, const char *name),
         *function = (hipFunction_t)name)
SUCCEEDS(hipLibraryGetKernel, (hipFunction_t * kernel, void *library, const char *name),
         *kernel = (hipFunction_t)name)
API(hipLaunchKernel,
    (const void *host, dim3 grid, dim3 block, void **values, size_t shared, hipStream_t stream),
    launch(host, grid.x, stream))
API(hipLaunchKernel_spt,
    (const void *host, dim3 grid, dim3 block, void **values, size_t shared, hipStream_t stream),
    launch(host, grid.x, stream &&stream != STREAM_LEGACY ? stream : hipStreamPerThread))
API(hipLaunchKernelExC, (const struct launch_config *config, const void *host, void **values),
    launch(host, config->grid.x, config->stream))
API(hipDrvLaunchKernelEx,
    (const struct driver_launch_config *config, hipFunction_t f, void **values, void **extra),
    launch_function(f, config->grid[0], config->stream))
API(hipModuleLaunchKernel,
    (hipFunction_t f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
     unsigned shared, hipStream_t stream, void **values, void **extra),
    launch_function(f, gx, stream))
SUCCEEDS(hipConfigureCall, (dim3 grid, dim3 block, size_t shared, hipStream_t stream),
         configured.blocks = grid.x, configured.stream = stream)
API(hipLaunchByPtr, (const void *host), launch(host, configured.blocks, configured.stream))
SUCCEEDS(hipExtLaunchMultiKernelMultiDevice, (hipLaunchParams * each, int count, unsigned flags),
         while (count--) launch(each[count].func, each[count].gridDim.x, each[count].stream))

API(hipMemcpyAsync,
    (void *to, const void *from, size_t size, hipMemcpyKind kind, hipStream_t stream),
    copy(size, kind, stream))
SUCCEEDS(hipMemcpy, (void *to, const void *from, size_t size, hipMemcpyKind kind),
         copy(size, kind, NULL), await_completion(stream_of(NULL)))
API(hipMemcpyPeer, (void *to, int target, const void *from, int source, size_t size),
    copy_from_peer(source, size))
SUCCEEDS(hipMemcpyBatchAsync,
         (void **to, void **from, size_t *sizes, size_t count, void *attributes, size_t *indices,
          size_t attribute_count, size_t *failed, hipStream_t stream),
         while (count--) copy(sizes[count], hipMemcpyDeviceToDevice, stream))
SUCCEEDS(hipMemcpy3DBatchAsync,
         (size_t count, struct copy_3d *copies, size_t *failed, unsigned long long flags,
          hipStream_t stream),
         for (const struct copy_3d *c = copies; c < copies + count; c++)
             copy(c->extent.width * c->extent.height * c->extent.depth, hipMemcpyDeviceToDevice,
                  stream))
SUCCEEDS(hipMemGetInfo, (size_t * unused, size_t *total), *unused = *total = 1 << 30)
API(hipFreeAsync, (void *address, hipStream_t stream),
    stream_of(stream)->capture ? submit(stream, (struct work){FREE, NULL, 1}) : hipSuccess)
API(hipMemset, (void *to, int value, size_t size), fill(size, NULL))
API(hipMemsetD2D32Async,
    (void *to, size_t pitch, unsigned value, size_t width, size_t height, hipStream_t stream),
    fill(4 * width * height, stream))

static struct graph captured, instantiated;

SUCCEEDS(hipStreamBeginCapture, (hipStream_t stream, hipStreamCaptureMode mode), captured.count = 0,
         stream->capture = &captured)
SUCCEEDS(hipStreamEndCapture, (hipStream_t stream, hipGraph_t *graph), stream->capture = NULL,
         *graph = (hipGraph_t)&captured)
SUCCEEDS(hipGraphInstantiateWithFlags,
         (hipGraphExec_t * ready, hipGraph_t graph, unsigned long long flags),
         instantiated = captured, *ready = (hipGraphExec_t)&instantiated)
API(hipGraphDestroy, (hipGraph_t graph), hipSuccess)
API(hipGraphExecDestroy, (hipGraphExec_t graph), hipSuccess)
SUCCEEDS(hipGraphLaunch, (hipGraphExec_t graph, hipStream_t stream),
         launch_graph(&instantiated, stream_of(stream)))

/* NOLINTEND(misc-unused-parameters,bugprone-reserved-identifier) */
