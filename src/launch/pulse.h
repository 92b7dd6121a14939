/*
 * Telling a dead host from a busy one. While a host has launchers, one of them keeps changing
 * TRACE/HOST/.alive. Only the change counts, since hosts' clocks need not agree.
 */
#ifndef HT_LAUNCH_PULSE_H
#define HT_LAUNCH_PULSE_H

#include "schema/base.h"

#define HT_PULSE_EVERY HT_SECOND

/* Each takes a host's folder. */
void ht_pulse_beat(const char *folder);
void ht_pulse_end(const char *folder);

/* Whether it is worth asking the host something: it has a pulse, or had one minutes ago. */
bool ht_pulse_is_recent(const char *folder);

/* Whether it is another host's, and its pulse changes. If that is recent, a no takes seconds. */
bool ht_pulse_beats_elsewhere(const char *folder);

struct ht_census {
    uint64_t launchers; /* that have come, on the hosts that have finished */
    size_t running, dead;
};

/*
 * Waits, for some seconds at most, until every host has finished. Unless it is `patient`, it stops
 * at the first that proves to be running. It reports the hosts that it gave up on.
 */
struct ht_census ht_census_take(const char *trace, bool patient);

#endif
