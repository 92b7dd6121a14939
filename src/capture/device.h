/* What every back end does with device work: count it while in flight, and put it on our clock. */
#ifndef HT_CAPTURE_DEVICE_H
#define HT_CAPTURE_DEVICE_H

#include "capture/call.h"

/* The call that caused some work, with its entry and its return on the trace's clock. */
struct ht_launch {
    uint64_t correlation;
    uint64_t entry_ticks, return_ticks;
    const char *range; /* the innermost marker range at the launch, or NULL; it lasts */
};

/* Nanoseconds. `queued` is when the device's clock saw the launch, or 0 if it does not say. */
struct ht_device_times {
    uint64_t queued, begin, end;
};

/* What to add to one device's time to get the trace's. Zero is a clock not yet seen. */
struct ht_device_clock {
    _Atomic uint64_t offset;
};

/*
 * Each launch is followed by one ht_device_settled, once all its work is reported, which retires
 * its correlation id. Work that was never reported, as its process ended first, gives a warning.
 */
struct ht_launch ht_device_launched(const struct ht_call *call);
void ht_device_settled(const struct ht_launch *launch);

/* Its two halves, for a launch whose first work is reported before its last is known to be. */
void ht_device_seen(void);
void ht_device_retire(const struct ht_launch *launch);

/* Counts a device event that could not be made. */
void ht_device_lost(void);

/*
 * Moves `begin` and `end` to the trace's clock, keeping their distance, and never before the
 * launch. Returns false, and counts the loss, if the device's times make no sense.
 */
bool ht_device_to_host(struct ht_device_clock *clock, const struct ht_launch *launch,
                       struct ht_device_times *times);

#endif
