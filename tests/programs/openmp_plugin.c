/* A library with parallel regions, one of which runs while the loader's lock is held. */
#include <omp.h>

int plugin_run(void);
int plugin_run(void)
{
    int sum = 0;

#pragma omp parallel num_threads(3)
    {
#pragma omp barrier
#pragma omp critical
        sum += 1 << omp_get_thread_num();
    }
    return sum;
}

__attribute__((constructor)) static void at_load(void)
{
    plugin_run();
}
