/* CUDA's side of event pairs, and the choice between them and CUPTI. */
#include "backends/cuda/cuda.h"
#include "capture/table.h"

#define cu ht_cuda_real
#define LEGACY_STREAM 1

static struct ht_table names, event_contexts;

int ht_cuda_relax_capture_mode(void)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;

    if (cu.cuThreadExchangeStreamCaptureMode)
        cu.cuThreadExchangeStreamCaptureMode(&mode);
    return (int)mode;
}

void ht_cuda_restore_capture_mode(int mode)
{
    if (cu.cuThreadExchangeStreamCaptureMode)
        cu.cuThreadExchangeStreamCaptureMode(&(CUstreamCaptureMode){(CUstreamCaptureMode)mode});
}

/* The helpers are gone once the driver has been unloaded. */
#define CALL(function, ...) (cu.function ? (int)cu.function(__VA_ARGS__) : CUDA_ERROR_DEINITIALIZED)

/* Makes a call with a context current, and leaves the thread's stack of contexts as it was. */
#define IN_CONTEXT(context, call)                                                                  \
    ({                                                                                             \
        CUcontext was = 0;                                                                         \
        bool other = CALL(cuCtxGetCurrent, &was) == CUDA_SUCCESS && was != (context);              \
        int outcome = other ? CALL(cuCtxPushCurrent_v2, context) : CUDA_SUCCESS;                   \
                                                                                                   \
        if (outcome == CUDA_SUCCESS) {                                                             \
            outcome = (call);                                                                      \
            if (other)                                                                             \
                cu.cuCtxPopCurrent_v2(&was);                                                       \
        }                                                                                          \
        outcome;                                                                                   \
    })

/*
 * A launch may be refused before the driver looks at its stream, as before cuInit, but
 * cuStreamIsCapturing follows any handle other than those of the default streams.
 */
static bool runs_now(uintptr_t stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;

    if (stream > HT_PER_THREAD(0) && !ht_was_readable((const void *)stream, sizeof(uintptr_t)))
        return false;
    return cu.cuStreamIsCapturing && cu.cuStreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
           status == CU_STREAM_CAPTURE_STATUS_NONE;
}

/* A stream may be of another context than the current one, and takes only its own one's events. */
static bool locate(struct ht_gpu_place *place)
{
    CUdevice device = 0;

    if (!runs_now(place->stream))
        return false;
    if (CALL(cuStreamGetCtx, place->stream, &place->context) != CUDA_SUCCESS &&
        CALL(cuCtxGetCurrent, &place->context) != CUDA_SUCCESS)
        return false;
    if (place->context)
        IN_CONTEXT(place->context, CALL(cuCtxGetDevice, &device));
    place->device = (uint32_t)device;
    return place->context;
}

static int create(uintptr_t *event, const struct ht_gpu_place *place)
{
    int result = IN_CONTEXT(place->context, CALL(cuEventCreate, event, CU_EVENT_DEFAULT));

    if (result == CUDA_SUCCESS)
        ht_table_put(&event_contexts, *event, place->context);
    return result;
}

static int record(uintptr_t event, uintptr_t stream)
{
    return CALL(cuEventRecord, event, stream);
}

/* Makes a call about an event on a worker of ours, which has no context. */
#define ABOUT_EVENT(event, call)                                                                   \
    ({                                                                                             \
        int result = (call);                                                                       \
        CUcontext own =                                                                            \
            result == CUDA_ERROR_INVALID_CONTEXT ? ht_table_get(&event_contexts, event) : 0;       \
                                                                                                   \
        own ? IN_CONTEXT(own, call) : result;                                                      \
    })

static int query(uintptr_t event)
{
    return ABOUT_EVENT(event, CALL(cuEventQuery, event));
}

static int elapsed(float *ms, uintptr_t from, uintptr_t to)
{
    return ABOUT_EVENT(to, CALL(cuEventElapsedTime, ms, from, to));
}

static const char *status_name(int status)
{
    const char *name = NULL;

    return CALL(cuGetErrorName, (CUresult)status, &name) == CUDA_SUCCESS ? name : NULL;
}

