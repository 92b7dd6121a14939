/* A program of HIP, written as its compiler would. */
#include "hip_newer.h"
#include "late.h"
#include "scenario.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#define OK(call) CHECK((call) == hipSuccess)

void register_unseen(tracer_callback *callback);

static const char host_stub;

__attribute__((constructor)) static void register_kernels(void)
{
    __hipRegisterFunction(NULL, &host_stub, NULL, "_Z3addPi", 0, NULL, NULL, NULL, NULL, NULL);
}

static hipError_t launch(unsigned blocks, hipStream_t stream)
{
    return hipLaunchKernel(&host_stub, (dim3){blocks, 2, 3}, (dim3){64, 4, 1}, NULL, 512, stream);
}

static hipError_t launch_loaded(hipStream_t stream)
{
    static hipFunction_t loaded;

    if (!loaded)
        OK(hipModuleGetFunction(&loaded, NULL, "loaded"));
    return hipModuleLaunchKernel(loaded, 1, 1, 1, 32, 1, 1, 0, stream, NULL, NULL);
}

static hipStream_t new_stream(void)
{
    hipStream_t stream;

    OK(hipStreamCreate(&stream));
    return stream;
}

/* What the program can see of errors, to be the same traced and untraced. */
static void print_errors(void)
{
    printf("%d ", hipExtGetLastError());
    printf("%d\n", hipGetLastError());
}

static void work(void)
{
    hipStream_t stream = new_stream();

    OK(hipMemcpyAsync(NULL, NULL, 5000, hipMemcpyHostToDevice, stream));
    OK(hipMemcpy(NULL, NULL, 3000, hipMemcpyDeviceToHost));
    OK(hipMemset(NULL, 0, 800));

    /* The tracer's polls find work unfinished, and the program must not hear of it. */
    for (int i = 0; i < 200; i++) {
        OK(launch(2, stream));
        OK(hipExtGetLastError());
        OK(hipPeekAtLastError());
    }

    /* Nor may the program's own error be lost. */
    CHECK(launch(0, stream) == hipErrorInvalidConfiguration);
    CHECK(hipPeekAtLastError() == hipErrorInvalidConfiguration);
    for (int i = 0; i < 100; i++)
        OK(launch_loaded(NULL));
    OK(hipDeviceSynchronize());
    print_errors();

    OK(hipDeviceReset());
    OK(launch_loaded(NULL));
    OK(hipDeviceSynchronize());
}

/* More launches than the stand-in has events for. */
static void unfetched_error(void)
{
    CHECK(launch(0, NULL) == hipErrorInvalidConfiguration);
    for (int i = 1; i <= 600; i++) {
        OK(launch_loaded(NULL));
        if (i % 100 == 0)
            OK(hipDeviceSynchronize());
    }
    print_errors();
}

static hipGraphExec_t capture(hipStream_t stream)
{
    hipGraph_t graph;
    hipGraphExec_t ready;

    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    OK(hipMemcpyAsync(NULL, NULL, 400, hipMemcpyDeviceToDevice, stream));
    OK(hipFreeAsync(NULL, stream)); /* at the launch, HIP calls its own API for this node */
    OK(launch(7, stream));
    OK(launch_loaded(stream));
    OK(hipStreamEndCapture(stream, &graph));
    OK(hipGraphInstantiateWithFlags(&ready, graph, 0));
    OK(hipGraphDestroy(graph));
    return ready;
}

static void graph(void)
{
    hipStream_t stream = new_stream();

    /* The second graph has the handle that the first had. */
    for (int launches = 3; launches >= 2; launches--) {
        hipGraphExec_t ready = capture(stream);

        for (int i = 0; i < launches; i++)
            OK(hipGraphLaunch(ready, stream));
        OK(hipDeviceSynchronize());
        OK(hipGraphExecDestroy(ready));
    }
}

/* Works on until its input ends. */
static void graph_then_work(void)
{
    hipStream_t stream = new_stream();

    OK(hipGraphLaunch(capture(stream), stream));
    while (getchar() != EOF) {
        OK(launch_loaded(stream));
        OK(hipStreamSynchronize(stream));
    }
}

static void streams(void)
{
    hipStream_t stream = new_stream(), other = new_stream();
    hipGraph_t graph;

    OK(launch(100, stream));
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
    OK(launch(1, other));
    OK(hipStreamSynchronize(other));
    OK(hipStreamEndCapture(stream, &graph));
    OK(launch(100, stream));
    OK(hipStreamDestroy(stream));
    OK(hipStreamDestroy(other));
    CHECK(launch(1, (hipStream_t)&graph) == hipErrorContextIsDestroyed);
}

