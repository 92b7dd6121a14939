/* Mistakes that MPI lets pass, so that one run of three ranks can make them all. */
#include "twins.h"

#include <pthread.h>

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): the mistakes are meant */

#define INT_OR_FLOAT (wrong ? MPI_FLOAT : MPI_INT)

static MPI_Datatype pair_of(MPI_Datatype first, MPI_Datatype second)
{
    MPI_Datatype type;

    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){first, second},
                           &type);
    MPI_Type_commit(&type);
    return type;
}

static void types(void)
{
    MPI_Datatype pair = pair_of(MPI_DOUBLE, rank ? INT_OR_FLOAT : MPI_INT), column, pairs;
    int position = 0;

    MPI_Type_vector(4, 1, 2, MPI_INT, &column);
    MPI_Type_contiguous(3, pair, &pairs);
    MPI_Type_commit(&column);
    MPI_Type_commit(&pairs);
    MPI_Pack(in, 2, MPI_INT, out, 64, &position, WORLD);
    if (rank == 0) {
        MPI_Send(out, 4, MPI_INT, 1, 0, WORLD);
        MPI_Send(out, 1, column, 1, 0, WORLD);
        MPI_Send(out, 1, pairs, 1, 0, WORLD);
        MPI_Send(out, 1, MPI_INT32_T, 1, 0, WORLD);
        MPI_Send(out, position, MPI_PACKED, 1, 0, WORLD);
        MPI_Send(out, 0, MPI_DOUBLE, 1, 0, WORLD);
    } else if (rank == 1) {
        MPI_Recv(in, 9, INT_OR_FLOAT, 0, 0, WORLD, IGNORE); /* draws mpi-type-mismatch */
        MPI_Recv(in, 4, INT_OR_FLOAT, 0, 0, WORLD, IGNORE); /* draws mpi-type-mismatch */
        MPI_Recv(in, 5, pair, 0, 0, WORLD, IGNORE);         /* draws mpi-type-mismatch */

        MPI_Datatype type = wrong ? MPI_INT : MPI_INT32_T;
        MPI_Recv(in, 1, type, 0, 0, WORLD, IGNORE); /* draws mpi-unportable-type */
        MPI_Recv(in, 2, MPI_INT, 0, 0, WORLD, IGNORE);
        MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, IGNORE);
    }
    MPI_Type_free(&pair);
    MPI_Type_free(&pairs);
    MPI_Type_free(&column);
}

/* The wildcard is posted first and completed last, so only the order of posting pairs them well. */
static void wildcards(void)
{
    MPI_Request request;
    int any = MPI_ANY_SOURCE;

    if (rank == 2) {
        MPI_Send(out, 1, MPI_INT, 0, 5, WORLD);
        MPI_Send(out, 1, MPI_DOUBLE, 0, 5, WORLD);
    } else if (rank == 0) {
        MPI_Irecv(in, 1, INT_OR_FLOAT, any, 5, WORLD, &request); /* draws mpi-type-mismatch */
        MPI_Recv(in + 2, 1, MPI_DOUBLE, 2, 5, WORLD, IGNORE);
        for (int done = 0; !done;)
            MPI_Test(&request, &done, IGNORE);
    }
}

/* More requests than a wrapper has statuses for, through each way of completing them. */
static void many_requests(void)
{
    enum { MANY = 140 };
    MPI_Request requests[MANY];
    int indices[MANY];

    for (int way = 0; way < 5 && rank < 2; way++) {
        int count = way < 2 ? MANY : 3, found = 0;

        for (int i = 0; i < count; i++) {
            if (rank)
                MPI_Irecv(in + i, 1, i % 2 ? MPI_INT : MPI_FLOAT, 0, MPI_ANY_TAG, WORLD,
                          requests + i);
            else
                MPI_Isend(out, 1, i % 2 ? MPI_INT : MPI_FLOAT, 1, i % 3, WORLD, requests + i);
        }
        if (way == 0)
            MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
        while (way == 1 && !found)
            MPI_Testall(count, requests, &found, MPI_STATUSES_IGNORE);
        while (way == 2 && found != MPI_UNDEFINED)
            MPI_Testsome(count, requests, &found, indices, MPI_STATUSES_IGNORE);
        while (way == 3 && !(found && *indices == MPI_UNDEFINED))
            MPI_Testany(count, requests, indices, &found, IGNORE);
        while (way == 4 && found != MPI_UNDEFINED)
            MPI_Waitany(count, requests, &found, IGNORE);
    }
}

