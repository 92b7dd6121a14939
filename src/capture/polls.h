/*
 * Telling a loop that polls from one that works and polls in passing. A thread in the first kind is
 * waiting, though no call is open and most modes record none, so it leaves `polling` events.
 */
#ifndef HT_CAPTURE_POLLS_H
#define HT_CAPTURE_POLLS_H

#include "capture/stream.h"

/* A wrapper calls this after each poll that began at `begin_ticks`. It keeps errno. */
void ht_poll_ended(uint64_t begin_ticks, const char *function, const void *caller,
                   uintptr_t first_argument);

#endif
