/* Listing streams, for whoever opens a trace. */
#ifndef HT_READER_STREAMS_H
#define HT_READER_STREAMS_H

#include "reader/trace.h"

/*
 * Adds a host's streams to the trace, and returns the highest number. `fetched` is the folder of
 * rings that the host has copied out of its memory, or NULL.
 */
uint32_t ht_streams_list(struct ht_trace *trace, struct ht_host *host, const char *fetched);

#endif
