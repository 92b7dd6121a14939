/* Writing out other processes' rings, for the launcher and for `repair`. */
#ifndef HT_LAUNCH_DRAIN_H
#define HT_LAUNCH_DRAIN_H

#include "session/sweep.h"

/* Writes out sealed packets as they come, for ever. It may be killed at any moment. */
_Noreturn void ht_drain_continuously(const struct ht_session *session);

/* Sweeps and, if no ring is live, moves the page into the trace and removes the spool. */
bool ht_drain_close(const struct ht_session *session, bool discard);

#endif
