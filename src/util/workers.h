/* Running one function on several threads. */
#ifndef HT_UTIL_WORKERS_H
#define HT_UTIL_WORKERS_H

#include <stddef.h>

/* How many threads this many tasks can keep busy here; at least one. */
size_t ht_workers_for(size_t tasks);

/*
 * Calls `work` with each number under `count`, all at once, and waits for them. Number 0 runs on
 * this thread, and any other is left out if its thread cannot be made.
 */
void ht_workers_run(size_t count, void (*work)(void *context, size_t number), void *context);

#endif
