/* ping_pong TRIPS: prints the seconds that two ranks take to pass eight bytes to and fro. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    long trips = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    double ball = 0;
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);

    double start = MPI_Wtime();
    for (long i = 0; i < 2 * trips; i++) {
        if (i % 2 == rank)
            MPI_Send(&ball, 1, MPI_DOUBLE, !rank, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(&ball, 1, MPI_DOUBLE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    if (rank == 0)
        printf("%f\n", MPI_Wtime() - start);
    return MPI_Finalize();
}
