/* Devices: their numbers, and their counters as times on the trace's clock. */
#include "backends/ze/state.h"

#define MAX_HANDLES 64

/* Reading a device's counter is a system call, and 50 ms of drift is a few microseconds. */
#define ANCHOR_LIFE (50 * HT_MILLISECOND)

static bool contains(ze_device_handle_t root, ze_device_handle_t device)
{
    ze_device_handle_t parts[MAX_HANDLES];
    uint32_t count = MAX_HANDLES;

    if (root == device)
        return true;
    if (ht_ze_real.zeDeviceGetSubDevices(root, &count, parts))
        return false;
    for (uint32_t i = 0; i < HT_MIN(count, MAX_HANDLES); i++) {
        if (contains(parts[i], device))
            return true;
    }
    return false;
}

/* Devices count through all drivers. One that no driver lists comes after them. */
static uint32_t number_of(ze_device_handle_t device)
{
    ze_driver_handle_t drivers[MAX_HANDLES];
    uint32_t driver_count = MAX_HANDLES, number = 0;

    if (ht_ze_real.zeDriverGet(&driver_count, drivers))
        driver_count = 0;
    for (uint32_t d = 0; d < HT_MIN(driver_count, MAX_HANDLES); d++) {
        ze_device_handle_t roots[MAX_HANDLES];
        uint32_t count = MAX_HANDLES;

        if (ht_ze_real.zeDeviceGet(drivers[d], &count, roots))
            continue;
        for (uint32_t i = 0; i < HT_MIN(count, MAX_HANDLES); i++, number++) {
            if (contains(roots[i], device))
                return number;
        }
    }
    return number + (uint32_t)ht_ze.devices.count;
}

struct ht_ze_device *ht_ze_device(ze_device_handle_t handle)
{
    struct ht_ze_device *device = (struct ht_ze_device *)ht_table_get(&ht_ze.devices, handle);

    if (device)
        return device;

    /* With this type, timerResolution is in ticks a second, not in whole nanoseconds a tick. */
    struct ze_device_properties_t facts = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2};
    if (ht_ze_real.zeDeviceGetProperties(handle, &facts) || !facts.timerResolution ||
        !facts.kernelTimestampValidBits) {
        HT_ZE_WARN("a device does not describe its clock; its work is not timed");
        return NULL;
    }
    device = ht_keep(sizeof *device);
    if (!device)
        return NULL;
    device->handle = handle;
    device->number = number_of(handle);
    device->ticks_per_second = facts.timerResolution;
    device->mask = UINT64_MAX >> (64 - HT_MIN(facts.kernelTimestampValidBits, 64));
    ht_table_put(&ht_ze.devices, handle, (uintptr_t)device);
    facts.name[sizeof facts.name - 1] = '\0';
    ht_ze_emit_device_name(device->number, handle, facts.name);
    return device;
}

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

/* The anchor precedes the work, so each distance is positive, whether or not the counter wrapped.
 */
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
    return ht_device_to_host(anchor.ns ? &anchored : &device->clock, launch, times);
}
