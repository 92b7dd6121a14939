/*
 * Which items of the options that choose by a list have matched anything. Traced processes note it
 * in their host's page, from any thread, and the last launcher names the items that never did.
 */
#ifndef HT_SESSION_FILTERS_H
#define HT_SESSION_FILTERS_H

#include "session/config.h"

enum ht_filter {
    HT_FILTER_ONLY,
    HT_FILTER_SKIP,
    HT_FILTER_RANKS,
    HT_FILTER_DUMP_KERNELS,
    HT_FILTER_DUMP_LAUNCHES,
    HT_FILTERS
};

/* A bit for each item of a list. Items past these are not followed. */
#define HT_FILTER_ITEMS 64

struct ht_filter_matches {
    _Atomic uint64_t items[HT_FILTERS];
};

const char *ht_filter_list(const struct ht_config *config, enum ht_filter filter);

/* Each notes the items that match something which the program has shown. */
void ht_filters_note_call(struct ht_filter_matches *matches, const struct ht_config *config,
                          const char *function);
void ht_filters_note_rank(struct ht_filter_matches *matches, const struct ht_config *config,
                          int rank);
void ht_filters_note_launch(struct ht_filter_matches *matches, const struct ht_config *config,
                            const char *kernel, uint64_t launch);

#endif
