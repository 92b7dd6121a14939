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
    bool rows_only; /* the limit does not apply to the elapsed time */
    double limit;   /* in percent of a time before */
    uint64_t top;   /* rows shown of each section, or 0 for all */
    bool for_table; /* with no `top`, a long section is cut; and receives are left out */
};

struct ht_diff_section {
    size_t count;
    struct ht_totals before, after; /* of all its rows */
    const char *api;                /* NULL if its rows have several */
    ht_numbers shown; /* the largest changes, and every row that is over the limit; in order */
};

/*
 * It points into the tallies, which must outlive it. A row has its number in `after`; the rows of
 * `before` are numbered on from there, for those that are gone.
 */
struct ht_diff {
    struct ht_diff_options options;
    struct ht_tally *before, *after;
    uint32_t *earlier; /* for each row of `after`, the same one in `before`, or HT_NO_ROW */
    struct ht_diff_section sections[HT_SECTIONS];
    uint64_t over_limit; /* how many rows are */
    bool elapsed_over_limit;
    bool ended_worse; /* there is a limit, and only the later run failed, which may have made it
                         short */
};

/* The tallies are by nothing, and made with `ignore_python_places`. */
void ht_diff_compute(struct ht_diff *diff, struct ht_tally *before, struct ht_tally *after,
                     const struct ht_diff_options *options);
void ht_diff_free(struct ht_diff *diff);

struct ht_diff_row ht_diff_row(const struct ht_diff *diff, uint32_t number);

void ht_diff_write_table(const struct ht_diff *diff, struct ht_out *out);
void ht_diff_write_json(const struct ht_diff *diff, struct ht_out *out);

/* Says on stderr what is over the limit. */
void ht_diff_report(const struct ht_diff *diff);

/* What a section is compared by: its bytes, or else total time. */
static inline uint64_t ht_diff_measure(enum ht_section section, const struct ht_totals *totals)
{
    return ht_section_counts_bytes(section) ? ht_section_bytes(section, totals) : totals->total;
}

#endif
