/* Telling a device's duration from nonsense. */
#ifndef HT_CAPTURE_DURATION_H
#define HT_CAPTURE_DURATION_H

#include "capture/device.h"

/* Work cannot have taken longer than the time since its launch, but for the clocks' drift. */
static inline bool ht_duration_is_possible(const struct ht_launch *launch, uint64_t duration_ns)
{
    uint64_t elapsed = ht_trace_ns(ht_now()) - ht_trace_ns(launch->entry_ticks);

    return duration_ns <= elapsed + elapsed / 16 + HT_MILLISECOND;
}

#endif
