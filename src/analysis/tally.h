/* Where the time and the bytes went: one row for each function, kernel and kind of copy. */
#ifndef HT_ANALYSIS_TALLY_H
#define HT_ANALYSIS_TALLY_H

#include "reader/trace.h"
#include "util/out.h"

enum ht_section {
    HT_SECTION_HOST,
    HT_SECTION_DEVICE,
    HT_SECTION_MEMORY,
    HT_SECTION_RUNNING,
    HT_SECTION_WAITING
};
enum ht_by {
    HT_BY_NOTHING,
    HT_BY_RANK,
    HT_BY_PROCESS,
    HT_BY_THREAD,
    HT_BY_DEVICE,
    HT_BY_RANGE,
    HT_BY_LINE
};

extern const char *const ht_section_names[5];
extern const char *const ht_by_names[7];

struct ht_totals {
    uint64_t calls;
    uint64_t returned; /* the calls that have a time */
    uint64_t failed;
    uint64_t total, self, min, max;
    uint64_t bytes;
};

/* The part of the run that a row is for. All zero unless the tally is by something. */
struct ht_group {
    const struct ht_host *host; /* NULL for a rank */
    uint32_t process;           /* tells a reused pid apart */
    int32_t pid;
    int64_t value;               /* the rank, pid, tid, device or line; -1 where there is none */
    const char *range;           /* in place of a value */
    const char *file, *function; /* of a line; the second may be NULL */
};

/* A row's total time in each rank of the job, where a rank that has no such row counts as 0. */
struct ht_spread {
    uint64_t min, mean, max;
    int32_t min_rank, max_rank; /* the lowest, among equals */
};

struct ht_row {
    enum ht_section section;
    struct ht_group group;
    const char *api, *name;
    /* Where a Python function begins: "" and 0 for a built-in one. NULL in every other row. */
    const char *file;
    uint32_t line;
    struct ht_totals totals; /* in nanoseconds */
    struct ht_spread spread; /* if the tally has one */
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
};

/* It points into its trace, which must outlive it. */
struct ht_tally {
    struct ht_tally_options options;
    uint64_t hosts, processes, threads, ranks, events, lost_events;
    uint64_t dropped_events; /* by --ring, which is no loss */
    bool complete;
    bool has_spread;                      /* it is by nothing, and there are several ranks */
    bool has_python;                      /* some row is a Python function's */
    bool has_python_lines;                /* some call says which line of Python made it */
    HT_VECTOR(struct ht_row) rows;        /* by group, then section, then size */
    HT_VECTOR(struct ht_line_cost) lines; /* by size; none unless the tally is by nothing */
    struct ht_map row_keys, strings, seen_processes, seen_threads, seen_ranks;
};

void ht_tally_compute(struct ht_tally *tally, struct ht_trace *trace,
                      const struct ht_tally_options *options);

/* Its two halves: reading the streams, and all the rest. */
void ht_tally_read(struct ht_tally *tally, struct ht_trace *trace,
                   const struct ht_tally_options *options);
void ht_tally_finish(struct ht_tally *tally, struct ht_trace *trace);

void ht_tally_free(struct ht_tally *tally);

void ht_totals_add(struct ht_totals *sum, const struct ht_totals *more);

/* For the files that compute and print it. */
size_t ht_tally_add_row(struct ht_tally *tally, const struct ht_row *row); /* gives its index */
const char *ht_tally_keep(struct ht_tally *tally, const char *text);       /* NULL stays NULL */
bool ht_tally_wants(const struct ht_tally *tally, const char *api);
void ht_tally_drop_rows(struct ht_tally *tally);

/* Reads the trace once more, in the order of time, for rows by line or else for `lines`. */
void ht_tally_add_lines(struct ht_tally *tally, struct ht_trace *trace);

/* Turns rows by rank, in order, into rows for the whole run, with their spread. */
void ht_tally_fold_ranks(struct ht_tally *tally);

void ht_tally_write_table(const struct ht_tally *tally, struct ht_out *out);
void ht_tally_write_json(const struct ht_tally *tally, struct ht_out *out);
void ht_tally_write_csv(const struct ht_tally *tally, struct ht_out *out);

/* How many rows from `first` on are of the same group and section. */
size_t ht_tally_run_length(const struct ht_tally *tally, size_t first);

/* How many of such a run are shown. */
static inline size_t ht_tally_shown(const struct ht_tally *tally, size_t run)
{
    return tally->options.top ? HT_MIN(run, tally->options.top) : run;
}

#endif
