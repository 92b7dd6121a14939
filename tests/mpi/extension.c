/* Calls two of MPICH's extensions: one that does work, and one that only asks about the build. */
#include <mpi.h>

int main(void)
{
    MPI_Count blocks, bytes;

    MPI_Init(0, 0);
    MPIX_Query_cuda_support();
    MPIX_Type_iov_len(MPI_INT, 4, &blocks, &bytes);
    return MPI_Finalize();
}
