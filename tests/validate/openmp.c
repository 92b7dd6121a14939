/* Mistakes with OpenMP's device memory. */
#include "twins.h"

#include <omp.h>

static int numbers[64];

static void leak(void)
{
#pragma omp target enter data map(to : numbers) /* leak */
#pragma omp target
    numbers[0]++;
    if (RIGHT) {
#pragma omp target exit data map(from : numbers)
    }
}

static void long_copy(void)
{
    int device = omp_get_default_device(), host = omp_get_initial_device();
    void *memory = omp_target_alloc(100, device);

    omp_target_memcpy(numbers, memory, 100 + !RIGHT, 0, 0, host, device); /* long_copy */
    omp_target_free(memory, device);
}

MAIN(SCENARIO(leak), SCENARIO(long_copy))
