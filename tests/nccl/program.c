/* Programs for the stand-in NCCL. One thread plays every rank. */
#include "scenario.h"

#include <nccl.h>
#include <stddef.h>

static ncclComm_t join(int rank, int size, int blocking)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    ncclComm_t comm;

    /* As a program that was built for NCCL 2.17 has it. */
    config.size = offsetof(ncclConfig_t, splitShare);
    config.blocking = blocking;
    ncclCommInitRankConfig(&comm, size, (ncclUniqueId){"all"}, rank, &config);
    return comm;
}

static void await(ncclComm_t comm)
{
    ncclResult_t state;

    do
        ncclCommGetAsyncError(comm, &state);
    while (state == ncclInProgress);
}

/* Each rank's communicator has the address that the last one's had. */
static void collectives(void)
{
    for (int rank = 0; rank < 4; rank++) {
        const ncclCollConfig_t config = NCCL_COLLCONFIG_INITIALIZER;
        ncclComm_t comm = join(rank, 4, 1);

        ncclBroadcast(NULL, NULL, 10, ncclFloat, 2, comm, NULL);
        ncclScatter(NULL, NULL, 10, ncclFloat, 2, comm, NULL);
        ncclGather(NULL, NULL, 10, ncclFloat, 2, comm, NULL);
        ncclReduce(NULL, NULL, 10, ncclFloat, ncclSum, 2, comm, NULL);
        ncclReduceScatter(NULL, NULL, 10, ncclFloat, ncclSum, comm, NULL);
        ncclAllGather(NULL, NULL, 10, ncclFloat, comm, NULL);
        ncclAlltoAll(NULL, NULL, 10, ncclFloat, comm, NULL);
        ncclAllReduceConfig(NULL, NULL, 10, ncclFloat, ncclSum, comm, NULL, &config);
        ncclCommDestroy(comm);
    }
}

/* The first real child gets the address of a communicator that is gone. */
static void split(int blocking)
{
    ncclComm_t parent = join(1, 4, blocking), children[3], gone = join(0, 1, 1);

    ncclCommDestroy(gone);
    ncclGroupStart();
    ncclCommSplit(parent, NCCL_SPLIT_NOCOLOR, 0, &children[0], NULL);
    ncclCommSplit(parent, 7, 0, &children[1], NULL);
    ncclCommSplit(parent, 8, 1, &children[2], NULL);
    ncclGroupEnd();
    if (!blocking)
        await(parent);
    for (int i = 1; i < 3; i++) {
        printf("%d ", ncclBroadcast(NULL, NULL, (size_t)i, ncclChar, 1, children[i], NULL));
        await(children[i]);
        ncclCommDestroy(children[i]);
    }
    ncclCommDestroy(parent);
}

static void split_in_group(void)
{
    split(1);
}

static void split_without_blocking(void)
{
    split(0);
}

MAIN(SCENARIO(collectives), SCENARIO(split_in_group), SCENARIO(split_without_blocking))
