/* A stand-in for NCCL that moves no data. File names are those of NCCL's own src/. */
#include <nccl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

struct ncclComm {
    bool in_use, blocking;
    int rank, size;
    _Atomic ncclResult_t state;
};

/* Like malloc, this gives a new communicator the address of one that was destroyed. */
static struct ncclComm comms[16];

static struct job {
    ncclComm_t parent, child, *newcomm; /* a collective has only the first */
} jobs[16];
static int job_count, group_depth;
static sem_t polled;

static ncclComm_t new_comm(int rank, int size, bool blocking)
{
    ncclComm_t comm = comms;

    while (comm->in_use)
        comm++;
    *comm = (struct ncclComm){true, blocking, rank, size, ncclSuccess};
    return comm;
}

/* init.cc, ncclCommEnsureReady */
static ncclResult_t ensure_ready(ncclComm_t comm)
{
    if (comm && comm->state == ncclSuccess)
        return ncclSuccess;
    fputs("NCCL WARN the communicator is not ready\n", stderr);
    return ncclInvalidArgument;
}

/* init.cc, ncclCommInitRankFunc: the job itself stores the handle. */
static void run_jobs(void)
{
    ncclComm_t parent = jobs[0].parent;

    for (int i = 0; i < job_count; i++) {
        if (jobs[i].newcomm)
            *jobs[i].newcomm = jobs[i].child;
    }
    job_count = 0;
    parent->state = ncclSuccess;
}

/* The jobs take until the program has seen them in progress. */
static void *run_jobs_later(void *unused)
{
    sem_wait(&polled);
    run_jobs();
    return NULL;
}

ncclResult_t ncclGroupStart(void)
{
    group_depth++;
    return ncclSuccess;
}

/* group.cc, ncclGroupEndInternal: a group that does not block is run by a new thread. */
ncclResult_t ncclGroupEnd(void)
{
    pthread_t thread;

    if (--group_depth || !job_count)
        return ncclSuccess;
    if (jobs[0].parent->blocking) {
        run_jobs();
        return ncclSuccess;
    }
    jobs[0].parent->state = ncclInProgress;
    sem_init(&polled, 0, 0);
    pthread_create(&thread, NULL, run_jobs_later, NULL);
    pthread_detach(thread);
    return ncclInProgress;
}

/* Every call is a group of its own. */
static ncclResult_t submit(struct job job)
{
    if (ensure_ready(job.parent))
        return ncclInvalidArgument;
    ncclGroupStart();
    jobs[job_count++] = job;
    return ncclGroupEnd();
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state)
{
    if ((*state = comm->state) == ncclInProgress)
        sem_post(&polled);
    return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t *config)
{
    *comm = new_comm(rank, size, config->blocking);
    return ncclSuccess;
}

/* init.cc, ncclCommInitChildComm. The key is taken for the new rank. */
ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t *newcomm,
                           ncclConfig_t *config)
{
    *newcomm = NULL;
    return submit((struct job){
        comm, color == NCCL_SPLIT_NOCOLOR ? NULL : new_comm(key, 2, comm->blocking), newcomm});
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    comm->in_use = false;
    return ncclSuccess;
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int *rank)
{
    *rank = comm->rank;
    return ensure_ready(comm);
}

ncclResult_t ncclCommCount(ncclComm_t comm, int *count)
{
    *count = comm->size;
    return ensure_ready(comm);
}

#define COLLECTIVE(name, ...)                                                                      \
    ncclResult_t name(const void *from, void *to, size_t count, ncclDataType_t type, __VA_ARGS__)  \
    {                                                                                              \
        return submit((struct job){.parent = comm});                                               \
    }

COLLECTIVE(ncclBroadcast, int root, ncclComm_t comm, cudaStream_t stream)
COLLECTIVE(ncclScatter, int root, ncclComm_t comm, cudaStream_t stream)
COLLECTIVE(ncclGather, int root, ncclComm_t comm, cudaStream_t stream)
COLLECTIVE(ncclReduce, ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream)
COLLECTIVE(ncclReduceScatter, ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
COLLECTIVE(ncclAllGather, ncclComm_t comm, cudaStream_t stream)
COLLECTIVE(ncclAlltoAll, ncclComm_t comm, cudaStream_t stream)
COLLECTIVE(ncclAllReduceConfig, ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream,
           const ncclCollConfig_t *config)
/* NOLINTEND(misc-unused-parameters) */
