/* An unfinished tally as bytes, for another process of the same build, which trusts them. */
#ifndef HT_ANALYSIS_TALLY_BYTES_H
#define HT_ANALYSIS_TALLY_BYTES_H

#include "analysis/tally.h"

void ht_pack_number(struct ht_out *out, uint64_t number);
void ht_pack_text(struct ht_out *out, const char *text); /* may be NULL */

/* These move `at` past what they take. Text stays where it is. */
void ht_unpack_bytes(const char **at, void *bytes, size_t size);
uint64_t ht_unpack_number(const char **at);
const char *ht_unpack_text(const char **at);

/* Both sides list the same hosts, in the same order. Unpacking adds to `tally`. */
void ht_tally_pack(struct ht_out *out, const struct ht_tally *tally, struct ht_host *const *hosts,
                   size_t host_count);
void ht_tally_unpack(const char **at, struct ht_tally *tally, struct ht_host *const *hosts,
                     size_t host_count);

#endif
