/* Rank 1 fails as the argument says, while the others wait for it. */
#include "faults.h"

#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static void fail(const char *how)
{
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
    if (strcmp(how, "error") == 0)
        MPI_Send(how, 1, MPI_CHAR, 99, 0, MPI_COMM_WORLD); /* here: error */

    /* As the kernel does when memory runs out, with no word to anyone. */
    raise(SIGKILL);
}

int main(int argc, char **argv)
{
    MPI_Comm all = MPI_COMM_WORLD;
    MPI_Status got;
    int rank, in;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(all, &rank);

    /* The others say that they wait from inside the call that they wait in. */
    if (rank != 1)
        MPI_Sendrecv(&rank, 1, MPI_INT, 1, 1, &in, 1, MPI_INT, 1, 2, all, &got); /* here: waiting */
    for (int other = 0; other <= 2; other += 2)
        MPI_Recv(&in, 1, MPI_INT, other, 1, all, &got);
    fail(argv[1]);
    return MPI_Finalize();
}
