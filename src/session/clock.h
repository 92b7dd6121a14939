/* The clock that stamps events: the cycle counter where the kernel trusts it, else its own. */
#ifndef HT_SESSION_CLOCK_H
#define HT_SESSION_CLOCK_H

#include "schema/packet.h"
#include "session/machine.h"

#include <time.h>

/* Zero if the clock cannot be read. */
uint64_t ht_clock_read_ns(clockid_t clock);
uint64_t ht_monotonic_ns(void);

static inline uint64_t ht_clock_ticks(bool counter)
{
    return HT_LIKELY(counter) ? ht_counter() : ht_monotonic_ns();
}

bool ht_clock_counter_usable(void);
struct ht_clock_sample ht_clock_sample(bool counter);

/* Measures ticks a second, in half a millisecond. Readers refine it from later samples. */
uint64_t ht_clock_calibrate(bool counter, struct ht_clock_sample *origin);

#endif
