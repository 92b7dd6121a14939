// Known numbers of kernels and copies, on streams and in a graph. It prints its own timings as
// JSON.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <nvtx3/nvToolsExt.h>

#define OK(call)                                                                                   \
    do {                                                                                           \
        cudaError_t error = (call);                                                                \
        if (error != cudaSuccess) {                                                                \
            fprintf(stderr, "%s: %s\n", #call, cudaGetErrorName(error));                           \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

__global__ void increment(int *data)
{
    atomicAdd(data, 1);
}

__global__ void in_graph(int *data)
{
    atomicAdd(data, 1);
}

__global__ void spin(unsigned long long ns)
{
    unsigned long long start, now;

    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < ns);
}

int main()
{
    static int host[1 << 20];
    cudaStream_t streams[2];
    cudaGraphExec_t runnable;
    cudaGraph_t graph;
    int *data;

    for (cudaStream_t &stream : streams)
        OK(cudaStreamCreate(&stream));
    OK(cudaMalloc(&data, sizeof host));
    OK(cudaMemcpy(data, host, sizeof host, cudaMemcpyHostToDevice));

    nvtxRangePushA("spinning");
    for (int i = 0; i < 5; i++)
        spin<<<1, 1, 0, streams[0]>>>(10000000);
    nvtxRangePop();

    OK(cudaStreamBeginCapture(streams[1], cudaStreamCaptureModeGlobal));
    for (int i = 0; i < 3; i++)
        in_graph<<<1, 1, 0, streams[1]>>>(data);
    OK(cudaStreamEndCapture(streams[1], &graph));
    OK(cudaGraphInstantiateWithFlags(&runnable, graph, 0));
    for (int i = 0; i < 10; i++)
        OK(cudaGraphLaunch(runnable, streams[1]));
    OK(cudaDeviceSynchronize());

    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < 20000; i++)
        increment<<<1, 1, 0, streams[i % 2]>>>(data);
    OK(cudaDeviceSynchronize());

    std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    OK(cudaMemcpy(host, data, sizeof(int), cudaMemcpyDeviceToHost));
    printf("{\"result\": %d, \"seconds\": %f}\n", host[0], taken.count());
}
