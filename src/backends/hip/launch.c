/* The hooks around HIP's launches, and the choice of where their device times come from. */
#include "backends/hip/activity.h"
#include "backends/hsa/hsa.h"
#include "capture/table.h"
#include "generated/core.h"

#include <pthread.h>
#include <stdlib.h>

#define hip ht_hip_real

static const char switched_off[] = "HETRACE_HIP_ACTIVITY is off";
static bool wants_records;
static struct ht_table graph_numbers;

/* HSA's timing is switched on as the runtime starts. It sees the same work, and more. */
static void start(void)
{
    const char *choice = getenv("HETRACE_HIP_ACTIVITY");

    wants_records = !choice || strcmp(choice, "off") != 0;
    if (wants_records)
        ht_hip_tracer_take_slot();

    int state = ht_hip_enter();
    ht_hip_survey();
    if (wants_records && !ht_hsa_times_device())
        ht_hip_tracer_start();
    else
        ht_hip_tracer_leave_slot();
    ht_hip_leave(state);
}

/* Marks each change in the trace, before the first launch that it applies to. */
static bool choose_records(void)
{
    static const char unmarked[] = "";
    static const char *_Atomic marked = unmarked;
    const char *obstacle = wants_records ? ht_hip_tracer_obstacle() : switched_off;

    if (marked != obstacle && atomic_exchange(&marked, obstacle) != obstacle) {
        ht_core_emit_device_timing("hip", obstacle ? "event pairs" : "activity records",
                                   obstacle ? obstacle : "");
        if (obstacle && obstacle != switched_off && ht_hip_runtime.device_count)
            ht_warn("HIP's work is timed with event pairs, so a graph is one row: %s", obstacle);
    }
    return !obstacle;
}

void ht_hip_begin(struct ht_hip_launch *launch, const struct ht_call *call, uintptr_t stream)
{
    static pthread_once_t started = PTHREAD_ONCE_INIT;

    *launch = (struct ht_hip_launch){0};
    if (!ht_process.config.device || !ht_call_selected(call))
        return;
    pthread_once(&started, start);
    if (ht_hsa_times_device())
        return;

    bool by_records = choose_records();
    if (!ht_hip_runtime.device_count)
        return;

    /* HIP 6.3's hipEventRecord takes this handle for an address (hip_event.cpp). */
    stream = stream == HT_HIP_LEGACY ? 0 : stream;
    if (by_records)
        launch->flight = ht_hip_flight_begin(call, stream);
    if (!launch->flight)
        ht_gpu_begin(&launch->pair, &ht_hip_events, call, stream);
}

/* `work` is NULL if the launch failed. */
static void end(const struct ht_hip_launch *launch, const struct ht_gpu_work *work,
                uint32_t kernels)
{
    if (launch->flight) {
        ht_hip_flight_launched(launch->flight, work, kernels);
        return;
    }
    ht_gpu_end(&launch->pair, work);

    /* A pair is on one stream, so it times only the first of several devices. */
    for (; work && launch->pair.call && kernels != HT_HIP_ANY_NUMBER && kernels > 1; kernels--)
        ht_device_lost();
}

/* The name is copied, since the library that holds it may be unloaded before the report. */
static void end_kernel(const struct ht_hip_launch *launch, bool ok, const char *name,
                       const uint32_t sizes[6], uint64_t shared_bytes, uint32_t devices)
{
    const char *kept = name ? ht_keep_string(name) : NULL;
    struct ht_gpu_work work = ht_gpu_kernel(kept ? kept : HT_HIP_UNNAMED, sizes, shared_bytes);

    end(launch, ok ? &work : NULL, devices);
}

/* A record has its kernel's name. For a pair HIP is asked, once it has accepted the kernel. */
void ht_hip_kernel(const struct ht_hip_launch *launch, bool ok, const void *host_function,
                   const uint32_t sizes[6], uint64_t shared_bytes, uint32_t devices)
{
    bool asks = ok && launch->pair.timing && hip.hipKernelNameRefByPtr;

    end_kernel(launch, ok, asks ? hip.hipKernelNameRefByPtr(host_function, 0) : NULL, sizes,
               shared_bytes, devices);
}

