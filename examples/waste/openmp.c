/* A loop whose later turns take longer, and its cure. Trace a gcc build with --use-libomp. */
#include "waste.h"

#include <omp.h>

static double share_unevenly(bool cured)
{
    double total = 0;

    omp_set_schedule(cured ? omp_sched_dynamic : omp_sched_static, 0);
#pragma omp parallel for schedule(runtime) reduction(+ : total) num_threads(2)
    for (long row = 0; row < 100; row++) {
        work_for(80 * row);
        total += (double)row;
    }
    return total;
}

int main(int argc, char **argv)
{
    static const struct example examples[] = {{"load-imbalance", share_unevenly}, {0}};

    (void)argc;
    return run_example(examples, argv, true);
}
