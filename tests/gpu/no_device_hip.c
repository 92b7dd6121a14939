/* HIP's part of no_device.c. Its header cannot be read together with CUDA's. */
#include <stdbool.h>
#include <stdio.h>

#include <hip/hip_runtime_api.h>

void hip(void);

void hip(void)
{
    void *buffer = NULL;
    int count = -1;

    printf("%d ", hipGetDeviceCount(&count));
    printf("%d ", hipGetDeviceProperties(&(hipDeviceProp_t){0}, 3));
    printf("%d ", hipMalloc(&buffer, 4096));
    printf("%d ", hipMemcpy(buffer, &count, sizeof count, hipMemcpyHostToDevice));
    printf("%d\n", hipGetLastError());
}
