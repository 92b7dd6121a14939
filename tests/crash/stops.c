/* Rank 1 is stopped in the middle of a call, while rank 0 waits for it. */
#include <mpi.h>
#include <signal.h>
#include <stddef.h>

static int stop(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    return raise(SIGSTOP);
}

int main(int argc, char **argv)
{
    int rank, key;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, stop, &key, NULL);
    if (rank == 1) {
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
        MPI_Comm_delete_attr(MPI_COMM_SELF, key); /* here: stops */
    }
    MPI_Barrier(MPI_COMM_WORLD); /* here: awaits_stopped */
    return MPI_Finalize();
}
