/* Compressing packets, and getting them back. Any thread may call these. */
#ifndef HT_READER_PACKING_H
#define HT_READER_PACKING_H

#include "reader/cursor.h"
#include "schema/packed.h"

/* Loads zstd. Reports why not, once, and returns false. */
bool ht_packing_available(void);

/* The cursor's packet, which it reads to its end, for the caller to free. NULL if nothing is won.
 */
struct ht_packet *ht_pack(struct ht_cursor *cursor);

/* `plain` has room for the content. Returns whether the result is a whole packet. */
bool ht_unpack(const struct ht_packet *packed, struct ht_packet *plain);

#endif
