/* Ways to waste an MPI job's time, each with its cure. Run it on two ranks or more. */
#include "waste.h"

#include <mpi.h>

#define COUNT 50000

static int rank, size;

/* The last rank has three times the share of any other. */
static double share_unevenly(bool cured)
{
    long unit = 5000, share = rank == size - 1 ? 3 * unit : unit;
    double total = 0;

    for (int step = 0; step < 20; step++) {
        long mine = cured ? unit * (size + 2) / size : share;

        work_for(mine);
        MPI_Allreduce(&(double){1}, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    return total;
}

static double send_in_pieces(bool cured)
{
    static double values[COUNT];
    int piece = cured ? COUNT : 1;

    values[COUNT - 1] = rank;
    for (int at = 0; at < COUNT; at += piece) {
        if (rank == 1)
            MPI_Send(values + at, piece, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
        if (rank == 0)
            MPI_Recv(values + at, piece, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return values[COUNT - 1];
}

static double split_each_time(bool cured)
{
    MPI_Comm row = MPI_COMM_NULL;
    double total = 0;

    for (int step = 0; step < 300; step++) {
        if (row == MPI_COMM_NULL)
            MPI_Comm_split(MPI_COMM_WORLD, rank / 2, rank, &row);
        MPI_Allreduce(&(double){1}, &total, 1, MPI_DOUBLE, MPI_SUM, row);
        if (!cured || step == 299)
            MPI_Comm_free(&row);
    }
    return total;
}

int main(int argc, char **argv)
{
    static const struct example examples[] = {
        {"load-imbalance", share_unevenly},
        {"small-transfers", send_in_pieces},
        {"creation-in-loop", split_each_time},
        {0},
    };

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int status = run_example(examples, argv, rank == 0);
    MPI_Finalize();
    return status;
}