void ht_hip_module_kernel(const struct ht_hip_launch *launch, bool ok, hipFunction_t function,
                          const uint32_t sizes[6], uint64_t shared_bytes, uint32_t devices)
{
    bool asks = ok && launch->pair.timing && hip.hipKernelNameRef;

    end_kernel(launch, ok, asks ? hip.hipKernelNameRef(function) : NULL, sizes, shared_bytes,
               devices);
}

/* HIP gives graphs no ids, so they are numbered as they are first launched. */
static uint32_t number_of(hipGraphExec_t graph)
{
    static _Atomic uint32_t last;
    uint32_t number = (uint32_t)ht_table_get(&graph_numbers, graph);

    if (!number)
        ht_table_put(&graph_numbers, graph, number = ++last);
    return number;
}

void ht_hip_graph(const struct ht_hip_launch *launch, bool ok, hipGraphExec_t graph)
{
    struct ht_gpu_work work = HT_GPU_GRAPH;

    /* A number on an event says that it is only a part of its launch, which a pair's is not. */
    if (ok && graph && launch->flight)
        work.graph = number_of(graph);
    end(launch, ok ? &work : NULL, HT_HIP_ANY_NUMBER);
}

void ht_hip_graph_destroyed(hipGraphExec_t graph)
{
    if (graph)
        ht_table_put(&graph_numbers, graph, 0);
}

void ht_hip_transfer(const struct ht_hip_launch *launch, bool ok, const char *name, uint64_t bytes)
{
    end(launch, ok ? &(struct ht_gpu_work){.name = name, .bytes = bytes} : NULL, 0);
}

void ht_hip_peer_copy(const struct ht_hip_launch *launch, bool ok, uint64_t bytes, int from, int to)
{
    struct ht_gpu_work work = {
        .name = HT_COPY_WITHIN, .bytes = bytes, .peers = {(uint32_t)from, (uint32_t)to}};

    end(launch, ok ? &work : NULL, 0);
}

void ht_hip_collect(bool thoroughly)
{
    ht_gpu_collect(&ht_hip_events, thoroughly);
}

void ht_hip_device_reset(void)
{
    int device = ht_hip_events.contexts ? ht_hip_stream_device(0) : -1;

    if (device >= 0)
        ht_gpu_forget(&ht_hip_events, 0, (uint32_t)device);
}

struct ht_hip_configuration *ht_hip_configured(void)
{
    static __thread struct ht_hip_configuration last __attribute__((tls_model("initial-exec")));

    return &last;
}

const char *ht_hip_copy_name(hipMemcpyKind kind)
{
    static const char *const by_kind[] = {
        [hipMemcpyHostToHost] = HT_COPY_HOST,
        [hipMemcpyHostToDevice] = HT_COPY_IN,
        [hipMemcpyDeviceToHost] = HT_COPY_OUT,
        [hipMemcpyDeviceToDevice] = HT_COPY_WITHIN,
    };

    return kind < HT_COUNT(by_kind)              ? by_kind[kind]
           : kind == hipMemcpyDeviceToDeviceNoCU ? HT_COPY_WITHIN
                                                 : HT_HIP_COPY_NAME;
}

uint64_t ht_hip_batch_bytes(const struct hipMemcpy3DBatchOp *copies, size_t count)
{
    uint64_t bytes = 0;

    count = ht_readable(copies, count * sizeof *copies) / sizeof *copies;
    for (size_t i = 0; i < count; i++)
        bytes += copies[i].extent_width * copies[i].extent_height * copies[i].extent_depth;
    return bytes;
}

static void drain(void)
{
    if (!ht_process_is_exiting())
        return;
    ht_hip_collect(true);
    ht_hip_flights_drain();
}

static void forked(void)
{
    ht_hip_events.contexts = NULL;
    graph_numbers = (struct ht_table){0};
    ht_hip_flights_forked();
    ht_hip_runtime_forked();
}

const struct ht_backend ht_hip_backend = {.drain = drain, .forked = forked};
