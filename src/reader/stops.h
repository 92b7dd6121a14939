/* The stretches of time for which tracing was stopped, in each process of a host. */
#ifndef HT_READER_STOPS_H
#define HT_READER_STOPS_H

#include "reader/trace.h"

/* Reads the host's switch log, if it has one. */
void ht_stops_load(struct ht_host *host);
void ht_stops_free(struct ht_host *host);

/* The stops of a thread, or NULL if it has none. `process` is its number. Any thread may call. */
const struct ht_stops *ht_stops_of(const struct ht_host *host, uint32_t process, int32_t tid);

/*
 * The ticks for which tracing was stopped between a moment at which it was on, and `until`. A stop
 * that began before that moment does not count: a forked child may have inherited a start.
 */
uint64_t ht_stops_between(const struct ht_stops *stops, uint64_t traced_at, uint64_t until);

#endif
