/*
 * A stand-in for Open MPI's libmpi_abi, which Open MPI 5 lacks, for one rank that sends to
 * itself. As in its ompi/mpi/bindings/ompi_bindings/c.py, a status holds the cancelled flag and
 * then a size of 64 bits, and the objects of Open MPI's own interface are there.
 */
#include <mpi.h>
#include <string.h>

char ompi_mpi_comm_world[512];

int PMPI_Status_set_cancelled(MPI_Status *status, int flag)
{
    status->MPI_internal[0] = flag;
    return MPI_SUCCESS;
}

int PMPI_Status_set_elements_x(MPI_Status *status, MPI_Datatype datatype, MPI_Count count)
{
    memcpy(&status->MPI_internal[1], &count, sizeof count);
    return datatype == MPI_BYTE ? MPI_SUCCESS : MPI_ERR_TYPE;
}

int PMPI_Get_elements_x(const MPI_Status *status, MPI_Datatype datatype, MPI_Count *count)
{
    memcpy(count, &status->MPI_internal[1], sizeof *count);
    return datatype == MPI_BYTE ? MPI_SUCCESS : MPI_ERR_TYPE;
}

int PMPI_Comm_rank(MPI_Comm comm, int *rank)
{
    *rank = 0;
    return comm == MPI_COMM_WORLD ? MPI_SUCCESS : MPI_ERR_COMM;
}

int PMPI_Comm_size(MPI_Comm comm, int *size)
{
    *size = 1;
    return comm == MPI_COMM_WORLD ? MPI_SUCCESS : MPI_ERR_COMM;
}

/* NOLINTBEGIN(misc-unused-parameters) */
int MPI_Init(int *argc, char ***argv)
{
    return MPI_SUCCESS;
}

int MPI_Finalize(void)
{
    return MPI_SUCCESS;
}

static int sent;

int MPI_Bsend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    sent = count;
    return MPI_SUCCESS;
}

int MPI_Recv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
             MPI_Status *status)
{
    if (status)
        PMPI_Status_set_elements_x(status, datatype, sent);
    return MPI_SUCCESS;
}

int MPI_Irecv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    *request = (MPI_Request)&sent;
    return MPI_SUCCESS;
}

int MPI_Cancel(MPI_Request *request)
{
    return MPI_SUCCESS;
}

int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
    *request = MPI_REQUEST_NULL;
    return status ? PMPI_Status_set_cancelled(status, 1) : MPI_SUCCESS;
}
/* NOLINTEND(misc-unused-parameters) */
