/* The launcher's part in --ring. Only one process of a host may trim at a time. */
#ifndef HT_RING_TRIM_H
#define HT_RING_TRIM_H

#include "session/session.h"

/*
 * Drops old segments until no stream holds more than the ring's size. What still matters of them
 * goes to each stream's segment 0. It may be killed at any point, and keeps no state.
 */
void ht_ring_trim(const struct ht_session *session);

#endif