void ht_cuda_report(const struct ht_gpu_work *work, const struct ht_gpu_place *place,
                    const struct ht_launch *launch, const struct ht_device_times *times)
{
    ht_cuda_describe(place->device);
    for (size_t i = 0; i < 2 && work->peers[0] != work->peers[1]; i++)
        ht_cuda_describe(work->peers[i]);
    HT_GPU_EMIT(cuda, work, place, launch, times);
}

static struct ht_gpu_driver driver;

static void poll_events(bool asked)
{
    (void)asked;
    ht_gpu_poll(&driver);
}

static struct ht_gpu_driver driver = {
    .api = "cuda",
    .title = "CUDA",
    .enter = ht_cuda_relax_capture_mode,
    .leave = ht_cuda_restore_capture_mode,
    .locate = locate,
    .create = create,
    .record = record,
    .query = query,
    .elapsed = elapsed,
    .status_name = status_name,
    .report = ht_cuda_report,
    .poller.job = poll_events,
};

void ht_cuda_name_function(CUfunction function, const char *name)
{
    ht_table_put(&names, function, (uintptr_t)ht_keep_string(name));
}

void ht_cuda_alias_function(CUfunction function, CUkernel kernel)
{
    ht_table_put(&names, function, ht_table_get(&names, kernel));
}

/* A launch takes either kind of handle. */
static const char *name_of(CUfunction function)
{
    const char *name = (const char *)ht_table_get(&names, function);

    if (name)
        return name;
    if ((cu.cuFuncGetName && cu.cuFuncGetName(&name, function) == CUDA_SUCCESS) ||
        (cu.cuKernelGetName && cu.cuKernelGetName(&name, function) == CUDA_SUCCESS))
        name = name ? ht_keep_string(name) : NULL;
    return name ? name : "unnamed kernel";
}

void ht_cuda_begin(struct ht_gpu_pair *pair, const struct ht_call *call, uintptr_t stream)
{
    bool paired = !ht_cupti_times_device();

    /* The legacy default stream has two handles. */
    stream = stream == LEGACY_STREAM ? 0 : stream;
    *pair = (struct ht_gpu_pair){0};
    if (paired)
        ht_gpu_begin(pair, &driver, call, stream);
    if (paired || runs_now(stream))
        ht_cupti_launching(call, stream, paired);
}

void ht_cuda_kernel(const struct ht_gpu_pair *pair, bool ok, CUfunction function,
                    const uint32_t sizes[6], uint64_t shared_bytes)
{
    struct ht_gpu_work work =
        ht_gpu_kernel(ok && pair->timing ? name_of(function) : NULL, sizes, shared_bytes);

    ht_cupti_launched(ok, HT_CUPTI_KERNEL, 0);
    ht_gpu_end(pair, ok ? &work : NULL);
}

void ht_cuda_graph(const struct ht_gpu_pair *pair, bool ok)
{
    ht_cupti_launched(ok, HT_CUPTI_GRAPH, 0);
    ht_gpu_end(pair, ok ? &HT_GPU_GRAPH : NULL);
}

void ht_cuda_transfer(const struct ht_gpu_pair *pair, bool ok, const char *name, uint64_t bytes)
{
    ht_cupti_launched(ok, HT_CUPTI_TRANSFER, bytes);
    ht_gpu_transfer(pair, ok, name, bytes);
}

void ht_cuda_collect(bool thoroughly)
{
    ht_gpu_collect(&driver, thoroughly);
}

void ht_cuda_context_gone(CUcontext context)
{
    if (context)
        ht_gpu_forget(&driver, context, 0);
}

void ht_cuda_primary_released(CUdevice device, bool reset)
{
    unsigned flags;
    int active = 0;

    if (!reset && cu.cuDevicePrimaryCtxGetState)
        cu.cuDevicePrimaryCtxGetState(device, &flags, &active);
    if (!active)
        ht_gpu_forget(&driver, 0, (uint32_t)device);
}

static void drain(void)
{
    if (ht_process_is_exiting())
        ht_cupti_drain();
    ht_cuda_collect(true);
}

/* CUDA cannot be used in a forked child, so there is nothing more to time. */
static void forked(void)
{
    names = event_contexts = (struct ht_table){0};
    driver.contexts = NULL;
    ht_cuda_devices_forked();
    ht_cupti_forked();
}

const struct ht_backend ht_cuda_backend = {.drain = drain, .forked = forked};
