/* Sharing numbered tasks among threads. */
#ifndef HT_UTIL_WORKERS_H
#define HT_UTIL_WORKERS_H

#include <stddef.h>

/* How many threads this many tasks can keep busy here; at least one. */
size_t ht_workers_for(size_t tasks);

typedef void ht_task(void *context, size_t task, size_t worker);

/*
 * Runs each task numbered under `tasks` on one of `workers` threads, and waits for them all. Worker
 * 0 is this thread, and any other is left out if its thread cannot be made.
 */
void ht_workers_run(size_t workers, size_t tasks, ht_task *run, void *context);

#endif
