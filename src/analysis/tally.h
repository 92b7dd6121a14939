/* Where the time and the bytes went: one row for each function, kernel and kind of copy. */
#ifndef HT_ANALYSIS_TALLY_H
#define HT_ANALYSIS_TALLY_H

#include "reader/trace.h"
#include "util/out.h"

enum ht_section { HT_SECTION_HOST, HT_SECTION_DEVICE, HT_SECTION_MEMORY };
enum ht_by { HT_BY_NOTHING, HT_BY_RANK, HT_BY_PROCESS, HT_BY_THREAD, HT_BY_DEVICE, HT_BY_RANGE };

extern const char *const ht_section_names[3];
extern const char *const ht_by_names[6];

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
    int64_t value;     /* the rank, pid, tid or device; -1 where there is none */
    const char *range; /* in place of a value */
};

struct ht_row {
    enum ht_section section;
    struct ht_group group;
    const char *api, *name;
    struct ht_totals totals; /* in nanoseconds */
};

struct ht_tally_options {
    enum ht_by by;
    const char *apis; /* a list, or NULL for all */
    uint64_t top;     /* rows kept of each section and group, or 0 for all */
};

/* It points into its trace, which must outlive it. */
struct ht_tally {
    struct ht_tally_options options;
    uint64_t hosts, processes, threads, events, lost_events;
    bool complete;
    HT_VECTOR(struct ht_row) rows; /* by group, then section, then size */
    struct ht_map row_keys, strings, seen_processes, seen_threads;
};

void ht_tally_compute(struct ht_tally *tally, struct ht_trace *trace,
                      const struct ht_tally_options *options);
void ht_tally_free(struct ht_tally *tally);

void ht_totals_add(struct ht_totals *sum, const struct ht_totals *more);

/* For the files that compute and print it. */
void ht_tally_add_row(struct ht_tally *tally, const struct ht_row *row);
void ht_tally_add_stream(struct ht_tally *tally, struct ht_trace *trace,
                         const struct ht_stream *stream);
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
