/* gpu.h through the driver API. KERNELS_PTX is the path of kernels.ptx. */
#include "gpu.h"

#include <cuda.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define OK(call) require(call, #call)

static CUdevice device;
static CUcontext context;
static CUfunction kernels[KERNEL_COUNT];

static void require(CUresult status, const char *call)
{
    if (status != CUDA_SUCCESS) {
        fprintf(stderr, "%s: error %d\n", call, status);
        exit(1);
    }
}

void gpu_start(void)
{
    static const char *const names[] = {"_Z4tickPi", "_Z4nodePi", "_Z5faultPi",
                                        "_Z4spinPi", "_Z4gatePi", "_Z7endlessPi"};
    CUmodule module;

    OK(cuInit(0));
    OK(cuDeviceGet(&device, 0));
    OK(cuDevicePrimaryCtxRetain(&context, device));
    gpu_start_thread();
    OK(cuModuleLoad(&module, KERNELS_PTX));
    for (int i = 0; i < KERNEL_COUNT; i++)
        OK(cuModuleGetFunction(&kernels[i], module, names[i]));
}

void gpu_start_thread(void)
{
    OK(cuCtxSetCurrent(context));
}

bool gpu_has_clusters(void)
{
    int has;

    OK(cuDeviceGetAttribute(&has, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, device));
    return has;
}

int gpu_registers(enum kernel kernel)
{
    int registers;

    OK(cuFuncGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, kernels[kernel]));
    return registers;
}

size_t gpu_free_bytes(void)
{
    size_t unused, total;

    OK(cuMemGetInfo(&unused, &total));
    return unused;
}

void *gpu_allocate(size_t bytes)
{
    CUdeviceptr address;

    OK(cuMemAlloc(&address, bytes));
    return (void *)(uintptr_t)address;
}

void *gpu_allocate_pinned(size_t bytes)
{
    void *address;

    OK(cuMemAllocHost(&address, bytes));
    return address;
}

void *gpu_allocate_managed(size_t bytes)
{
    CUdeviceptr address;

    OK(cuMemAllocManaged(&address, bytes, CU_MEM_ATTACH_GLOBAL));
    return (void *)(uintptr_t)address;
}

void gpu_prefetch(void *managed, size_t bytes, void *stream)
{
    CUmemLocation to = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device};

    OK(cuMemPrefetchAsync((uintptr_t)managed, bytes, to, 0, stream));
}

void gpu_zero(void *address, size_t bytes, void *stream)
{
    OK(cuMemsetD32Async((uintptr_t)address, 0, bytes / 4, stream));
}

void gpu_copy_in(void *address, const void *host, size_t bytes, void *stream)
{
    OK(cuMemcpyHtoDAsync((uintptr_t)address, host, bytes, stream));
}

void gpu_copy_out(void *host, void *address, size_t bytes)
{
    OK(cuMemcpyDtoH(host, (uintptr_t)address, bytes));
}

void *gpu_stream(void)
{
    CUstream stream;

    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

void gpu_launch(struct launch launch)
{
    void *arguments[] = {&launch.data};

    if (!launch.cluster) {
        OK(cuLaunchKernel(kernels[launch.kernel], launch.blocks, 1, 1, launch.threads, 1, 1,
                          launch.shared_bytes, launch.stream, arguments, NULL));
        return;
    }

    CUlaunchAttribute cluster = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                 .value.clusterDim = {launch.cluster, 1, 1}};
    CUlaunchConfig config = {launch.blocks, 1,        1, launch.threads, 1, 1, launch.shared_bytes,
                             launch.stream, &cluster, 1};
    OK(cuLaunchKernelEx(&config, kernels[launch.kernel], arguments, NULL));
}

void gpu_wait_for_stream(void *stream)
{
    OK(cuStreamSynchronize(stream));
}

int gpu_wait_status(void)
{
    return cuCtxSynchronize();
}

void gpu_wait(void)
{
    OK(cuCtxSynchronize());
}

void *gpu_event(void *stream)
{
    CUevent event;

    OK(cuEventCreate(&event, CU_EVENT_DEFAULT));
    OK(cuEventRecord(event, stream));
    return event;
}

bool gpu_event_done(void *event)
{
    CUresult status = cuEventQuery(event);

    if (status != CUDA_ERROR_NOT_READY)
        require(status, "cuEventQuery");
    return status == CUDA_SUCCESS;
}

double gpu_ns_between(void *from, void *to)
{
    float ms;

    OK(cuEventElapsedTime(&ms, from, to));
    return ms * 1e6;
}

void gpu_begin_capture(void *stream)
{
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

void *gpu_end_capture(void *stream)
{
    CUgraphExec runnable;
    CUgraph graph;

    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiateWithFlags(&runnable, graph, 0));
    return runnable;
}

void gpu_launch_graph(void *graph, void *stream)
{
    OK(cuGraphLaunch(graph, stream));
}
