/* For three ranks: one message of each kind, each with a size of its own. */
#include <mpi.h>

int main(int argc, char **argv)
{
    static char out[4096], in[4096];
    const int counts[] = {1, 2, 4}, places[] = {0, 8, 16};
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Request requests[2];
    void *memory;
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(world, &rank);

    int next = (rank + 1) % 3, previous = (rank + 2) % 3;
    MPI_Irecv(in, sizeof in, MPI_CHAR, previous, 0, world, requests);
    MPI_Send(out, 100, MPI_CHAR, next, 0, world);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Sendrecv(out, 200, MPI_CHAR, next, 1, in, sizeof in, MPI_CHAR, previous, 1, world,
                 MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(in, 300, MPI_CHAR, next, 2, previous, 2, world, MPI_STATUS_IGNORE);

    MPI_Recv_init(in, sizeof in, MPI_CHAR, previous, 3, world, &requests[0]);
    MPI_Send_init(out, 400, MPI_CHAR, next, 3, world, &requests[1]);
    for (int i = 0; i < 2; i++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.*) */
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);

    MPI_Bcast(out, 50, MPI_CHAR, 1, world);
    MPI_Scatter(out, 10, MPI_CHAR, in, 10, MPI_CHAR, 2, world);
    MPI_Scatterv(out, counts, places, MPI_CHAR, in, counts[rank], MPI_CHAR, 0, world);
    MPI_Allreduce(out, in, 2, MPI_INT, MPI_SUM, world);
    MPI_Alloc_mem(64, MPI_INFO_NULL, &memory);
    MPI_Free_mem(memory);
    return MPI_Finalize();
}
