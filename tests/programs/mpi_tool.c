/* Another tool on MPI's profiling interface. */
#include <mpi.h>
#include <stdio.h>

int MPI_Finalize(void)
{
    int result = PMPI_Finalize();

    puts("the tool saw it");
    return result;
}

int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
    return PMPI_Wait(request, status);
}
