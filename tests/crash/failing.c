/* Rank 1 fails as the argument says, while the others wait for it. */
#include "faults.h"

#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void fail(const char *how)
{
    usleep(200000);
    if (strcmp(how, "segv") == 0)
        poke(nowhere);
    if (strcmp(how, "buffer") == 0)
        MPI_Send(nowhere, 4, MPI_INT, 0, 0, MPI_COMM_WORLD); /* here: buffer */
    if (strcmp(how, "abort") == 0)
        abort(); /* here: abort */
    if (strcmp(how, "MPI_Abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, 7); /* here: MPI_Abort */
    if (strcmp(how, "exit") == 0)
        exit(3); /* here: exit */
    raise(SIGKILL);
}

int main(int argc, char **argv)
{
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1)
        fail(argv[1]);
    MPI_Barrier(MPI_COMM_WORLD); /* here: waiting */
    return MPI_Finalize();
}
