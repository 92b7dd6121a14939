/* A program of CUDA's driver API. */
#include "cuda_tool.h"
#include "late.h"
#include "scenario.h"

#include <cuda.h>
#include <cudaProfiler.h>
#include <cupti.h>
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#define OK(call) CHECK((call) == CUDA_SUCCESS)

static CUcontext context;
static CUfunction scale;
static CUstream streams[2];

static void set_up(void)
{
    OK(cuInit(0));
    OK(cuCtxCreate(&context, NULL, 0, 1));
    OK(cuModuleGetFunction(&scale, NULL, "_Z5scalePfi"));
    for (int i = 0; i < 2; i++)
        OK(cuStreamCreate(&streams[i], 0));
}

static CUresult launch(unsigned blocks, CUstream stream)
{
    return cuLaunchKernel(scale, blocks, 1, 1, 128, 1, 1, 4096, stream, NULL, NULL);
}

static void work(void)
{
    CUlaunchConfig config = {.gridDimX = 2, .gridDimY = 1, .gridDimZ = 1, .blockDimX = 128};
    CUdeviceptr buffer;
    char name[32];

    set_up();
    config.blockDimY = config.blockDimZ = 1;
    config.sharedMemBytes = 4096;
    OK(cuDeviceGetName(name, sizeof name, 1));
    OK(cuMemAlloc(&buffer, 8000));
    hetrace_range_push("upload");
    OK(cuMemcpyHtoDAsync(buffer, name, 8000, streams[0]));
    hetrace_range_pop();
    hetrace_range_push("step");
    for (int i = 0; i < 1500; i++) {
        OK(launch(2, streams[i % 2]));
        if (i % 100 == 0)
            OK(cuCtxSynchronize());
    }
    hetrace_range_pop();
    CHECK(launch(0, NULL) == CUDA_ERROR_INVALID_VALUE);
    OK(cuLaunchKernelEx(&config, scale, NULL, NULL));
    OK(cuMemsetD32Async(buffer, 0, 250, streams[1]));
    OK(cuMemcpyDtoH(name, buffer, 3000));
}

