/*
 * Whether tracing was on at a past moment, for device work that no traced call launched and that is
 * reported late. One thread at a time may call these.
 */
#ifndef HT_CAPTURE_SWITCH_HISTORY_H
#define HT_CAPTURE_SWITCH_HISTORY_H

#include "schema/base.h"

/* Learns of the switches since the last call. The first call begins the history. */
void ht_switch_history_update(void);

bool ht_switch_was_on(uint64_t ticks);

#endif
