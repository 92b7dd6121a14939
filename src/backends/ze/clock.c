/* A device's counter as times on the trace's clock. */
#include "backends/ze/state.h"
#include "capture/duration.h"

/* Reading a device's counter is a system call, and 50 ms of drift is a few microseconds. */
#define ANCHOR_LIFE (50 * HT_MILLISECOND)

/* The driver's host time is of another clock than the trace's, so ours is read beside it. */
void ht_ze_anchor_refresh(struct ht_ze_device *device)
{
    uint64_t before = ht_trace_ns(ht_now());
    uint64_t host, ticks;

    if (before - device->anchor.ns < ANCHOR_LIFE)
        return;
    if (ht_ze_real.zeDeviceGetGlobalTimestamps(device->handle, &host, &ticks))
        device->anchor = (struct ht_ze_anchor){0};
    else
        device->anchor =
            (struct ht_ze_anchor){ticks, before + (ht_trace_ns(ht_now()) - before) / 2};
}

static uint64_t nanoseconds(const struct ht_ze_device *device, uint64_t ticks)
{
    return (uint64_t)((unsigned __int128)(ticks & device->mask) * HT_SECOND /
                      device->ticks_per_second);
}

/*
 * Whether the work may have ended a whole turn of the counter after `end_ns`. Its two stamps cannot
 * then tell how long it waited, or how long it ran. The margin allows for the counter's drift.
 */
static bool may_hide_a_turn(const struct ht_ze_device *device, uint64_t end_ns)
{
    unsigned __int128 turn_ns =
        (unsigned __int128)device->mask * HT_SECOND / device->ticks_per_second;
    uint64_t now = ht_trace_ns(ht_now());

    return now > end_ns && now - end_ns > turn_ns - turn_ns / 128;
}

/* The anchor precedes the work, so each distance is positive, even if the counter wrapped. */
bool ht_ze_to_host(struct ht_ze_device *device, struct ht_ze_anchor anchor,
                   const struct ht_launch *launch, struct ht_ze_stamp stamp,
                   struct ht_device_times *times)
{
    struct ht_device_clock anchored = {anchor.ns};

    *times = (struct ht_device_times){0};
    if (stamp.start || stamp.end) {
        /* Zero would mean that the device gave no time. */
        times->begin = HT_MAX(nanoseconds(device, stamp.start - anchor.ticks), 1);
        times->end = times->begin + nanoseconds(device, stamp.end - stamp.start);
    }
    if (times->end && may_hide_a_turn(device, anchor.ns ? anchor.ns + times->end
                                                        : ht_trace_ns(launch->entry_ticks) +
                                                              times->end - times->begin)) {
        HT_ZE_WARN("some work was in flight for longer than the device's counter can measure, "
                   "and is not timed");
        *times = (struct ht_device_times){0};
    }
    if (!ht_duration_is_possible(launch, times->end - times->begin)) {
        HT_ZE_WARN("the driver gave impossible times (ticks %llu to %llu); such work is not timed",
                   (unsigned long long)stamp.start, (unsigned long long)stamp.end);
        *times = (struct ht_device_times){0};
    }
    return ht_device_to_host(anchor.ns ? &anchored : &device->clock, launch, times);
}