static void legacy(void)
{
    OK(launch(1, STREAM_LEGACY));
    OK(launch(1, NULL));
    OK(hipDeviceSynchronize());
}

/* The first device's stream copies to the second's memory. */
static void owners(void)
{
    void *first, *second, *host, *managed;

    OK(hipSetDevice(1));
    hipStream_t stream = new_stream();
    OK(hipSetDevice(0));
    OK(hipMalloc(&first, 100));
    OK(hipMallocAsync(&second, 200, stream));
    OK(hipHostMalloc(&host, 300, 0));
    OK(hipMallocManaged(&managed, 400, 0));
    OK(hipMemcpyAsync((char *)second + 150, first, 50, hipMemcpyDeviceToDevice, NULL));
    OK(hipDeviceSynchronize());
    print_errors();
}

static void other_device(void)
{
    int device;

    OK(hipSetDevice(1));
    hipStream_t stream = new_stream();
    OK(hipSetDevice(0));
    OK(launch(1, stream));
    OK(launch_loaded(NULL));
    OK(hipGetDevice(&device));
    CHECK(device == 0);
    OK(hipStreamSynchronize(stream));
    OK(hipDeviceSynchronize());
}

static void peer(void)
{
    OK(hipMemcpyPeer(NULL, 0, NULL, 1, 64));
    OK(hipSetDevice(1));
    OK(hipDeviceSynchronize());
}

static void *launch_on_own_stream(void *unused)
{
    for (int i = 0; i < 50; i++)
        OK(launch(1, hipStreamPerThread));
    return unused;
}

static void threads(void)
{
    pthread_t all[4];

    for (int i = 0; i < 4; i++)
        CHECK(pthread_create(&all[i], NULL, launch_on_own_stream, NULL) == 0);
    for (int i = 0; i < 4; i++)
        pthread_join(all[i], NULL);
    OK(hipDeviceSynchronize());
}

/* In HIP 7 this closes no batch. With an argument, it leaves with no exit handlers. */
static void waits_on_event(void)
{
    hipEvent_t event;

    OK(hipEventCreateWithFlags(&event, EVENT_DISABLE_SYSTEM_FENCE));
    for (int i = 0; i < 10; i++)
        OK(launch(1, NULL));
    OK(hipEventRecord(event, NULL));
    OK(hipEventSynchronize(event));
    if (arguments[2])
        _exit(0);
}

/* The tracer flushes the first stream before the exec, which fails. */
static void leaves_while_capturing(void)
{
    hipStream_t stream = new_stream(), capturing = new_stream();
    hipGraph_t graph;

    OK(launch(1, stream));
    OK(hipStreamBeginCapture(capturing, hipStreamCaptureModeGlobal));
    CHECK(execl("/no/such/program", "program", NULL) == -1);
    OK(hipStreamEndCapture(capturing, &graph));
    OK(hipStreamSynchronize(stream));
}

static void endless(void)
{
    OK(launch(1000000000, NULL));
}

static void newer_calls(void)
{
    hipStream_t stream = new_stream();
    hipFunction_t kernel;
    void *pointers[2] = {0};
    struct copy_3d copies[] = {{.extent = {2, 3, 4}}, {.extent = {10, 1, 1}}};

    OK(hipLaunchKernelExC(&(struct launch_config){{5, 1, 1}, {32, 2, 1}, 64, stream, NULL, 0},
                          &host_stub, NULL));
    OK(hipLibraryGetKernel(&kernel, NULL, "from_library"));
    OK(hipDrvLaunchKernelEx(
        &(struct driver_launch_config){{6, 1, 1}, {16, 1, 2}, 128, stream, NULL, 0}, kernel, NULL,
        NULL));
    OK(hipMemcpyBatchAsync(pointers, pointers, (size_t[]){100, 200}, 2, NULL, NULL, 0, NULL,
                           stream));
    OK(hipMemcpy3DBatchAsync(2, copies, NULL, 0, stream));
    OK(hipMemsetD2D32Async(NULL, 64, 0, 10, 3, stream));
    OK(hipStreamSynchronize(stream));
}

