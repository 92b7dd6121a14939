/* Sharing out stretches of time among rows, so that none on a row overlap. */
#ifndef HT_ANALYSIS_TIMELINE_LANES_H
#define HT_ANALYSIS_TIMELINE_LANES_H

#include "util/memory.h"

struct ht_stretch {
    uint64_t begin, end;
};

/* It knows its latest stretches, in order, and counts as busy before `horizon`. */
struct ht_lane {
    uint64_t horizon;
    HT_VECTOR(struct ht_stretch) busy;
};

/* Zero has no lanes. */
struct ht_lanes {
    HT_VECTOR(struct ht_lane) lanes;
    size_t turn;
};

/* Stretches may come in any order. Returns the lane's number, which is a new one if need be. */
size_t ht_lanes_place(struct ht_lanes *lanes, struct ht_stretch stretch);

void ht_lanes_free(struct ht_lanes *lanes);

#endif
