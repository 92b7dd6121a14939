/* gpu.h through the runtime API, with kernels launched as most programs launch them. */
#include "gpu.h"

#include <stdio.h>
#include <stdlib.h>

#define OK(call) require(call, #call)

static void require(cudaError_t status, const char *call)
{
    if (status != cudaSuccess) {
        fprintf(stderr, "%s: %s\n", call, cudaGetErrorName(status));
        exit(1);
    }
}

static __device__ unsigned long long now()
{
    unsigned long long ns;

    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

static __device__ void add_one(int *data)
{
    atomicAdd(&data[blockIdx.x * blockDim.x + threadIdx.x], 1);
}

static __device__ void pass_time(int *)
{
    unsigned long long until = now() + (unsigned long long)gridDim.x * NS_A_BLOCK;

    while (blockIdx.x == 0 && now() < until)
        continue;
}

#define KERNEL(name, body)                                                                         \
    __global__ void name(int *data)                                                                \
    {                                                                                              \
        body(data);                                                                                \
    }

KERNEL(tick, add_one)
KERNEL(node, add_one)
KERNEL(fault, add_one)
KERNEL(spin, pass_time)
KERNEL(gate, pass_time)
KERNEL(endless, pass_time)

static void (*const kernels[])(int *) = {tick, node, fault, spin, gate, endless};

void gpu_start(void)
{
    gpu_start_thread();

    /* Loading a kernel at its first launch may wait for those that are running. */
    for (int i = 0; i < KERNEL_COUNT; i++)
        gpu_registers((enum kernel)i);
}

void gpu_start_thread(void)
{
    OK(cudaSetDevice(0));
}

bool gpu_has_clusters(void)
{
    int has;

    OK(cudaDeviceGetAttribute(&has, cudaDevAttrClusterLaunch, 0));
    return has;
}

int gpu_registers(enum kernel kernel)
{
    cudaFuncAttributes attributes;

    OK(cudaFuncGetAttributes(&attributes, kernels[kernel]));
    return attributes.numRegs;
}

size_t gpu_free_bytes(void)
{
    size_t unused, total;

    OK(cudaMemGetInfo(&unused, &total));
    return unused;
}

void *gpu_allocate(size_t bytes)
{
    void *address;

    OK(cudaMalloc(&address, bytes));
    return address;
}

void *gpu_allocate_pinned(size_t bytes)
{
    void *address;

    OK(cudaMallocHost(&address, bytes));
    return address;
}

void *gpu_allocate_managed(size_t bytes)
{
    void *address;

    OK(cudaMallocManaged(&address, bytes));
    return address;
}

void gpu_prefetch(void *managed, size_t bytes, void *stream)
{
    cudaMemLocation to = {cudaMemLocationTypeDevice, 0};

    OK(cudaMemPrefetchAsync(managed, bytes, to, 0, (cudaStream_t)stream));
}

void gpu_zero(void *address, size_t bytes, void *stream)
{
    OK(cudaMemsetAsync(address, 0, bytes, (cudaStream_t)stream));
}

void gpu_copy_in(void *address, const void *host, size_t bytes, void *stream)
{
    OK(cudaMemcpyAsync(address, host, bytes, cudaMemcpyHostToDevice, (cudaStream_t)stream));
}

void gpu_copy_out(void *host, void *address, size_t bytes)
{
    OK(cudaMemcpy(host, address, bytes, cudaMemcpyDeviceToHost));
}

void *gpu_stream(void)
{
    cudaStream_t stream;

    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

void gpu_launch(struct launch launch)
{
    void (*kernel)(int *) = kernels[launch.kernel];
    cudaStream_t stream = (cudaStream_t)launch.stream;

    if (!launch.cluster) {
        kernel<<<launch.blocks, launch.threads, launch.shared_bytes, stream>>>(launch.data);
        OK(cudaGetLastError());
        return;
    }

    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cudaLaunchConfig_t config = {launch.blocks, launch.threads, launch.shared_bytes,
                                 stream,        &cluster,       1};

    cluster.val.clusterDim = {launch.cluster, 1, 1};
    OK(cudaLaunchKernelEx(&config, kernel, launch.data));
}

void gpu_wait_for_stream(void *stream)
{
    OK(cudaStreamSynchronize((cudaStream_t)stream));
}

int gpu_wait_status(void)
{
    return cudaDeviceSynchronize();
}

void gpu_wait(void)
{
    OK(cudaDeviceSynchronize());
}

void *gpu_event(void *stream)
{
    cudaEvent_t event;

    OK(cudaEventCreate(&event));
    OK(cudaEventRecord(event, (cudaStream_t)stream));
    return event;
}

bool gpu_event_done(void *event)
{
    cudaError_t status = cudaEventQuery((cudaEvent_t)event);

    if (status == cudaErrorNotReady)
        cudaGetLastError();
    else
        require(status, "cudaEventQuery");
    return status == cudaSuccess;
}

double gpu_ns_between(void *from, void *to)
{
    float ms;

    OK(cudaEventElapsedTime(&ms, (cudaEvent_t)from, (cudaEvent_t)to));
    return ms * 1e6;
}

void gpu_begin_capture(void *stream)
{
    OK(cudaStreamBeginCapture((cudaStream_t)stream, cudaStreamCaptureModeGlobal));
}

void *gpu_end_capture(void *stream)
{
    cudaGraphExec_t runnable;
    cudaGraph_t graph;

    OK(cudaStreamEndCapture((cudaStream_t)stream, &graph));
    OK(cudaGraphInstantiateWithFlags(&runnable, graph, 0));
    return runnable;
}

void gpu_launch_graph(void *graph, void *stream)
{
    OK(cudaGraphLaunch((cudaGraphExec_t)graph, (cudaStream_t)stream));
}
