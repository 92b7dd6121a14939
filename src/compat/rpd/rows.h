/* Turning a trace's steps into RPD's rows, for `export` and for the drop-in alike. */
#ifndef HT_COMPAT_RPD_ROWS_H
#define HT_COMPAT_RPD_ROWS_H

#include "compat/rpd/database.h"
#include "reader/steps.h"
#include "util/out.h"

/* The latest id given out in each table that has ids of ours. Zero has no session yet. */
struct ht_rpd_ids {
    int64_t last[HT_RPD_OP + 1];
};

/* Texts that the file has already. `ids` follows `texts`. */
struct ht_rpd_texts {
    struct ht_map texts;
    HT_VECTOR(int64_t) ids;
};

/* Zero but for `rpd` and `steps` to start with. It is large. */
struct ht_rpd_rows {
    struct ht_rpd *rpd;
    const struct ht_steps *steps;

    struct ht_dict sessions; /* struct ht_rpd_ids, by process */
    struct ht_rpd_texts texts[HT_RPD_USTRING + 1];
    struct ht_dict launches, queues, queue_counts, counters;
    const struct ht_host *host; /* of the latest row, and its place among the hosts */
    int64_t node;
    struct ht_out scratch;
};

void ht_rpd_rows_add(struct ht_rpd_rows *rows, const struct ht_step *step);

/* Adds what was still open, reports what the trace lacks, and frees all. The caller commits. */
void ht_rpd_rows_finish(struct ht_rpd_rows *rows);

/* What the files of this part share. */

int64_t ht_rpd_next_id(struct ht_rpd_rows *rows, const struct ht_traced_process *process,
                       enum ht_rpd_table table);

/* The id of a text in one of the two tables of them. Its stray bytes become U+FFFD. */
int64_t ht_rpd_text_id(struct ht_rpd_rows *rows, const struct ht_traced_process *process,
                       enum ht_rpd_table table, const char *text, size_t size);

int64_t ht_rpd_node(struct ht_rpd_rows *rows, const struct ht_host *host);

/* On the first host's CLOCK_MONOTONIC. */
int64_t ht_rpd_time(const struct ht_rpd_rows *rows, uint64_t time_ns);

/* A call that may cause device work has ended. `id` is its row's, or 0; `exit` may be NULL. */
void ht_rpd_work_launched(struct ht_rpd_rows *rows, const struct ht_traced_process *process,
                          const struct ht_open_call *call, const struct ht_step *exit, int64_t id);
void ht_rpd_work_add(struct ht_rpd_rows *rows, const struct ht_step *step);
void ht_rpd_work_retire(struct ht_rpd_rows *rows, uint64_t correlation);
void ht_rpd_work_finish(struct ht_rpd_rows *rows);

void ht_rpd_monitor_add(struct ht_rpd_rows *rows, const struct ht_step *step);
void ht_rpd_monitor_finish(struct ht_rpd_rows *rows);

#endif
