/* What --max-size, --ring and a run with no -o ask of a thread that writes. */
#ifndef HT_CAPTURE_QUOTA_H
#define HT_CAPTURE_QUOTA_H

#include "capture/thread.h"

/* How big a new packet may grow: from `least` to `most` bytes, or 0 if the trace is full. */
size_t ht_quota_take(struct ht_writer *writer, size_t least, size_t most);

/* Gives back what the packet did not use. */
void ht_quota_settle(struct ht_writer *writer, size_t used);

/* As ht_place_after, with the short segments of --ring and of subtotals. */
struct ht_place ht_quota_place_after(struct ht_place place, uint32_t size);

/* Called as a segment is begun. Under --ring it bounds the stream, should no launcher do so. */
void ht_quota_begin_segment(uint32_t stream, uint64_t segment);

/* Waits while the launcher is far behind with its subtotals, but only as long as it gets on. */
void ht_quota_keep_pace(void);

#endif