static void other_requests(void)
{
    MPI_Request request;
    MPI_Message message;
    int found = 0;

    if (rank == 1) {
        MPI_Irecv(in, 1, MPI_DOUBLE, 0, 1, WORLD, &request);
        MPI_Cancel(&request);
        MPI_Wait(&request, IGNORE);
    }
    MPI_Barrier(WORLD);
    if (rank == 0) {
        MPI_Send_init(out, 1, MPI_INT, 1, 1, WORLD, &request);
        for (int i = 0; i < 4; i++) {
            MPI_Start(&request);
            MPI_Wait(&request, IGNORE);
        }
        MPI_Request_free(&request);
        MPI_Isend(out, 1, MPI_INT, 1, 2, WORLD, &request);
        MPI_Request_free(&request);
    } else if (rank == 1) {
        MPI_Recv_init(in, 1, INT_OR_FLOAT, 0, 1, WORLD, &request);
        MPI_Start(&request); /* draws mpi-type-mismatch */
        MPI_Wait(&request, IGNORE);
        MPI_Request_free(&request);
        MPI_Mprobe(MPI_ANY_SOURCE, 1, WORLD, &message, IGNORE);
        MPI_Recv(in, 1, MPI_INT, 0, 1, WORLD, IGNORE);
        MPI_Mrecv(in, 1, INT_OR_FLOAT, &message, IGNORE); /* draws mpi-type-mismatch */
        while (!found)
            MPI_Improbe(0, 1, WORLD, &found, &message, IGNORE);
        MPI_Imrecv(in, 1, INT_OR_FLOAT, &message, &request); /* draws mpi-type-mismatch */
        MPI_Wait(&request, IGNORE);
        MPI_Recv(in, 1, MPI_INT, 0, 2, WORLD, IGNORE);
    }
}

static void communicators(void)
{
    MPI_Comm half, inter, merged, copy, grid, row, ends = MPI_COMM_NULL;
    MPI_Group everyone, two;
    MPI_Request request;

    /* Ranks 2 and 0, in that order, face rank 1. */
    MPI_Comm_split(WORLD, rank % 2, -rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, rank == 1 ? 2 : 1, 3, &inter);
    MPI_Intercomm_merge(inter, rank != 1, &merged);
    MPI_Comm_idup(WORLD, &copy, &request);
    MPI_Wait(&request, IGNORE);
    MPI_Cart_create(copy, 2, (int[]){1, 3}, (int[]){0, 1}, 1, &grid);
    MPI_Cart_sub(grid, (int[]){0, 1}, &row);
    MPI_Comm_group(WORLD, &everyone);
    MPI_Group_incl(everyone, 2, (int[]){2, 0}, &two);
    if (rank != 1)
        MPI_Comm_create_group(WORLD, two, 4, &ends);

    if (rank == 0) {
        MPI_Isend(out, 1, MPI_DOUBLE, 2, 0, WORLD, &request);
        MPI_Send(out, 1, MPI_INT, 0, 0, half);
        MPI_Send(out, 1, MPI_INT, 0, 0, ends);
        MPI_Send(out, 1, MPI_INT, 2, 0, row);
        MPI_Wait(&request, IGNORE);
        MPI_Send(out, 1, MPI_INT, 0, 0, inter);
        MPI_Send(out, 1, MPI_INT, 0, 0, merged);
    } else if (rank == 2) {
        MPI_Recv(in, 1, INT_OR_FLOAT, 1, 0, half, IGNORE); /* draws mpi-type-mismatch */
        MPI_Recv(in, 1, INT_OR_FLOAT, 1, 0, ends, IGNORE); /* draws mpi-type-mismatch */
        MPI_Recv(in, 1, INT_OR_FLOAT, 0, 0, row, IGNORE);  /* draws mpi-type-mismatch */
        MPI_Recv(in, 1, MPI_DOUBLE, 0, 0, WORLD, IGNORE);
    } else {
        MPI_Recv(in, 1, INT_OR_FLOAT, 1, 0, inter, IGNORE);  /* draws mpi-type-mismatch */
        MPI_Recv(in, 1, INT_OR_FLOAT, 2, 0, merged, IGNORE); /* draws mpi-type-mismatch */
    }

    int root = rank == 1 ? 1 : rank == 0 ? MPI_ROOT : MPI_PROC_NULL;
    MPI_Bcast(in, 1, rank == 1 ? INT_OR_FLOAT : MPI_INT, root, inter); /* draws mpi-type-mismatch */
    MPI_Allgather(out, rank == 1 ? 2 : 1, MPI_INT, in, rank == 1 ? 1 : 2, MPI_INT, inter);
    MPI_Group_free(&everyone);
    MPI_Group_free(&two);

    MPI_Comm all[] = {half, inter, merged, copy, grid, row, ends};
    for (size_t i = 0; i < sizeof all / sizeof(MPI_Comm) - (rank == 1); i++)
        MPI_Comm_free(&all[i]);
}

