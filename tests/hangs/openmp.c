/* OpenMP programs that hang, and some that do not. Tests find a line by the comment at its end. */
#include "busy.h"
#include "scenario.h"

#include <omp.h>

static omp_lock_t locks[2];

static void crossed(void)
{
    omp_init_lock(&locks[0]);
    omp_init_lock(&locks[1]);
#pragma omp parallel num_threads(2)
    {
        int me = omp_get_thread_num();

        omp_set_lock(&locks[me]); /* first lock */
#pragma omp barrier
        omp_set_lock(&locks[1 - me]); /* second lock */
    }
}

static void barrier(void)
{
#pragma omp barrier
}

static void barrier_in_critical(void)
{
#pragma omp parallel num_threads(3)
    {
#pragma omp critical(named)
        barrier();
    }
}

static void straggler(void)
{
#pragma omp parallel num_threads(3)
    {
        barrier();
        if (omp_get_thread_num() == 1)
            sleep_for_ever();
        barrier();
    }
}

/* A worker computes while the others wait. Then the workers rest while the main thread sleeps. */
static void slow(void)
{
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == 1)
            compute(1);
        barrier();
    }
    usleep(1200000);
}

MAIN(SCENARIO(crossed), SCENARIO(barrier_in_critical), SCENARIO(straggler), SCENARIO(slow))