static void rare_calls(void)
{
    hipStream_t stream = new_stream();

    OK(hipConfigureCall((dim3){9, 1, 1}, (dim3){8, 1, 1}, 0, stream));
    OK(hipLaunchByPtr(&host_stub));
    OK(hipMemset(NULL, 0, 803));
    OK(hipMemcpy(NULL, NULL, 50, hipMemcpyDefault));
    OK(hipMemcpy(NULL, NULL, 60, hipMemcpyHostToHost));

    hipLaunchParams each[2] = {{(void *)&host_stub, {1, 1, 1}, {8, 1, 1}, NULL, 0, stream}};
    OK(hipDeviceSynchronize());
    OK(hipSetDevice(1));
    each[1] = each[0];
    each[1].stream = new_stream();
    OK(hipExtLaunchMultiKernelMultiDevice(each, 2, 0));
    OK(hipStreamSynchronize(each[1].stream));
    OK(hipStreamSynchronize(stream));
}

static void addresses(void)
{
    __typeof__(hipLaunchKernel) *found;

    for (unsigned flags = 0; flags <= ENTRY_POINT_PER_THREAD; flags += ENTRY_POINT_PER_THREAD) {
        OK(hipGetDriverEntryPoint("hipLaunchKernel", (void **)&found, flags, NULL));
        OK(found(&host_stub, (dim3){1, 1, 1}, (dim3){1, 1, 1}, NULL, 0, STREAM_LEGACY));
        OK(hipDeviceSynchronize());
    }
}

/* A profiler that does as roctracer does (TracerCallback in roctracer.cpp), and counts. */
static struct {
    size_t data_size;
    _Atomic unsigned calls, promises, records, strangers;
} seen;

static int profiler(uint32_t domain, uint32_t operation, void *data)
{
    const struct activity_record *record = data;

    (void)operation;
    if (domain == DOMAIN_API) {
        *(uint64_t *)data = ++seen.calls;
        *(struct api_phases *)((char *)data + seen.data_size) = (struct api_phases){0};
    } else if (data == (void *)1) {
        seen.promises++;
    } else if (record) {
        seen.strangers += !record->correlation_id || record->correlation_id > seen.calls;
        seen.records++;
    }
    return 0;
}

static void prepare_profiler(void)
{
    int version;

    OK(hipRuntimeGetVersion(&version));
    seen.data_size = API_DATA_SIZE(version);
}

/* Each number of blocks is launched once. With an argument, the profiler is there first. */
static void own_profiler(void)
{
    void (*set_callback)(tracer_callback *) = dlsym(RTLD_DEFAULT, "hipRegisterTracerCallback");

    prepare_profiler();
    if (!arguments[2])
        OK(launch(1, NULL));
    set_callback(profiler);
    OK(launch(2, NULL));
    OK(launch(3, NULL));
    OK(hipMemcpy(NULL, NULL, 8, hipMemcpyDeviceToHost));
    set_callback(NULL);
    printf("%u calls, %u promises, %u records, %u strangers\n", seen.calls, seen.promises,
           seen.records, seen.strangers);
    OK(launch(4, NULL));
    OK(hipDeviceSynchronize());
}

static void unseen_profiler(void)
{
    prepare_profiler();
    OK(hipMemcpy(NULL, NULL, 8, hipMemcpyDeviceToHost));
    register_unseen(profiler);
    for (unsigned blocks = 1; blocks <= 3; blocks++)
        OK(launch(blocks, NULL));
    OK(hipDeviceSynchronize());
}

/* The kernels are known to HIP before the tracer, named by the argument, is loaded. */
static void loads_tracer(void)
{
    hipFunction_t loaded;

    OK(hipModuleGetFunction(&loaded, NULL, "loaded"));
    CHECK(dlopen(arguments[2], RTLD_NOW));
    OK(launch(1, NULL));
    OK(hipModuleLaunchKernel(loaded, 1, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL));
    OK(hipDeviceSynchronize());
}

static void late(void)
{
    LATE(OK(launch_loaded(NULL)))
    OK(hipDeviceSynchronize());
}

/* AMD has deprecated them, and its runtime refuses them. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
static void profiled(void)
{
    BETWEEN(hipProfilerStart(), hipProfilerStop(), OK(launch_loaded(NULL)))
    OK(hipDeviceSynchronize());
}

MAIN(SCENARIO(work), SCENARIO(unfetched_error), SCENARIO(graph), SCENARIO(graph_then_work),
     SCENARIO(streams), SCENARIO(legacy), SCENARIO(other_device), SCENARIO(owners), SCENARIO(peer),
     SCENARIO(threads), SCENARIO(waits_on_event), SCENARIO(leaves_while_capturing),
     SCENARIO(endless), SCENARIO(newer_calls), SCENARIO(rare_calls), SCENARIO(addresses),
     SCENARIO(own_profiler), SCENARIO(unseen_profiler), SCENARIO(loads_tracer), SCENARIO(late),
     SCENARIO(profiled))
