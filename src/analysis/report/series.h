/* How much time something took in each part of a run, in memory that does not grow with it. */
#ifndef HT_ANALYSIS_REPORT_SERIES_H
#define HT_ANALYSIS_REPORT_SERIES_H

#include "analysis/timeline/lanes.h"

#define HT_SERIES_BINS 512

/* Zero is empty. Times count from the run's start, and bins double in width as they must. */
struct ht_series {
    uint64_t *bins; /* for the owner to free */
    unsigned shift; /* a bin is 2^shift ns wide */
    uint64_t total;
};

/* Makes the bins reach `end`. All series that reach the same end have the same bins. */
void ht_series_reach(struct ht_series *series, uint64_t end);
void ht_series_add(struct ht_series *series, struct ht_stretch stretch);

/* Adds `more` to `sum`, and leaves it empty. */
void ht_series_take(struct ht_series *sum, struct ht_series *more);

/* The time that stretches cover, counted once where they overlap. Zero is empty. */
struct ht_cover {
    struct ht_series series; /* whole once it is finished */
    HT_VECTOR(struct ht_stretch) recent;
    size_t merged;    /* how many of those there were after the last merge */
    uint64_t horizon; /* the time before it is in the series */
    uint64_t late;    /* how many stretches began before the horizon, and lost that part */
};

/* Stretches may come in any order, as long as none is later than `window` others that lie apart. */
void ht_cover_add(struct ht_cover *cover, struct ht_stretch stretch, size_t window);
void ht_cover_finish(struct ht_cover *cover);

#endif
