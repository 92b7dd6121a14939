/* MPI jobs that hang, and slow ones that do not. Tests find a line by the comment at its end. */
#include "busy.h"
#include "scenario.h"

#include <mpi.h>

static int rank, size, word;

static void begin(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
}

static void cycle(void)
{
    begin();
    if (rank < 2)
        MPI_Recv(&word, 1, MPI_INT, 1 - rank, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* cycle */
    MPI_Barrier(MPI_COMM_WORLD);
}

static void absent(void)
{
    begin();
    MPI_Bcast(&word, 1, MPI_INT, 0, MPI_COMM_WORLD); /* last seen */
    if (rank == 1)
        sleep_for_ever();
    MPI_Barrier(MPI_COMM_WORLD); /* absent */
}

static void polls(void)
{
    MPI_Request request;
    int done = 0;

    begin();
    if (rank == 0)
        MPI_Irecv(&word, 1, MPI_INT, 1, 3, MPI_COMM_WORLD, &request);
    for (; !done && rank == 0; MPI_Wtime())
        for (int i = 0; i < 50 && !done; i++)
            MPI_Test(&request, &done, MPI_STATUS_IGNORE); /* spins */
    for (; !done; usleep(2000))
        MPI_Iprobe(0, 4, MPI_COMM_WORLD, &done, MPI_STATUS_IGNORE); /* naps */
    if (rank == 0)
        MPI_Wait(&request, MPI_STATUS_IGNORE); /* NOLINT: rank 0 has posted it */
}

/* The communicator and the receive that hangs are both made long before the end. */
static void long_run(void)
{
    MPI_Request old, passing;
    MPI_Comm reversed, brief;
    int unsent;

    begin();
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    MPI_Irecv(&unsent, 1, MPI_INT, rank, 9, reversed, &old); /* old request */
    for (int i = 0; i < 6000; i++) {
        MPI_Irecv(&word, 1, MPI_INT, 1 - rank, 1, MPI_COMM_WORLD, &passing);
        MPI_Send(&i, 1, MPI_INT, 1 - rank, 1, MPI_COMM_WORLD);
        MPI_Wait(&passing, MPI_STATUS_IGNORE);
        for (int k = 0; k < 5 * rank; k++)
            MPI_Comm_size(MPI_COMM_WORLD, &size);
        if (i % 50 == 0) {
            MPI_Comm_dup(MPI_COMM_WORLD, &brief);
            MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_MAX, reversed);
            MPI_Comm_free(&brief);
        }
    }
    if (rank == 0)
        MPI_Wait(&old, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_MAX, reversed);
    MPI_Wait(&old, MPI_STATUS_IGNORE);
}

/* Rank 1 waits for longer than the timeout, while rank 0 gets on in three ways. */
static void slow(void)
{
    int found;

    begin();
    if (rank == 0) {
        compute(1);
        for (double end = seconds() + 1.5; seconds() < end; compute(0.0001))
            MPI_Iprobe(1, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        for (int i = 0; i < 10; i++) {
            usleep(100000);
            CHECK(write(STDOUT_FILENO, ".", 1) == 1);
        }
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}

MAIN(SCENARIO(cycle), SCENARIO(absent), SCENARIO(polls), SCENARIO(long_run), SCENARIO(slow))
