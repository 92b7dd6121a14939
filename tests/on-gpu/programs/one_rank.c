/* NCCL on one rank, inside a range of the user's. It prints as scenarios.c does. */
#include "gpu.h"

#include <nccl.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>

#define VALUES 4096
#define OK(call) require(call, #call)

static void require(ncclResult_t status, const char *call)
{
    if (status != ncclSuccess) {
        fprintf(stderr, "%s: %s\n", call, ncclGetErrorString(status));
        exit(1);
    }
}

int main(void)
{
    static float host[VALUES];
    ncclUniqueId id;
    ncclComm_t comm;
    double total = 0;

    gpu_start();

    void *stream = gpu_stream();
    float *in = gpu_allocate(sizeof host), *out = gpu_allocate(sizeof host);
    float *received = gpu_allocate(sizeof host);
    for (int i = 0; i < VALUES; i++)
        host[i] = (float)i;
    gpu_copy_in(in, host, sizeof host, stream);

    nvtxRangePushA("joining");
    OK(ncclGetUniqueId(&id));
    OK(ncclCommInitRank(&comm, 1, id, 0));
    nvtxRangePop();

    /* On one rank a sum is a copy, and a mean of floats is a kernel (NCCL's onerank.cu). */
    nvtxRangePushA("reducing");
    for (int i = 0; i < 10; i++)
        OK(ncclAllReduce(in, out, VALUES, ncclFloat, ncclAvg, comm, stream));
    nvtxRangePop();

    nvtxRangePushA("exchanging");
    for (int i = 0; i < 5; i++) {
        OK(ncclGroupStart());
        OK(ncclSend(out, VALUES, ncclFloat, 0, comm, stream));
        OK(ncclRecv(received, VALUES, ncclFloat, 0, comm, stream));
        OK(ncclGroupEnd());
    }
    nvtxRangePop();

    gpu_launch((struct launch){TICK, 1, 1, .stream = stream, .data = (int *)in});
    gpu_wait();
    gpu_copy_out(host, received, sizeof host);
    OK(ncclCommDestroy(comm));
    for (int i = 0; i < VALUES; i++)
        total += host[i];
    printf("{\"bytes\": %zu, \"result\": %.0f}\n", sizeof host, total);
    return 0;
}
