/* HIP's side of event pairs. The quirks are those of hipamd/src/hip_event.cpp in ROCm's clr. */
#include "backends/hip/runtime.h"

#define hip ht_hip_real

/* The last refusal to create or record an event. */
static _Atomic int refusal;

static bool locate(struct ht_gpu_place *place)
{
    hipStreamCaptureStatus status = hipStreamCaptureStatusNone;
    int device = ht_hip_stream_device(place->stream);

    /* The default stream never captures, and asking about it during a capture is an error. */
    if (device < 0 ||
        (place->stream && hip.hipStreamIsCapturing(place->stream, &status) != hipSuccess))
        return false;
    place->device = (uint32_t)device;
    place->context = place->device + 1;
    return status == hipStreamCaptureStatusNone;
}

/* Another refusal would take the place of the program's own error, which cannot be put back. */
static bool may_be_refused(void)
{
    return refusal && ht_hip_error_is_unfetched();
}

static int noted(hipError_t status)
{
    if (status != hipSuccess)
        refusal = (int)status;
    return (int)status;
}

/* An event belongs to the current device. By default, each record of it flushes the caches. */
static int create(uintptr_t *event, const struct ht_gpu_place *place)
{
    if (may_be_refused())
        return refusal;

    unsigned flags =
        ht_hip_runtime.version >= HT_HIP_VERSION(5, 6) ? hipEventDisableSystemFence : 0;
    int current = ht_hip_switch_device((int)place->device);
    hipError_t status = hip.hipEventCreateWithFlags(event, flags);
    ht_hip_switch_device(current);
    return noted(status);
}

static int record(uintptr_t event, uintptr_t stream)
{
    return may_be_refused() ? refusal : noted(hip.hipEventRecord(event, stream));
}

static int elapsed(float *ms, uintptr_t from, uintptr_t to)
{
    return (int)(hip.hipEventElapsedTime ? hip.hipEventElapsedTime(ms, from, to)
                                         : hipErrorDeinitialized);
}

/*
 * hipEventQuery looks at the stream that the event was last recorded on, even one that is freed,
 * and ends any capture there. The time from an event to itself says as much, and does neither.
 */
static int query(uintptr_t event)
{
    return elapsed(&(float){0}, event, event);
}

static const char *status_name(int status)
{
    return hip.hipGetErrorName ? hip.hipGetErrorName((hipError_t)status) : NULL;
}

static void poll_events(bool asked)
{
    (void)asked;
    ht_gpu_poll(&ht_hip_events);
}

struct ht_gpu_driver ht_hip_events = {
    .api = "hip",
    .title = "HIP",
    .enter = ht_hip_enter,
    .leave = ht_hip_leave,
    .locate = locate,
    .create = create,
    .record = record,
    .query = query,
    .elapsed = elapsed,
    .status_name = status_name,
    .report = ht_hip_report,
    .poller.job = poll_events,
};
