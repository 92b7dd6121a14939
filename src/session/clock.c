/* Choosing, sampling and calibrating the clock. */
#include "session/clock.h"

#include "session/sys.h"

#include <stdlib.h>
#include <string.h>

uint64_t ht_clock_read_ns(clockid_t clock)
{
    struct timespec time = {0};

    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * HT_SECOND + (uint64_t)time.tv_nsec;
}

uint64_t ht_monotonic_ns(void)
{
    return ht_clock_read_ns(CLOCK_MONOTONIC);
}

bool ht_clock_counter_usable(void)
{
    const char *wanted = getenv("HETRACE_CLOCK");
    char source[64];

    if (wanted && strcmp(wanted, "monotonic") == 0)
        return false;
    ht_read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource", source,
                 sizeof source);
    return strcmp(source, HT_COUNTER_CLOCKSOURCE "\n") == 0;
}

struct ht_clock_sample ht_clock_sample(bool counter)
{
    struct ht_clock_sample best = {0};
    uint64_t narrowest = UINT64_MAX;

    /* The narrowest of a few tries is the one that nothing interrupted. */
    for (int i = 0; i < 3; i++) {
        uint64_t before = ht_clock_ticks(counter);
        uint64_t monotonic = ht_monotonic_ns();
        uint64_t realtime = ht_clock_read_ns(CLOCK_REALTIME);
        uint64_t width = ht_clock_ticks(counter) - before;

        if (width < narrowest) {
            narrowest = width;
            best = (struct ht_clock_sample){counter ? before + width / 4 : monotonic, monotonic,
                                            realtime};
        }
    }
    return best;
}

uint64_t ht_clock_calibrate(bool counter, struct ht_clock_sample *origin)
{
    struct ht_clock_sample later;

    *origin = ht_clock_sample(counter);
    if (!counter)
        return HT_SECOND;
    do
        later = ht_clock_sample(counter);
    while (later.monotonic_ns - origin->monotonic_ns < HT_MILLISECOND / 2);
    return (uint64_t)((unsigned __int128)(later.ticks - origin->ticks) * HT_SECOND /
                      (later.monotonic_ns - origin->monotonic_ns));
}
