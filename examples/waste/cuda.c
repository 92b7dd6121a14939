/* Asynchronous copies from memory that is not pinned, and the cure. For CUDA 13. */
#include "waste.h"

#include <cuda.h>
#include <stdlib.h>

#define PIECES 20
#define PIECE ((size_t)64 << 10)

static double send_pageable(bool cured)
{
    char *data = calloc(PIECES, PIECE);
    CUdeviceptr memory;

    cuMemAlloc(&memory, PIECES * PIECE);
    if (cured)
        cuMemHostRegister(data, PIECES * PIECE, 0);
    for (size_t at = 0; at < PIECES * PIECE; at += PIECE)
        cuMemcpyHtoDAsync(memory + at, data + at, PIECE, NULL);

    CUresult result = cuCtxSynchronize();
    if (cured)
        cuMemHostUnregister(data);
    free(data);
    return result;
}

int main(int argc, char **argv)
{
    static const struct example examples[] = {{"pageable-transfer", send_pageable}, {0}};
    CUcontext context;

    (void)argc;
    if (cuInit(0) != CUDA_SUCCESS || cuCtxCreate(&context, NULL, 0, 0) != CUDA_SUCCESS) {
        fputs("there is no CUDA device\n", stderr);
        return 1;
    }
    return run_example(examples, argv, true);
}
