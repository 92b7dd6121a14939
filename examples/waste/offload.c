/* A target region that maps its array each time it runs, and the cure. */
#include "waste.h"

#define COUNT (1 << 21)

static double table[COUNT];

static double map_each_time(bool cured)
{
    double total = 0;

    for (long i = 0; i < COUNT; i++)
        table[i] = (double)i;
#pragma omp target data map(to : table) if (cured)
#pragma omp target data map(tofrom : total)
    for (long step = 0; step < 12; step++) {
#pragma omp target map(to : table) map(tofrom : total)
        total += table[step];
    }
    return total;
}

int main(int argc, char **argv)
{
    static const struct example examples[] = {{"redundant-transfer", map_each_time}, {0}};

    (void)argc;
    return run_example(examples, argv, true);
}
