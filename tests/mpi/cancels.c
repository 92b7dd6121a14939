/* One rank cancels a receive, so that its only message is left for the next. */
#include <mpi.h>

int main(void)
{
    static char in[64], out[64];
    MPI_Request request;

    MPI_Init(0, 0);
    MPI_Irecv(in, 2, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Bsend(out, 21, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    MPI_Recv(in, 64, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
