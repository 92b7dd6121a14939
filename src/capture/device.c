/* Aligning a device's clock with the host's, from nothing but the launches themselves. */
#include "capture/device.h"

#include "capture/leaving.h"
#include "capture/range.h"
#include "capture/tap.h"
#include "generated/core.h"

struct ht_launch ht_device_launched(const struct ht_call *call)
{
    static _Atomic bool registered;

    if (!registered && !atomic_exchange(&registered, true))
        ht_process_drain_at_exit();
    ht_leaving_prepare(); /* again in a forked child, which has no worker */
    atomic_fetch_add_explicit(&ht_process.session.page->device_pending, 1, memory_order_relaxed);
    ht_taps_launched(call->correlation);
    return (struct ht_launch){call->correlation, call->entry_ticks, ht_now(), ht_range_current()};
}

void ht_device_retire(const struct ht_launch *launch)
{
    ht_core_emit_retire(launch->correlation);
}

void ht_device_settled(const struct ht_launch *launch)
{
    ht_device_retire(launch);
    ht_device_seen();
}

void ht_device_seen(void)
{
    atomic_fetch_sub_explicit(&ht_process.session.page->device_pending, 1, memory_order_relaxed);
}

void ht_device_lost(void)
{
    ht_session_lose(ht_process.session.page, 1, -ENODATA);
}

static bool is_before(uint64_t a, uint64_t b)
{
    return (int64_t)(a - b) < 0;
}

/*
 * Work is queued during its launch, and has ended by now. That bounds the offset on both sides.
 * The offset moves only when a bound pushes it, so it settles at the tightest one and follows
 * drift or a wrap, while neighbouring operations keep their true distance.
 */
bool ht_device_to_host(struct ht_device_clock *clock, const struct ht_launch *launch,
                       struct ht_device_times *times)
{
    if (!times->end || times->end < times->begin || !times->begin) {
        ht_device_lost();
        return false;
    }

    bool knows_queued = times->queued && times->queued <= times->begin;
    uint64_t least =
        ht_trace_ns(launch->entry_ticks) - (knows_queued ? times->queued : times->begin);
    uint64_t most = ht_trace_ns(ht_now()) - times->end;
    uint64_t offset = atomic_load_explicit(&clock->offset, memory_order_relaxed);

    if (knows_queued && is_before(ht_trace_ns(launch->return_ticks) - times->queued, most))
        most = ht_trace_ns(launch->return_ticks) - times->queued;
    if (offset && is_before(most, offset))
        offset = most;
    if (!offset || is_before(offset, least))
        offset = least;
    atomic_store_explicit(&clock->offset, offset, memory_order_relaxed);
    times->begin += offset;
    times->end += offset;
    return true;
}
