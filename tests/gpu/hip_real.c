/* AMD's own HIP 6.3, which has no device here, but calls a tracer's callback all the same. */
#include "hip_newer.h"

#include <stdio.h>

static unsigned calls, exits;

static void on_exit_phase(uint32_t id, void *data)
{
    (void)id;
    exits += *(uint64_t *)data == calls;
}

static int profiler(uint32_t domain, uint32_t operation, void *data)
{
    (void)operation;
    if (domain != DOMAIN_API)
        return -1;
    *(uint64_t *)data = ++calls;
    *(struct api_phases *)((char *)data + API_DATA_SIZE(60300000)) =
        (struct api_phases){.exit = on_exit_phase};
    return 0;
}

static void fill(void)
{
    printf("%d ", hipMemset(NULL, 0, 8));
    printf("%d: %u calls, %u exits\n", hipGetLastError(), calls, exits);
}

int main(void)
{
    fill();
    hipRegisterTracerCallback(profiler);
    fill();
    hipRegisterTracerCallback(NULL);
    fill();
    return 0;
}