static void collectives(void)
{
    MPI_Op op = wrong && rank == 2 ? MPI_MAX : MPI_SUM;
    MPI_Datatype type = rank == 1 ? INT_OR_FLOAT : MPI_INT;
    int counts[] = {1, 2, 3}, at[] = {0, 8, 16}, own[] = {rank + 1, rank + 1, rank + 1};
    int n = rank + 1 - (wrong && rank == 2);
    MPI_Request pending;

    MPI_Allreduce(out, in, 1, MPI_INT, op, WORLD);            /* draws mpi-collective-mismatch */
    MPI_Ireduce(out, in, 1, MPI_INT, op, 0, WORLD, &pending); /* draws mpi-collective-mismatch */
    MPI_Wait(&pending, IGNORE);
    MPI_Gather(out, 1, type, in, 1, MPI_INT, 0, WORLD); /* draws mpi-type-mismatch */
    MPI_Alltoall(out, 1, type, in, 1, type, WORLD);     /* draws mpi-type-mismatch */

    MPI_Datatype i = MPI_INT;
    MPI_Gatherv(out, n, i, in, counts, at, i, 0, WORLD); /* draws mpi-collective-mismatch */
    MPI_Alltoallv(out, counts, at, i, in, own, at, i, WORLD);
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, counts, at, i, WORLD);
    MPI_Reduce_scatter(out, in, counts, i, MPI_SUM, WORLD);
    MPI_Scatter(rank ? NULL : out, rank ? -1 : 1, i, rank ? in : MPI_IN_PLACE, 1, i, 0, WORLD);
    MPI_Exscan(out, in, 1, i, MPI_SUM, WORLD);
}

static void buffers(void)
{
    MPI_Request two[2];
    int *second = in + (wrong ? 2 : 4), *reused = wrong ? out : in;

    if (rank == 0) {
        for (int i = 0; i < 6; i++)
            MPI_Send(out, 4, MPI_INT, 1, 0, WORLD);
        MPI_Send(out, 1, MPI_INT, 1, 0, WORLD);
        MPI_Recv(in, 1, MPI_INT, 1, 0, WORLD, IGNORE);
        MPI_Irecv(reused, 1, MPI_INT, 1, 0, WORLD, two);
        MPI_Send(out, 1, MPI_INT, 1, 0, WORLD); /* draws mpi-buffer-pending */
        MPI_Wait(two, IGNORE);
    } else if (rank == 1) {
        MPI_Datatype alternate;

        MPI_Irecv(in, 4, MPI_INT, 0, 0, WORLD, two);
        MPI_Irecv(second, 4, MPI_INT, 0, 0, WORLD, two + 1); /* draws mpi-buffer-overlap */
        MPI_Waitall(2, two, MPI_STATUSES_IGNORE);

        /* Neither room that stays unused nor interleaved elements are an overlap. */
        MPI_Irecv(in, 100, MPI_INT, 0, 0, WORLD, two);
        MPI_Irecv(in + 4, 4, MPI_INT, 0, 0, WORLD, two + 1);
        MPI_Waitall(2, two, MPI_STATUSES_IGNORE);
        MPI_Type_vector(4, 1, 2, MPI_INT, &alternate);
        MPI_Type_commit(&alternate);
        MPI_Irecv(in, 1, alternate, 0, 0, WORLD, two);
        MPI_Irecv(in + 1, 1, alternate, 0, 0, WORLD, two + 1);
        MPI_Type_free(&alternate);
        MPI_Waitall(2, two, MPI_STATUSES_IGNORE);

        MPI_Issend(out, 1, MPI_INT, 0, 0, WORLD, two);
        MPI_Recv(reused, 1, MPI_INT, 0, 0, WORLD, IGNORE); /* draws mpi-buffer-overlap */
        MPI_Wait(two, IGNORE);
        MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, IGNORE);
        MPI_Send(in, 1, MPI_INT, 0, 0, WORLD);
    }
    MPI_Sendrecv_replace(in, 1, MPI_INT, (rank + 1) % 3, 0, (rank + 2) % 3, 0, WORLD, IGNORE);
}

