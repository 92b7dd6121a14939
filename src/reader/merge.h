/* All of a trace's events in the order of time, for the analyses that need it. */
#ifndef HT_READER_MERGE_H
#define HT_READER_MERGE_H

#include "reader/window.h"

struct ht_merge_head {
    struct ht_cursor cursor;
    struct ht_record record;
    uint64_t time_ns;
    struct ht_window window;
};

struct ht_merge {
    struct ht_merge_head *heads;
    HT_VECTOR(struct ht_merge_head *) heap;
    /* Those of `heap`, side by side, so that sifting stays in the cache. NULL until it starts. */
    uint64_t *times;
};

void ht_merge_open(struct ht_merge *merge, struct ht_trace *trace);

/* The next event, which lasts until the next call; or NULL. Ties keep the order of the streams. */
const struct ht_merge_head *ht_merge_next(struct ht_merge *merge);

void ht_merge_close(struct ht_merge *merge);

#endif
