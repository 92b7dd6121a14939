/* A program of HIP, written as its compiler would. */
#include "late.h"
#include "scenario.h"

#include <stdbool.h>

#include <hip/hip_runtime_api.h>

#define OK(call) CHECK((call) == hipSuccess)

/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
void __hipRegisterFunction(void *modules, const void *host, char *device, const char *name, ...);

static const char host_stub;

__attribute__((constructor)) static void register_kernels(void)
{
    __hipRegisterFunction(NULL, &host_stub, NULL, "_Z3addPi", 0, NULL, NULL, NULL, NULL, NULL);
}

static hipError_t launch(unsigned blocks, hipStream_t stream)
{
    return hipLaunchKernel(&host_stub, (dim3){blocks, 2, 3}, (dim3){64, 4, 1}, NULL, 512, stream);
}

static void work(void)
{
    hipFunction_t loaded;
    hipStream_t stream;
    hipGraph_t graph;

    OK(hipStreamCreate(&stream));
    OK(hipModuleGetFunction(&loaded, NULL, "loaded"));
    OK(hipMemcpyAsync(NULL, NULL, 5000, hipMemcpyHostToDevice, stream));
    OK(hipMemset(NULL, 0, 700));

    /* The tracer's polls find work unfinished, and the program must not hear of it. */
    for (int i = 0; i < 200; i++) {
        OK(launch(2, stream));
        OK(hipPeekAtLastError());
    }

    /* Nor may the program's own error be lost. */
    CHECK(launch(0, stream) == hipErrorInvalidConfiguration);
    for (int i = 0; i < 100; i++)
        OK(hipModuleLaunchKernel(loaded, 1, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL));
    OK(hipDeviceSynchronize());
    CHECK(hipGetLastError() == hipErrorInvalidConfiguration);

    OK(hipDeviceReset());
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    OK(launch(7, stream));
    OK(hipStreamEndCapture(stream, &graph));
    OK(hipGraphLaunch(NULL, stream));
    OK(hipDeviceSynchronize());
}

static void streams(void)
{
    hipStream_t stream;
    hipGraph_t graph;

    OK(hipStreamCreate(&stream));
    OK(launch(1000, stream));
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
    OK(hipDeviceSynchronize());
    OK(hipStreamEndCapture(stream, &graph));
    OK(launch(100, stream));
    OK(hipStreamDestroy(stream));
}

static hipFunction_t load(void)
{
    hipFunction_t loaded;

    OK(hipModuleGetFunction(&loaded, NULL, "loaded"));
    return loaded;
}

static void late(void)
{
    hipFunction_t loaded = load();

    LATE(OK(hipModuleLaunchKernel(loaded, 1, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL)))
    OK(hipDeviceSynchronize());
}

/* AMD has deprecated them, and its runtime refuses them. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
static void profiled(void)
{
    hipFunction_t loaded = load();

    BETWEEN(hipProfilerStart(), hipProfilerStop(),
            OK(hipModuleLaunchKernel(loaded, 1, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL)))
    OK(hipDeviceSynchronize());
}

MAIN(SCENARIO(work), SCENARIO(streams), SCENARIO(late), SCENARIO(profiled))
