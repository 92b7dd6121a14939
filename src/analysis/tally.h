/* Where the time and the bytes went: one row for each function, kernel and kind of copy. */
#ifndef HT_ANALYSIS_TALLY_H
#define HT_ANALYSIS_TALLY_H

#include "analysis/tally_rows.h"
#include "reader/run.h"
#include "util/out.h"
#include "util/top.h"

/* Without --top, a table for people has all of a program's usual calls, or else a screenful. */
#define HT_LONGEST_TABLE 100U
#define HT_SCREENFUL 30U

enum ht_by {
    HT_BY_NOTHING,
    HT_BY_RANK,
    HT_BY_PROCESS,
    HT_BY_THREAD,
    HT_BY_DEVICE,
    HT_BY_RANGE,
    HT_BY_LINE
};

extern const char *const ht_by_names[7];

/* A row's total time in each rank of the job, where a rank that has no such row counts as 0. */
struct ht_spread {
    uint64_t min, mean, max;
    int32_t min_rank, max_rank; /* the lowest, among equals */
};

/* The rows of one group and section. Their numbers are in the tally's `by_table`, from `first`. */
struct ht_tally_table {
    enum ht_section section;
    const struct ht_group *group;
    uint32_t first, count;
};

/* What one line of Python had other APIs do. */
struct ht_line_cost {
    const char *file, *function;
    int64_t line;
    struct ht_totals calls, device;
};

struct ht_tally_options {
    enum ht_by by;
    const char *apis; /* a list, or NULL for all */
    uint64_t top;     /* rows kept of each section and group, or 0 for all */
    bool subtotals;   /* the trace may have them */

    /* A Python function is known by its name and its file's alone, as it may move between runs. */
    bool ignore_python_places;
};

/* It points into its trace, which must outlive it. */
struct ht_tally {
    struct ht_tally_options options;
    uint64_t hosts, processes, threads, ranks, events, lost_events;
    uint64_t dropped_events; /* by --ring, which is no loss */
    struct ht_run run;       /* with no elapsed time in the trace, the recording's is given */
    uint64_t span_ns;        /* the longest time from a host's start to its last event */
    bool complete;
    bool has_python;       /* some row is a Python function's */
    bool has_python_lines; /* some call says which line of Python made it */
    bool has_sent;         /* some row counts bytes sent */
    struct ht_rows rows;
    HT_VECTOR(struct ht_tally_table) tables; /* by group, then section */
    uint32_t *by_table;
    struct ht_spread *spreads; /* of each row, if the tally is by nothing and has several ranks */
    HT_VECTOR(struct ht_line_cost) lines; /* by size; none unless the tally is by nothing */
    struct ht_map strings, seen_processes, seen_threads, seen_ranks;
    struct ht_tally_reading *reading; /* if it is one worker's part of a tally */
};

void ht_tally_compute(struct ht_tally *tally, struct ht_trace *trace,
                      const struct ht_tally_options *options);

/* Its two halves: reading the streams, and all the rest. */
void ht_tally_read(struct ht_tally *tally, struct ht_trace *trace,
                   const struct ht_tally_options *options);
void ht_tally_finish(struct ht_tally *tally, struct ht_trace *trace);

void ht_tally_free(struct ht_tally *tally);

/*
 * People get two tables. Python's functions are ranked by self time, as by total the outermost
 * would fill theirs. The other leaves out of the bytes sent each call that sent none.
 */
enum ht_which_rows { HT_ALL_ROWS, HT_PYTHON_ROWS, HT_OTHER_ROWS };

struct ht_selection {
    size_t count;
    struct ht_totals sum;
    const char *api;    /* NULL if the rows have several */
    ht_numbers largest; /* in order. The caller frees its items */
};

/* Some of a table's rows, and the `limit` largest of those; or all of them, if that is 0. */
struct ht_selection ht_tally_select(const struct ht_tally *tally,
                                    const struct ht_tally_table *table, enum ht_which_rows which,
                                    size_t limit);

/* The sum of a selection's rows after the `shown` largest. */
struct ht_totals ht_selection_rest(const struct ht_tally *tally,
                                   const struct ht_selection *selection, size_t shown);

/* The elapsed time and the exit: as the end of a heading, and as two members of a JSON object. */
void ht_tally_write_run(const struct ht_tally *tally, struct ht_out *out);
void ht_tally_write_run_json(const struct ht_tally *tally, const char *separator,
                             struct ht_out *out);

void ht_tally_write_table(const struct ht_tally *tally, struct ht_out *out);
void ht_tally_write_json(const struct ht_tally *tally, struct ht_out *out);
void ht_tally_write_csv(const struct ht_tally *tally, struct ht_out *out);

/* The rest is for the files that compute it. */
static inline uint64_t ht_host_age(const struct ht_host *host, uint64_t ticks)
{
    return ht_host_duration(host, ticks - HT_MIN(ticks, host->preamble.origin.ticks));
}

const char *ht_tally_keep(struct ht_tally *tally, const char *text); /* NULL stays NULL */
bool ht_tally_wants(const struct ht_tally *tally, const char *api);

/* A worker's part that has grown large gives its rows to the whole, so that none is held twice. */
void ht_tally_pass_on(struct ht_tally *part);

/* Reads the trace once more, in the order of time, for rows by line or else for `lines`. */
void ht_tally_add_lines(struct ht_tally *tally, struct ht_trace *trace);

/* Sets `tables` and `by_table` from the rows. */
void ht_tally_make_tables(struct ht_tally *tally);

/* Turns rows by rank into rows for the whole run, with their spread. */
void ht_tally_fold_ranks(struct ht_tally *tally);

#endif
