/* NVIDIA's and AMD's real libraries, as far as they go on a machine with no GPU. */
#include "late.h"
#include "scenario.h"

#include <cuda_egl_interop.h>
#include <cuda_gl_interop.h>
#include <cuda_profiler_api.h>
#include <cuda_vdpau_interop.h>
#include <nccl.h>

void hip(void);

static void cudart(void)
{
    struct cudaChannelFormatDesc format =
        cudaCreateChannelDesc(8, 16, 0, 0, cudaChannelFormatKindFloat);
    void *buffer = NULL;
    int version = 0;

    printf("%d ", cudaRuntimeGetVersion(&version));
    printf("%d %d %d ", version, format.x, format.y);
    printf("%d ", cudaMalloc(&buffer, 4096));
    printf("%d ", cudaLaunchKernel(NULL, (dim3){1, 2, 3}, (dim3){4, 5, 6}, NULL, 7, NULL));
    printf("%s\n", cudaGetErrorName(cudaGetLastError()));
}

static void profiled(void)
{
    BETWEEN(cudaProfilerStart(), cudaProfilerStop(), cudaRuntimeGetVersion(&(int){0}))
}

static void interop(void)
{
    const cudaEglFrame frame = {.planeCount = 3};
    struct cudaGraphicsResource *resource;
    cudaEglStreamConnection connection = (cudaEglStreamConnection)0x1234;
    cudaStream_t stream = (cudaStream_t)0x5678;

    printf("%d ", cudaGraphicsGLRegisterBuffer(&resource, 7, 0));
    printf("%d ", cudaGraphicsVDPAURegisterVideoSurface(&resource, 8, 0));
    printf("%d\n", cudaEGLStreamProducerPresentFrame(&connection, frame, &stream));
}

static void nccl(void)
{
    ncclUniqueId id = {"by value"};
    ncclComm_t comm = NULL;
    int version = 0;

    printf("%d ", ncclGetVersion(&version));
    printf("%d ", version);
    printf("%d ", ncclCommInitRank(&comm, 2, id, 1));
    printf("%d\n", ncclAllReduce(NULL, NULL, 10, ncclFloat, ncclMax, NULL, NULL));
}

MAIN(SCENARIO(cudart), SCENARIO(profiled), SCENARIO(interop), SCENARIO(nccl), SCENARIO(hip))
