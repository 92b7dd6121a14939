/* HIP's side of event pairs. */
#include "backends/hip/hip.h"
#include "backends/hsa/hsa.h"
#include "capture/modules.h"
#include "capture/table.h"

#define hip ht_hip_real

/* In the state, above the thread's capture mode. */
#define HAD_ERROR 0x100

static struct ht_table names;

static bool usable(void)
{
    return hip.hipEventQuery && hip.hipPeekAtLastError && hip.hipStreamIsCapturing;
}

static int enter(void)
{
    hipStreamCaptureMode mode = hipStreamCaptureModeRelaxed;
    bool had_error = !usable() || hip.hipPeekAtLastError() != hipSuccess;

    if (hip.hipThreadExchangeStreamCaptureMode)
        hip.hipThreadExchangeStreamCaptureMode(&mode);
    return (int)mode | (had_error ? HAD_ERROR : 0);
}

/* Even "not ready" becomes the thread's last error, which the program may be about to check. */
static void leave(int state)
{
    if (hip.hipThreadExchangeStreamCaptureMode)
        hip.hipThreadExchangeStreamCaptureMode(
            &(hipStreamCaptureMode){(hipStreamCaptureMode)(state & ~HAD_ERROR)});
    if (!(state & HAD_ERROR))
        hip.hipGetLastError();
}

static bool locate(struct ht_gpu_place *place)
{
    hipStreamCaptureStatus status = hipStreamCaptureStatusNone;
    int device = 0;

    if (!usable() || hip.hipGetDevice(&device) != hipSuccess ||
        hip.hipStreamIsCapturing(place->stream, &status) != hipSuccess)
        return false;
    place->device = (uint32_t)device;
    place->context = place->device + 1;
    return status == hipStreamCaptureStatusNone;
}

static int create(uintptr_t *event, const struct ht_gpu_place *place)
{
    (void)place;
    return (int)hip.hipEventCreate(event);
}

static int record(uintptr_t event, uintptr_t stream)
{
    return (int)hip.hipEventRecord(event, stream);
}

static int elapsed(float *ms, uintptr_t from, uintptr_t to)
{
    return (int)(usable() ? hip.hipEventElapsedTime(ms, from, to) : hipErrorDeinitialized);
}

/*
 * hipEventQuery looks at the stream that the event was last recorded on, even one that is freed,
 * and ends any capture there. The time from an event to itself says as much (hip_event.cpp).
 */
static int query(uintptr_t event)
{
    return elapsed(&(float){0}, event, event);
}

static void report(const struct ht_gpu_work *work, const struct ht_gpu_place *place,
                   const struct ht_launch *launch, const struct ht_device_times *times)
{
    HT_GPU_EMIT(hip, work, place, launch, times);
}

static struct ht_gpu_driver driver = {
    .api = "hip",
    .title = "HIP",
    .enter = enter,
    .leave = leave,
    .locate = locate,
    .create = create,
    .record = record,
    .query = query,
    .elapsed = elapsed,
    .report = report,
};

void ht_hip_name_function(uintptr_t function, const char *name)
{
    ht_table_put(&names, function, (uintptr_t)name);
}

void ht_hip_begin(struct ht_gpu_pair *pair, const struct ht_call *call, uintptr_t stream)
{
    /* HSA sees the same work, and more exactly. */
    *pair = (struct ht_gpu_pair){0};
    if (!ht_hsa_times_device())
        ht_gpu_begin(pair, &driver, call, stream);
}

void ht_hip_kernel(const struct ht_gpu_pair *pair, bool ok, uintptr_t function,
                   const uint32_t sizes[6], uint64_t shared_bytes)
{
    const char *name = ok && pair->timing ? (const char *)ht_table_get(&names, function) : NULL;

    /* Copied, since the library that holds the name may be unloaded before the report. */
    name = name ? ht_keep_string(name) : NULL;

    struct ht_gpu_work work = ht_gpu_kernel(name ? name : "unnamed kernel", sizes, shared_bytes);
    ht_gpu_end(pair, ok ? &work : NULL);
}

void ht_hip_collect(bool thoroughly)
{
    ht_gpu_collect(&driver, thoroughly);
}

void ht_hip_device_reset(void)
{
    int device = 0;

    if (driver.contexts && hip.hipGetDevice(&device) == hipSuccess)
        ht_gpu_forget(&driver, 0, (uint32_t)device);
}

const char *ht_hip_copy_name(hipMemcpyKind kind)
{
    static const char *const by_kind[] = {
        [hipMemcpyHostToHost] = HT_COPY_HOST,
        [hipMemcpyHostToDevice] = HT_COPY_IN,
        [hipMemcpyDeviceToHost] = HT_COPY_OUT,
        [hipMemcpyDeviceToDevice] = HT_COPY_WITHIN,
    };

    return kind < HT_COUNT(by_kind) ? by_kind[kind] : "copy";
}

struct exported {
    const char *name;
    void *address;
};

static void find_export(void *pointer)
{
    struct exported *exported = pointer;
    const struct link_map *module = ht_module_at((uintptr_t)exported->address, NULL);

    exported->address = module ? ht_elf_symbol(module, exported->name) : NULL;
}

/* For some names it gives a later form of the function, whose parameters differ. */
void ht_hip_wrap_address(const char *name, void **address)
{
    struct exported exported = {name, *address};

    ht_with_modules(find_export, &exported);
    if (exported.address == *address)
        *address = ht_route_wrap(name, *address);
}

static void drain(void)
{
    if (ht_process_is_exiting())
        ht_hip_collect(true);
}

static void forked(void)
{
    names.lock = (struct ht_lock){0};
    driver.contexts = NULL;
}

const struct ht_backend ht_hip_backend = {.drain = drain, .forked = forked};
