/* A library in C with a function that is named like Fortran's, as R's MPI package has. */
#include <mpi.h>

int mpi_initialized(void);

int mpi_initialized(void)
{
    int flag = 1;

    MPI_Initialized(&flag);
    return flag;
}