static void hidden_deadlocks(void)
{
    static char room[1024];
    int next = (rank + 1) % 3, last = (rank + 2) % 3, length;
    void *detached;

    if (!wrong && rank == 0)
        MPI_Recv(in, 1, MPI_INT, last, 0, WORLD, IGNORE);
    MPI_Send(out, 1, MPI_INT, next, 0, WORLD); /* draws potential-deadlock */
    if (wrong || rank != 0)
        MPI_Recv(in, 1, MPI_INT, last, 0, WORLD, IGNORE);

    if (rank == 0)
        MPI_Send(out, 1, MPI_INT, 1, 0, WORLD); /* draws potential-deadlock */
    if (wrong)
        MPI_Barrier(WORLD);
    if (rank == 1)
        MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, IGNORE);

    MPI_Buffer_attach(room, sizeof room);
    MPI_Bsend(out, 1, MPI_INT, next, 0, WORLD);
    MPI_Recv(in, 1, MPI_INT, last, 0, WORLD, IGNORE);
    MPI_Buffer_detach(&detached, &length);
}

static void left_over(void)
{
    MPI_Request request;

    MPI_Send_init(out, 1, MPI_INT, 1, 22, WORLD, &request); /* draws mpi-persistent-leak */
    if (!wrong)
        MPI_Request_free(&request);
    MPI_Irecv(in + 9, 1, MPI_INT, rank, 23, WORLD, &request);
    MPI_Send(out, 1, MPI_INT, rank, 23, WORLD);
    if (wrong)
        MPI_Request_free(&request); /* draws mpi-freed-receive */
    else
        MPI_Wait(&request, IGNORE);
    if (rank == 0) {
        MPI_Isend(out, 1, MPI_INT, 1, 20, WORLD, &request); /* draws mpi-request-leak */
        if (!wrong)
            MPI_Wait(&request, IGNORE);
    } else if (rank == 1) {
        MPI_Recv(in, 1, MPI_INT, 0, 20, WORLD, IGNORE);
        MPI_Send(out, 1, MPI_INT, 2, 21, WORLD); /* draws mpi-unmatched-message */
    } else if (!wrong) {
        MPI_Recv(in, 1, MPI_INT, 1, 21, WORLD, IGNORE);
    }
}

static void all(void)
{
    void (*const parts[])(void) = {types,          wildcards,        many_requests,
                                   other_requests, communicators,    collectives,
                                   buffers,        hidden_deadlocks, left_over};

    start();
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        parts[i]();
        MPI_Barrier(WORLD);
    }
    MPI_Finalize();
}

static void *exchange(void *tag)
{
    MPI_Datatype type = tag ? MPI_INT : MPI_FLOAT;
    int sent = 0, received;

    for (int i = 0; i < 10; i++)
        MPI_Sendrecv(&sent, 1, type, !rank, !tag, &received, 1, type, !rank, !tag, WORLD, IGNORE);
    return NULL;
}

static void threads(void)
{
    pthread_t other;

    start();
    CHECK(pthread_create(&other, NULL, exchange, &rank) == 0);
    exchange(NULL);
    pthread_join(other, NULL);
    MPI_Finalize();
}

MAIN(SCENARIO(all), SCENARIO(threads))
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
