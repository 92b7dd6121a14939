/* MPI's kinds of call, with known sizes. It is built once for each MPI. */
#include "scenario.h"

#include <mpi.h>
#include <unistd.h>

static int rank, size;
static double out[4096], in[4096];

static void start(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
}

static void ring(void)
{
    double sum = 0;

    start();
    for (int i = 0; i < 10; i++) {
        MPI_Request request;

        out[0] = rank;
        MPI_Isend(out, 100, MPI_DOUBLE, (rank + 1) % size, 7, MPI_COMM_WORLD, &request);
        MPI_Recv(in, 4096, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Allreduce(in, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%g\n", sum);
    MPI_Finalize();
}

static void collectives(void)
{
    const int counts[] = {3, 5}, places[] = {0, 8}, twos[] = {2, 2};
    const MPI_Datatype types[] = {MPI_INT, MPI_INT};
    MPI_Datatype triple;
    MPI_Comm line;

    start();
    MPI_Type_contiguous(3, MPI_INT, &triple);
    MPI_Type_commit(&triple);
    MPI_Bcast(out, 10, triple, 0, MPI_COMM_WORLD);
    MPI_Type_free(&triple);

    /* What only the root needs is rubbish elsewhere, as the standard allows. */
    if (rank == 0)
        MPI_Gatherv(MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, in, counts, places, MPI_INT, 0,
                    MPI_COMM_WORLD);
    else
        MPI_Gatherv(out, 5, MPI_INT, NULL, (int *)0xdead0000, NULL, MPI_DATATYPE_NULL, 0,
                    MPI_COMM_WORLD);
    MPI_Scatter(out, 4, MPI_SHORT, in, 4, MPI_SHORT, 1, MPI_COMM_WORLD);
    MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 6, MPI_CHAR, MPI_COMM_WORLD);
    MPI_Alltoallw(out, twos, places, types, in, twos, places, types, MPI_COMM_WORLD);
    MPI_Reduce_scatter(out, in, counts, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    MPI_Cart_create(MPI_COMM_WORLD, 1, &size, (int[]){0}, 0, &line);
    MPI_Neighbor_alltoallv(out, twos, places, MPI_INT, in, twos, places, MPI_INT, line);
    MPI_Comm_free(&line);
    MPI_Finalize();
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows nothing of persistent requests */
static void others(void)
{
    MPI_Request requests[2];
    MPI_File file;
    MPI_Win window;
    int flag = 0;

    start();
    MPI_Send_init(out, 50, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Recv_init(in, 50, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &requests[1]);
    for (int i = 0; i < 3; i++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    MPI_Send(out, 99, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    MPI_Iprobe(MPI_ANY_SOURCE, 5, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);

    MPI_Win_create(in, sizeof in, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, 11, MPI_DOUBLE, 1 - rank, 0, 11, MPI_DOUBLE, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);

    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_write_at_all(file, (MPI_Offset)rank * 25, out, 25, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);

    MPI_Comm_set_name(MPI_COMM_SELF, "just me");
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK(MPI_Ssend(out, 1, MPI_INT, 99, 0, MPI_COMM_WORLD) != MPI_SUCCESS);
    CHECK(MPI_Bsend(out, 1, MPI_DATATYPE_NULL, 0, 0, MPI_COMM_WORLD) != MPI_SUCCESS);
    PMPI_Barrier(MPI_COMM_WORLD);
    MPI_Pcontrol(1, "more", 3);
    CHECK(MPI_Wtick() > 0 && MPI_Wtick() < 1);
    MPI_Finalize();
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static void aborts(void)
{
    start();
    /* The message that rank 0 waits for is sent from inside the call that is never to return. */
    if (rank == 1)
        MPI_Sendrecv(out, 1, MPI_INT, 0, 0, in, 1, MPI_INT, 0, 123, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
    MPI_Recv(in, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Abort(MPI_COMM_WORLD, 5);
}

MAIN(SCENARIO(ring), SCENARIO(collectives), SCENARIO(others), SCENARIO(aborts))
