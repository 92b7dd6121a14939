/* Putting the first few of many numbered items in order, in time that is linear in their count. */
#ifndef HT_UTIL_TOP_H
#define HT_UTIL_TOP_H

#include "util/memory.h"

typedef HT_VECTOR(uint32_t) ht_numbers;

/* Set the first three, offer each item's number, and finish. The caller frees `kept.items`. */
struct ht_top {
    size_t limit; /* how many to keep, or 0 for all */
    int (*compare)(const void *left, const void *right, void *context); /* of two uint32_t */
    void *context;
    ht_numbers kept; /* in order, once finished */
    bool is_full;    /* the first `limit` of `kept` are in order */
};

void ht_top_offer(struct ht_top *top, uint32_t number);
void ht_top_finish(struct ht_top *top);

#endif
