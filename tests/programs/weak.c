/* A library that uses runtimes only if they are there. */
#include <stdio.h>

__attribute__((weak)) int clGetPlatformIDs(unsigned entries, void *platforms, unsigned *count);
__attribute__((weak)) int MPI_Initialized(int *flag);

int plugin_run(void);
int plugin_run(void)
{
    int started = 1;

    if (clGetPlatformIDs)
        printf("OpenCL says %d\n", clGetPlatformIDs(0, NULL, &(unsigned){0}));
    if (MPI_Initialized && MPI_Initialized(&started) == 0)
        printf("MPI says %d\n", started);
    return 0;
}
