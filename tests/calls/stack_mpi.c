/* The stack that MPI's calls take, in a job of one rank. */
#include "painted.h"

#include <mpi.h>
#include <unistd.h>

#define REQUESTS 100

static void calls(void)
{
    MPI_Request requests[REQUESTS];
    MPI_Datatype type;
    MPI_Group group;
    MPI_Comm comm;
    int value = 0, sum, flag, one = 1, zero = 0, indices[REQUESTS];

    MEASURED_OK(MPI_Initialized, &flag);
    MPI_Init(NULL, NULL);
    MEASURED_OK(MPI_Comm_rank, MPI_COMM_WORLD, &value);
    MEASURED_OK(MPI_Comm_group, MPI_COMM_WORLD, &group);
    MEASURED_OK(MPI_Comm_create_group, MPI_COMM_WORLD, group, 0, &comm);
    MEASURED_OK(MPI_Comm_dup, MPI_COMM_WORLD, &comm);
    MEASURED_OK(MPI_Type_contiguous, 2, MPI_INT, &type);
    MEASURED_OK(MPI_Send, &value, 1, MPI_INT, MPI_PROC_NULL, 0, comm);
    MEASURED_OK(MPI_Allreduce, &value, &sum, 1, MPI_INT, MPI_SUM, comm);
    MEASURED_OK(MPI_Alltoallv, &value, &one, &zero, MPI_INT, &sum, &one, &zero, MPI_INT, comm);
    MEASURED_OK(MPI_Send_init, &value, 1, MPI_INT, MPI_PROC_NULL, 0, comm, requests);
    MEASURED_OK(MPI_Start, requests);
    MEASURED_OK(MPI_Wait, requests, MPI_STATUS_IGNORE);
    MEASURED_OK(MPI_Request_free, requests);
    for (int round = 0; round < 4; round++) {
        for (int i = 0; i < REQUESTS; i++)
            MEASURED_OK(MPI_Irecv, &value, 1, MPI_INT, MPI_PROC_NULL, 0, comm, &requests[i]);
        MEASURED_OK(MPI_Test, requests, &flag, MPI_STATUS_IGNORE);
        MEASURED_OK(MPI_Testsome, REQUESTS / 2, requests, &flag, indices, MPI_STATUSES_IGNORE);
        MEASURED_OK(MPI_Testall, REQUESTS - 1, requests, &flag, MPI_STATUSES_IGNORE);
        MEASURED_OK(MPI_Waitall, REQUESTS, requests, MPI_STATUSES_IGNORE);

        for (int i = 0; i < 500; i++)
            MEASURED_OK(MPI_Testsome, REQUESTS, requests, &flag, indices, MPI_STATUSES_IGNORE);

        /* In time, a poll finds that the thread does nothing else. */
        usleep(100000);
    }
    MPI_Finalize();
}

MAIN(SCENARIO(calls))
