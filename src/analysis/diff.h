/* Two runs' tallies side by side, with the largest change first. */
#ifndef HT_ANALYSIS_DIFF_H
#define HT_ANALYSIS_DIFF_H

#include "analysis/tally.h"

/* Growth below this is noise, whatever share of its row it is. */
#define HT_DIFF_NOISE_NS (10 * HT_MILLISECOND)

struct ht_diff_row {
    enum ht_section section;
    const char *api, *name;
    struct ht_totals before, after; /* with no calls in a run that lacks the row */
    const char *file;               /* of a Python function, without its folder; else NULL */
    bool over_limit;
};

struct ht_diff_options {
    bool has_limit;
    double limit; /* in percent of a row's total time */
    uint64_t top; /* rows shown of each section, or 0 for all */
};

/* It points into the tallies, which must outlive it. */
struct ht_diff {
    struct ht_diff_options options;
    const struct ht_tally *before, *after;
    HT_VECTOR(struct ht_diff_row) rows; /* by section, then size of change */
    uint64_t over_limit;
};

/* The caller frees `rows.items`. */
void ht_diff_compute(struct ht_diff *diff, const struct ht_tally *before,
                     const struct ht_tally *after, const struct ht_diff_options *options);

void ht_diff_write_table(const struct ht_diff *diff, struct ht_out *out);
void ht_diff_write_json(const struct ht_diff *diff, struct ht_out *out);

/* Says on stderr which rows are over the limit. */
void ht_diff_report(const struct ht_diff *diff);

/* What a section is compared by: bytes for memory traffic, and otherwise total time. */
static inline uint64_t ht_diff_measure(enum ht_section section, const struct ht_totals *totals)
{
    return section == HT_SECTION_MEMORY ? totals->bytes : totals->total;
}

#endif