static void graph(void)
{
    CUgraph captured;

    set_up();
    OK(cuStreamBeginCapture(streams[0], CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(launch(1, streams[0]));
    OK(launch(3, streams[0]));

    /* Enough on another stream that the tracer polls during the capture. */
    for (int i = 0; i < 100; i++)
        OK(cuMemsetD32Async(0, 0, 1, streams[1]));
    OK(cuStreamEndCapture(streams[0], &captured));
    for (int i = 0; i < 5; i++)
        OK(cuGraphLaunch(NULL, streams[0]));
    OK(cuMemPrefetchAsync(0, 65536, (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, 1}, 0, NULL));
    OK(cuCtxSynchronize());
}

static void contexts(void)
{
    for (int round = 0; round < 3; round++) {
        set_up();
        for (int i = 0; i < 4; i++)
            OK(launch(1, NULL));
        OK(cuCtxSynchronize());
        OK(cuCtxDestroy(context));
    }
}

static void endless(void)
{
    set_up();
    OK(launch(1000000000, NULL));
}

static void endless_copy(void)
{
    set_up();
    OK(cuMemcpyHtoDAsync(0, NULL, (size_t)1 << 40, NULL));
}

static void idle(void)
{
    set_up();
    OK(launch(1, NULL));
    OK(cuMemcpyHtoDAsync(0, NULL, 100, NULL));
    OK(cuCtxSynchronize());
    getchar();
    _Exit(0);
}

static void *look_up(__typeof__(&cuGetProcAddress) ask, const char *name, int version, int flags)
{
    void *address;

    ask(name, &address, version, (cuuint64_t)flags, NULL);
    return address;
}

/* As the CUDA runtime does it. */
static void addresses(void)
{
    __typeof__(&cuGetProcAddress) ask =
        dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2");
    CUdeviceptr modern;
    unsigned old;
    double later = 0;

    set_up();
    ask = look_up(ask, "cuGetProcAddress", 12000, 0);
    CHECK(!look_up(ask, "", 12000, 0));
    for (int flags = 0; flags <= 2; flags++) {
        __typeof__(&cuLaunchKernel) launcher = look_up(ask, "cuLaunchKernel", 4000, flags);

        OK(launcher(scale, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    }
    OK(((CUresult(*)(unsigned *, unsigned))look_up(ask, "cuMemAlloc", 2000, 0))(&old, 10));
    OK(((__typeof__(&cuMemAlloc))look_up(ask, "cuMemAlloc", 13050, 2))(&modern, 20));
    OK(((CUresult(*)(double *))look_up(ask, "cuMemAlloc", 99000, 0))(&later));
    OK(((CUresult(*)(double *))look_up(ask, "cuNotYetInvented", 13000, 0))(&later));
    OK(cuCtxSynchronize());
    printf("%u %llx %g\n", old, modern, later);
}

/* What a statically linked runtime tells CUPTI around its driver calls. */
static void static_runtime(void)
{
    cudaLaunchKernel_v7000_params launching = {.gridDim = {5, 1, 1}, .blockDim = {64, 1, 1}};
    CUdeviceptr buffer;
    cudaMalloc_v3020_params allocating = {(void **)&buffer, 1234};

    set_up();
    stand_in_tool.runtime_call("cudaMalloc", &allocating, NULL);
    OK(cuMemAlloc(&buffer, 1234));
    stand_in_tool.runtime_call("cudaMalloc", &allocating, &(cudaError_t){cudaSuccess});
    stand_in_tool.runtime_call("cudaLaunchKernel_v7000", &launching, NULL);
    OK(launch(5, NULL));
    stand_in_tool.runtime_call("cudaLaunchKernel_v7000", &launching, &(cudaError_t){cudaSuccess});
    stand_in_tool.runtime_call("cudaDeviceSynchronize", NULL, NULL);
    OK(cuCtxSynchronize());
    stand_in_tool.runtime_call("cudaDeviceSynchronize", NULL,
                               &(cudaError_t){cudaErrorLaunchFailure});
}

/* A runtime of the given version. The older parameters follow generated_cudart_removed_meta.h. */
static void static_runtime_of(void)
{
    struct {
        const void *address;
        size_t count;
        int device;
        cudaStream_t stream;
    } older = {NULL, 12, 3, (cudaStream_t)0x12};
    cudaMemPrefetchAsync_v12020_params newer = {NULL, 13, .stream = (cudaStream_t)0x13};
    int version = (int)number_argument(2);
    const void *given = version < 13000 ? (void *)&older : (void *)&newer;

    look_up(cuGetProcAddress, "cuLaunchKernel", version, 0);
    set_up();
    stand_in_tool.runtime_call("cudaMemPrefetchAsync", given, NULL);
    stand_in_tool.runtime_call("cudaMemPrefetchAsync", given, &(cudaError_t){cudaSuccess});
    stand_in_tool.runtime_call("cudaLater_v14000", NULL, NULL);
    stand_in_tool.runtime_call("cudaLater_v14000", NULL, &(cudaError_t){cudaSuccess});
}

static void late(void)
{
    set_up();

    __typeof__(&cuLaunchKernel) launcher = look_up(cuGetProcAddress, "cuLaunchKernel", 4000, 0);
    LATE(OK(launcher(scale, 1, 1, 1, 1, 1, 1, 0, streams[0], NULL, NULL)))
    OK(cuCtxSynchronize());
}

static void profiled(void)
{
    set_up();
    BETWEEN(cuProfilerStart(), cuProfilerStop(), OK(launch(1, NULL)))
    OK(cuCtxSynchronize());
}

static void call_static_runtime(const char *name)
{
    stand_in_tool.runtime_call(name, NULL, NULL);
    stand_in_tool.runtime_call(name, NULL, &(cudaError_t){cudaSuccess});
}

static void static_profiled(void)
{
    set_up();
    BETWEEN(call_static_runtime("cudaProfilerStart"), call_static_runtime("cudaProfilerStop_v4000"),
            OK(launch(1, NULL)))
    OK(cuCtxSynchronize());
}

/* The second node of the graph ends a few flushes after the first. */
static void slow_graph(void)
{
    CUgraph captured;

    set_up();
    OK(cuStreamBeginCapture(streams[0], CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(launch(1, streams[0]));
    OK(launch(500000000 / NS_A_BLOCK, streams[0]));
    OK(cuStreamEndCapture(streams[0], &captured));
    OK(cuGraphLaunch(NULL, streams[0]));
    OK(cuMemcpyHtoDAsync(0, NULL, 100, streams[1]));
    OK(launch(1, streams[0]));
    OK(cuCtxSynchronize());
    getchar();
    _Exit(0);
}

/* With the thread's context on one device, and the stream's on the other. */
static void two_devices(void)
{
    CUcontext other, still;

    set_up();
    OK(cuCtxCreate(&other, NULL, 0, 0));
    OK(launch(1, streams[0]));
    OK(launch(2, NULL));
    OK(launch(2, CU_STREAM_LEGACY));
    OK(cuCtxSynchronize());
    OK(cuCtxGetCurrent(&still));
    CHECK(still == other);
}

static void details(void)
{
    CUlaunchAttribute cluster = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                 .value.clusterDim = {4, 1, 1}};
    CUlaunchConfig config = {.gridDimX = 8, .attrs = &cluster, .numAttrs = 1};
    static char pinned[100], pageable[200];
    CUcontext other;
    CUgraph captured;

    OK(cuInit(0));
    OK(cuCtxCreate(&other, NULL, 0, 0));
    set_up();
    for (int i = 0; i < 2; i++) {
        OK(cuStreamBeginCapture(streams[i], CU_STREAM_CAPTURE_MODE_GLOBAL));
        OK(launch(1 + i, streams[i]));
        OK(cuStreamEndCapture(streams[i], &captured));
    }
    OK(cuGraphLaunch(NULL, streams[0]));
    config.hStream = streams[0];
    OK(cuLaunchKernelEx(&config, scale, NULL, NULL));
    OK(cuMemHostRegister(pinned, sizeof pinned, 0));
    OK(cuMemcpyHtoDAsync(0, pinned, sizeof pinned, streams[0]));
    OK(cuMemcpyHtoDAsync(0, pageable, sizeof pageable, streams[0]));
    OK(cuMemcpyPeerAsync(0, other, 0, context, 300, streams[0]));
    OK(cuCtxSynchronize());
}

static void launch_named(const char *name, unsigned blocks)
{
    OK(cuModuleGetFunction(&scale, NULL, name));
    OK(launch(blocks, streams[0]));
}

static void hang(void)
{
    set_up();
    for (int i = 0; i < 1000; i++)
        OK(launch(1, streams[0]));
    launch_named("spin", 1000000000);
    launch_named("behind", 1);
    OK(cuCtxSynchronize());
}

static void hang_in_a_graph(void)
{
    CUgraph captured;

    set_up();
    OK(cuStreamBeginCapture(streams[0], CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(launch(1, streams[0]));
    launch_named("spin", 1000000000);
    OK(cuStreamEndCapture(streams[0], &captured));
    OK(cuGraphLaunch(NULL, streams[0]));
    OK(cuCtxSynchronize());
}

/* The second kernel ends only after the first has been withheld for a while. */
static void slow_kernel(void)
{
    set_up();
    OK(launch(1, streams[0]));
    launch_named("slow", 1600000000 / NS_A_BLOCK);
    OK(cuCtxSynchronize());
}

/* Enough to fill several buffers, and then to use them again. */
static void many(void)
{
    set_up();
    for (long i = number_argument(2); i > 0; i--)
        OK(cuMemsetD32Async(0, 0, 1, streams[0]));
    OK(cuCtxSynchronize());
}

static void migrate(size_t bytes)
{
    OK(cuMemPrefetchAsync(0x5000, bytes, (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, 1}, 0, NULL));
    OK(cuCtxSynchronize());
    device_wait(device_now() + 1000000);
}

static void migrations(void)
{
    set_up();
    for (size_t bytes = 1; bytes <= 8; bytes *= 2) {
        (bytes & 5 ? hetrace_stop : hetrace_start)();
        device_wait(device_now() + 1000000);
        migrate(bytes);
    }
    hetrace_stop();
}

/* The argument is a ROCTx. The thread that it pauses is none of this process's. */
static void beside_a_paused_thread(void)
{
    int (*pause_thread)(uint64_t) = dlsym(dlopen(arguments[2], RTLD_LAZY), "roctxProfilerPause");

    set_up();
    CHECK(pause_thread && pause_thread((uint64_t)getppid()) == 0);
    migrate(16);
}

/* Memory of each device and of the host, a copy from the second device, and a migration. */
static void owners(void)
{
    CUmemAllocationProp properties = {.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr first, second;
    CUcontext other;

    OK(cuInit(0));
    OK(cuCtxCreate(&other, NULL, 0, 0));
    OK(cuMemAlloc(&first, 100));
    set_up();
    OK(cuMemAlloc(&second, 200));
    OK(cuMemCreate(&handle, 300, &properties, 0));
    properties.location.type = CU_MEM_LOCATION_TYPE_HOST_NUMA;
    OK(cuMemCreate(&handle, 400, &properties, 0));
    OK(cuMemcpyPeerAsync(first + 10, other, second + 150, context, 50, streams[0]));
    migrate(64);
}

/* One of a job's processes, each of which is shown one GPU. */
static void only_device(void)
{
    CUdevice device;

    OK(cuInit(0));
    CHECK(cuDeviceGet(&device, 1) == CUDA_ERROR_INVALID_DEVICE);
    OK(cuDeviceGet(&device, 0));
    OK(cuCtxCreate(&context, NULL, 0, device));
    OK(cuModuleGetFunction(&scale, NULL, "_Z5scalePfi"));
    for (long i = number_argument(2); i > 0; i--)
        OK(launch(1, NULL));
    OK(cuCtxSynchronize());
}

static void long_capture(void)
{
    CUgraph captured;

    set_up();
    OK(launch(1, streams[1]));
    OK(cuStreamBeginCapture(streams[0], CU_STREAM_CAPTURE_MODE_GLOBAL));
    getchar();
    OK(cuStreamEndCapture(streams[0], &captured));
}

/* Loads a CUDA runtime, and prints where each CUPTI in the process is from. */
static void whose_cupti(void)
{
    struct link_map *module;

    CHECK(dlopen(arguments[2], RTLD_LAZY));
    contexts();
    CHECK(dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, &module) == 0);
    for (; module; module = module->l_next) {
        if (strstr(module->l_name, "libcupti"))
            puts(module->l_name);
    }
}

MAIN(SCENARIO(work), SCENARIO(graph), SCENARIO(contexts), SCENARIO(endless), SCENARIO(endless_copy),
     SCENARIO(idle), SCENARIO(addresses), SCENARIO(static_runtime), SCENARIO(static_runtime_of),
     SCENARIO(late), SCENARIO(profiled), SCENARIO(static_profiled), SCENARIO(slow_graph),
     SCENARIO(two_devices), SCENARIO(details), SCENARIO(hang), SCENARIO(hang_in_a_graph),
     SCENARIO(slow_kernel), SCENARIO(many), SCENARIO(migrations), SCENARIO(owners),
     SCENARIO(beside_a_paused_thread), SCENARIO(only_device), SCENARIO(long_capture),
     SCENARIO(whose_cupti))
