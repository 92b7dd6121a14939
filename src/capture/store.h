/* What the owner of a stream asks of the file system. After a failure it is left alone for a while.
 */
#ifndef HT_CAPTURE_STORE_H
#define HT_CAPTURE_STORE_H

#include "capture/thread.h"

/* Writes out the ring's sealed packets. Returns 0 or -errno. */
int ht_store_flush(struct ht_writer *writer);

/* Makes the first `size` bytes of the ring safe to touch. */
bool ht_store_grow(struct ht_writer *writer, uint64_t size);

/* Writes the sealed packet that had no slot, or counts its events as lost. */
bool ht_store_oversized(struct ht_writer *writer);

#endif
