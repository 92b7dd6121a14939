/* Getting HIP's last activity records before the process ends, with no wait for a device. */
#include "backends/hip/flights.h"
#include "capture/leaving.h"
#include "session/clock.h"
#include "session/sys.h"

#define hip ht_hip_real
#define all ht_hip_flights

#define FLUSH_TIMEOUT_NS HT_SECOND

static _Atomic uint32_t flushes_asked, flushes_done;

/* The others stay unreported, which the trace's reader warns of. */
static bool is_over_at_drain(struct ht_hip_flight *flight, uint64_t now)
{
    (void)now;
    return ht_hip_flight_is_overtaken(flight) ||
           (!flight->stream->running && !ht_hip_flight_lacks_records(flight));
}

static void note_flushed(uintptr_t handle, hipError_t status, void *pointer)
{
    struct ht_hip_stream *stream = pointer;

    (void)handle, (void)status;
    if (ht_lock(&all.lock)) {
        stream->newest_reported = HT_MAX(stream->newest_reported, stream->flushed_up_to);
        ht_unlock(&all.lock);
    }
    flushes_done++;
}

/* In any other mode, a query invalidates the captures of other streams (hip_stream.cpp). */
static bool is_idle(uintptr_t handle)
{
    hipStreamCaptureMode mode = hipStreamCaptureModeRelaxed;

    if (!hip.hipThreadExchangeStreamCaptureMode ||
        hip.hipThreadExchangeStreamCaptureMode(&mode) != hipSuccess)
        return false;

    bool idle = hip.hipStreamQuery(handle) == hipSuccess;
    hip.hipThreadExchangeStreamCaptureMode(&mode);
    return idle;
}

/*
 * Work that has finished is not reported until its batch is closed, which waiting on an event need
 * not do. A stream's callback closes it, and runs after its records (hip_stream.cpp). A per-thread
 * stream cannot be reached from here, but the runtime waits for it when its thread ends.
 */
static void flush(struct ht_hip_stream *stream, const struct ht_hip_stream *was)
{
    hipStreamCaptureStatus capture = hipStreamCaptureStatusNone;

    if (was->thread || (was->handle && ht_hip_stream_device(was->handle) != (int)was->device))
        return;

    int current = ht_hip_switch_device((int)was->device);
    if (hip.hipStreamIsCapturing(was->handle, &capture) == hipSuccess && !capture) {
        stream->running = !is_idle(was->handle);
        if (!stream->running &&
            hip.hipStreamAddCallback(was->handle, (uintptr_t)note_flushed, stream, 0) == hipSuccess)
            flushes_asked++;
    }
    ht_hip_switch_device(current);
}

/* A copy may have been moved to a stream of the device that has its memory (hip_memory.cpp). */
static bool records_may_be_on_their_way(void)
{
    const struct ht_hip_flight *flight;

    ht_lock(&all.lock);
    for (flight = all.first; flight; flight = flight->next) {
        if (flight->stream &&
            (flight->users || (!flight->stream->running && ht_hip_flight_lacks_records(flight))))
            break;
    }
    ht_unlock(&all.lock);
    return flight;
}

static bool flushes_are_on_their_way(void)
{
    return flushes_done < flushes_asked;
}

static void wait_while(bool (*condition)(void), uint64_t timeout_ns)
{
    for (uint64_t end = ht_monotonic_ns() + timeout_ns; condition() && ht_monotonic_ns() < end;)
        ht_sleep(HT_MILLISECOND / 10);
}

static void flush_streams(bool asked)
{
    (void)asked;
    if (!ht_lock(&all.lock))
        return;
    for (struct ht_hip_stream *stream = all.streams; stream; stream = stream->next) {
        struct ht_hip_stream was = *stream;

        if (!was.flights)
            continue;
        stream->flushed_up_to = (HT_HIP_OUR_ID | all.last_id) + 1;
        ht_unlock(&all.lock);

        int state = ht_hip_enter();
        flush(stream, &was);
        ht_hip_leave(state);
        ht_lock(&all.lock);
    }
    ht_unlock(&all.lock);
}

/*
 * Another thread may hold a stream's lock for good, as when its launch waits for room behind a
 * kernel that hangs. The drain before `_exit` and `exec` runs on a worker already.
 */
static bool flushed_in_time(void)
{
    static struct ht_worker flusher = {.job = flush_streams};
    enum ht_worker_answer answer = HT_WORKER_ABSENT;

    if (!ht_leaving_is_draining() && ht_worker_start(&flusher) == 0)
        answer = ht_worker_ask(&flusher);
    if (answer == HT_WORKER_ABSENT)
        flush_streams(true);
    return answer != HT_WORKER_LATE;
}

void ht_hip_flights_drain(void)
{
    /* A signal handler that has interrupted the lock's holder can do nothing here. */
    if (!all.first || !hip.hipStreamAddCallback || !ht_lock(&all.lock))
        return;
    ht_unlock(&all.lock);
    if (!flushed_in_time()) {
        ht_warn("HIP blocks when asked about a stream; the last device work is not timed");
        return;
    }
    wait_while(flushes_are_on_their_way, FLUSH_TIMEOUT_NS);
    wait_while(records_may_be_on_their_way, HT_HIP_STRAGGLER_NS);
    ht_hip_flights_sweep(is_over_at_drain, ht_monotonic_ns());
}
