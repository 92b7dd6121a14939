/* Jobs for several hosts. It is built once for each MPI. */
#include "scenario.h"

#include <mpi.h>
#include <unistd.h>

static int rank, size;

static void start(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
}

static void take(int round)
{
    int got;

    MPI_Recv(&got, 1, MPI_INT, (rank + size - 1) % size, round, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Each message's tag is its round, so that a test can pair them without hetrace's help. */
static void pass_round(int first, int count)
{
    int sum = 0;

    for (int round = first; round < first + count; round++) {
        if (rank)
            take(round);
        MPI_Send(&round, 1, MPI_INT, (rank + 1) % size, round, MPI_COMM_WORLD);
        if (!rank)
            take(round);
        usleep(20000);
    }
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK(sum == size * (size - 1) / 2);
}

static void say(const char *word)
{
    printf("%s\n", word);
    fflush(stdout);
}

static void ring(void)
{
    const char *greeting = getenv("GREETING");
    static char out[256], in[256];

    start();
    pass_round(0, (int)number_argument(2));

    /* Over TCP, MPICH 4.0 can hang in MPI_Finalize if two ranks have never spoken. */
    MPI_Alltoall(out, 1, MPI_CHAR, in, 1, MPI_CHAR, MPI_COMM_WORLD);
    usleep(100000);
    if (rank == size - 1)
        say(greeting ? greeting : "done");
    MPI_Finalize();
}

/* It passes messages round, waits for the file `go`, passes more, and deadlocks. */
static void stuck(void)
{
    start();
    pass_round(0, 2);
    say("ready");
    while (access("go", F_OK) != 0)
        usleep(20000);
    pass_round(2, 3);
    say("stuck");
    MPI_Recv(&size, 1, MPI_INT, (rank + 1) % size, 99, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

MAIN(SCENARIO(ring), SCENARIO(stuck))
