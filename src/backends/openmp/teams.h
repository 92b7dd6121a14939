/*
 * When each worker's region ended. LLVM's runtime tells a worker that it has left a region's last
 * barrier only when it next wakes it, and the time between is idle, so the primary thread says.
 */
#ifndef HT_BACKENDS_OPENMP_TEAMS_H
#define HT_BACKENDS_OPENMP_TEAMS_H

#include "schema/base.h"

/* This thread begins its part in a region, of which it is not the primary thread. */
void ht_ompt_join_team(uint64_t region);

/* This thread is the region's primary one, and has passed its last barrier. */
void ht_ompt_dismiss_team(uint64_t region);

/* The ticks at which the region that this thread joined was dismissed; or 0 if it has not been. */
uint64_t ht_ompt_dismissed_at(void);

/* This thread is about to end. */
void ht_ompt_release_slot(void);

#endif
