/* OpenMP regions with serial code between them. It prints the nanoseconds that it spends in each.
 */
#include <omp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static double began;

static void rest(void)
{
    printf("%.0f\n", (omp_get_wtime() - began) * 1e9);
    usleep(100000);
    began = omp_get_wtime();
}

/* The last worker waits 30 ms for the others, and then sits out the next regions. */
static void regions(void)
{
#pragma omp parallel num_threads(3)
    {
#pragma omp barrier
        usleep(omp_get_thread_num() == 2 ? 0 : 30000);
    }
    rest();
    for (int i = 0; i < 2; i++) {
#pragma omp parallel num_threads(2)
        usleep(1000);
        rest();
    }
}

static void nested(void)
{
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
#pragma omp parallel num_threads(2)
    usleep(1000);
    rest();
}

static void league(void)
{
#pragma omp teams num_teams(2)
    usleep(1000);
    rest();
}

static void offload(void)
{
    int done = 0;

#pragma omp target nowait map(tofrom : done)
    done++;
#pragma omp taskwait
    printf("%d\n", done);
}

/* Prints the nanoseconds of the plain code that follows the constructs. */
static void nowait(void)
{
#pragma omp parallel num_threads(1)
    {
#pragma omp for schedule(dynamic) nowait
        for (int i = 0; i < 2; i++)
            usleep(10);
#pragma omp single nowait
        usleep(10);
        began = omp_get_wtime();
        usleep(50000);
        printf("%.0f\n", (omp_get_wtime() - began) * 1e9);
    }
}

int main(int argc, char **argv)
{
    const char *which = argc > 1 ? argv[1] : "regions";

    began = omp_get_wtime();
    if (strcmp(which, "nested") == 0)
        nested();
    else if (strcmp(which, "league") == 0)
        league();
    else if (strcmp(which, "nowait") == 0)
        nowait();
    else if (strcmp(which, "offload") == 0)
        offload();
    else
        regions();
    return 0;
}
