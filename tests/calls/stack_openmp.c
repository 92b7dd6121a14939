/* The stack that OpenMP's calls take. */
#include "painted.h"

#include <omp.h>

static void barrier(void)
{
#pragma omp barrier
}

static void locks(void)
{
    omp_lock_t lock;

    omp_init_lock(&lock);
    for (int i = 0; i < 100; i++) {
        MEASURED(omp_set_lock, &lock);
        MEASURED(omp_unset_lock, &lock);
        MEASURED(omp_test_lock, &lock);
        MEASURED(omp_unset_lock, &lock);
        MEASURED(barrier);
    }
}

MAIN(SCENARIO(locks))
