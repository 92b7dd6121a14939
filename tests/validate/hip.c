/* Mistakes with HIP. */
#include "twins.h"

#include <stdbool.h>

#include <hip/hip_runtime_api.h>

#define OK(call) CHECK((call) == hipSuccess)

static void stale_stream(void)
{
    hipStream_t stream;
    char from[8] = "", to[8];

    OK(hipStreamCreate(&stream));
    if (!RIGHT)
        OK(hipStreamDestroy(stream));
    OK(hipMemcpyAsync(to, from, sizeof to, hipMemcpyHostToDevice, stream)); /* stale_stream */
    OK(hipDeviceSynchronize());
    if (RIGHT)
        OK(hipStreamDestroy(stream));
}

static void leak(void)
{
    hipStream_t stream;

    OK(hipStreamCreate(&stream)); /* leak */
    if (RIGHT)
        OK(hipDeviceReset());
}

MAIN(SCENARIO(stale_stream), SCENARIO(leak))
