/* A program of CUDA 12, on its real runtime with no device. CUDA 13 has neither of these names. */
#include <cuda_runtime_api.h>
#include <stdio.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

int main(void)
{
    struct cudaDeviceProp properties;

    printf("%d ", cudaGetDeviceProperties(&properties, 3));
    printf("%d\n", cudaThreadSynchronize());
    return 0;
}
