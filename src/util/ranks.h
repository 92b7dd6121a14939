/* Sets of ranks, kept as runs, and written like "0-2,4-1023". */
#ifndef HT_UTIL_RANKS_H
#define HT_UTIL_RANKS_H

#include "util/memory.h"
#include "util/out.h"

struct ht_rank_run {
    int32_t first, last;
};

/* Zero is an empty set, and `free(set.items)` ends one. The runs are in order and never touch. */
typedef HT_VECTOR(struct ht_rank_run) ht_ranks;

/* A negative rank, which stands for none, is ignored. */
void ht_ranks_add(ht_ranks *set, int32_t rank);
uint64_t ht_ranks_count(const ht_ranks *set);

void ht_out_ranks(struct ht_out *out, const ht_ranks *set);

/* "rank 3" or "ranks 0-2,5". Of many runs it gives the first few, and how many there are in all. */
void ht_out_ranks_named(struct ht_out *out, const char *noun, const ht_ranks *set);

/* As a JSON array of every rank. */
void ht_out_ranks_json(struct ht_out *out, const ht_ranks *set);

#endif
