/* Mistakes that may abort or hang a job of two ranks, so that each needs a run of its own. */
#include "twins.h"

#include <unistd.h>

static void truncated(void)
{
    int any = MPI_ANY_SOURCE;

    if (rank == 0)
        MPI_Send(out, wrong ? 8 : 4, MPI_INT, 1, 0, WORLD);
    else
        MPI_Recv(in, 4, MPI_INT, any, 0, WORLD, IGNORE); /* draws mpi-type-mismatch */
    MPI_Barrier(WORLD);
}

static void no_such_rank(void)
{
    if (rank == 0)
        MPI_Send(out, 1, MPI_INT, 1 + wrong, 0, WORLD); /* draws mpi-invalid-argument */
    else
        MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, IGNORE);
}

static void uncommitted(void)
{
    MPI_Datatype type;

    MPI_Type_contiguous(2, MPI_INT, &type);
    if (!wrong)
        MPI_Type_commit(&type);
    MPI_Bcast(in, 1, type, 0, WORLD); /* draws mpi-invalid-argument */
    MPI_Type_free(&type);
}

static void negative_length(void)
{
    MPI_Datatype type;

    MPI_Type_vector(2, wrong ? -1 : 1, 2, MPI_INT, &type); /* draws mpi-invalid-argument */
    MPI_Type_free(&type);
}

static void no_such_sum(void)
{
    MPI_Op op = wrong ? MPI_BOR : MPI_SUM;

    MPI_Allreduce(out, in, 1, MPI_FLOAT, op, WORLD); /* draws mpi-invalid-argument */
}

static void other_tag(void)
{
    if (rank == 0)
        MPI_Send(out, 1, MPI_INT, 1, 0, WORLD);
    else
        MPI_Recv(in, 1, MPI_INT, 0, wrong, WORLD, IGNORE); /* draws mpi-unmatched-message */
}

static void both_receive(void)
{
    if (!wrong && rank)
        MPI_Send(out, 1, MPI_INT, 0, 0, WORLD);
    MPI_Recv(in, 1, MPI_INT, !rank, 0, WORLD, IGNORE); /* draws mpi-deadlock */
    if (wrong || !rank)
        MPI_Send(out, 1, MPI_INT, !rank, 0, WORLD);
}

static void other_order(void)
{
    if (rank == 0 || !wrong)
        MPI_Barrier(WORLD);
    MPI_Bcast(in, 1, MPI_INT, 0, WORLD); /* draws mpi-collective-mismatch */
    if (rank == 1 && wrong)
        MPI_Barrier(WORLD);
}

static void other_root(void)
{
    MPI_Bcast(in, 1, MPI_INT, wrong ? !rank : 0, WORLD); /* draws mpi-collective-mismatch */
}

static void absent(void)
{
    if (rank == 0 || !wrong)
        MPI_Barrier(WORLD); /* draws mpi-collective-mismatch */
}

/* Nothing is wrong with a job that is killed while one rank works and the other waits for it. */
static void slow(void)
{
    MPI_Request request;

    MPI_Irecv(in, 1, MPI_INT, !rank, 0, WORLD, &request);
    if (rank == 0 && wrong)
        pause();
    MPI_Send(out, 1, MPI_INT, !rank, 0, WORLD);
    MPI_Wait(&request, IGNORE);
}

static MPI_Win window(void)
{
    MPI_Win made;
    int *base;

    MPI_Win_allocate(rank ? 16 : 32, sizeof(int), MPI_INFO_NULL, WORLD, &base, &made);
    return made;
}

static void no_epoch(void)
{
    MPI_Win win = window();

    if (!wrong)
        MPI_Win_lock_all(0, win);
    MPI_Put(out, 1, MPI_INT, !rank, 0, 1, MPI_INT, win); /* draws mpi-window-epoch */
    if (!wrong)
        MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}

static void past_window(void)
{
    MPI_Win win = window();

    MPI_Win_fence(0, win);
    MPI_Get(in, 4, MPI_INT, !rank, rank ? 4 : wrong, 4, MPI_INT, win); /* draws mpi-window-bounds */
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}

static void lone_fence(void)
{
    MPI_Win win = window();

    if (rank == 1 || !wrong)
        MPI_Win_fence(0, win); /* draws mpi-collective-mismatch */
    MPI_Win_free(&win);
}

static void too_late(void)
{
    if (wrong)
        MPI_Finalize();
    MPI_Barrier(WORLD); /* draws mpi-not-initialized */
}

static void early_exit(void)
{
    MPI_Barrier(WORLD);
    if (wrong)
        exit(0);
}

/* The name "each" runs them all, which only their right twins survive. */
int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        SCENARIO(truncated),       SCENARIO(no_such_rank), SCENARIO(uncommitted),
        SCENARIO(negative_length), SCENARIO(no_such_sum),  SCENARIO(other_tag),
        SCENARIO(both_receive),    SCENARIO(other_order),  SCENARIO(other_root),
        SCENARIO(absent),          SCENARIO(slow),         SCENARIO(no_epoch),
        SCENARIO(past_window),     SCENARIO(lone_fence),   SCENARIO(too_late),
        SCENARIO(early_exit)};

    CHECK(argc == 3);
    arguments = argv;
    start();
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], "each") == 0 || strcmp(argv[1], scenarios[i].name) == 0)
            scenarios[i].run();
    }
    MPI_Finalize();
    return 0;
}
