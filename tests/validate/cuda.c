/* Mistakes with CUDA's driver. */
#include "twins.h"

#include <cuda.h>

#define OK(call) CHECK((call) == CUDA_SUCCESS)

static CUcontext context;
static CUdeviceptr memory;

static void set_up(void)
{
    OK(cuInit(0));
    OK(cuCtxCreate(&context, NULL, 0, 0));
    OK(cuMemAlloc(&memory, 4000));
}

static void long_fill(void)
{
    set_up();
    OK(cuMemsetD32Async(memory + 400, 0, 900 + !RIGHT, NULL)); /* long_fill */
    OK(cuCtxSynchronize());
    OK(cuCtxDestroy(context));
}

static void second_release(void)
{
    set_up();
    OK(cuCtxDestroy(context));
    if (RIGHT)
        set_up();
    OK(cuCtxDestroy(context)); /* second_release */
}

MAIN(SCENARIO(long_fill), SCENARIO(second_release))
