/* Rank 2 keeps the others at a barrier until the file `go` exists. Each says when it is there. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

__attribute__((noinline)) void dawdle(void)
{
    while (access("go", F_OK) != 0)
        usleep(20000);
}

int main(int argc, char **argv)
{
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    puts("ready");
    fflush(stdout);
    if (rank == 2)
        dawdle();
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
