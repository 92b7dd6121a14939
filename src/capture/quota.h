/* What --max-size and --ring ask of a thread that writes. */
#ifndef HT_CAPTURE_QUOTA_H
#define HT_CAPTURE_QUOTA_H

#include "capture/thread.h"

/* How big a new packet may grow: from `least` to `most` bytes, or 0 if the trace is full. */
size_t ht_quota_take(struct ht_writer *writer, size_t least, size_t most);

/* Gives back what the packet did not use. */
void ht_quota_settle(struct ht_writer *writer, size_t used);

/* As ht_place_after, with the short segments of --ring. */
struct ht_place ht_quota_place_after(struct ht_place place, uint32_t size);

/* Called as a segment is begun. Bounds the stream, should no launcher trim it in time. */
void ht_quota_drop_oldest(uint32_t stream, uint64_t segment);

#endif
