/* Why a job hung or crashed, from its trace, which may still be growing. For one thread. */
#ifndef HT_ANALYSIS_EXPLAIN_EXPLAIN_H
#define HT_ANALYSIS_EXPLAIN_EXPLAIN_H

#include "analysis/explain/kernels.h"
#include "analysis/findings.h"
#include "reader/lifetimes.h"

/* What stands for a process that has no stream, and is known from the process log alone. */
struct ht_streamless {
    struct ht_traced_process process;
    struct ht_traced_thread thread;
};

struct ht_explanation {
    struct ht_steps steps;
    struct ht_objects objects; /* has seen each step before any explainer does */
    struct ht_kernels kernels; /* the same */
    struct ht_findings findings;
    uint64_t calls;
    bool complete;
    bool live;               /* the job is still running */
    uint64_t timed_out_ns;   /* when --hang-timeout ended it, or 0 */
    uint64_t interrupted_ns; /* when a signal from outside did, or 0 */
    ht_ranks strangers;      /* those that are waited for, and that the trace lacks */

    /* What the trace cannot rule out, each as a phrase to follow "cannot show". */
    HT_VECTOR(char *) unseen;

    uint64_t handled; /* children that crashed, whose parents went on, and that have no finding */
    char *first_handled; /* who the first of those was, and how it ended */

    HT_VECTOR(char *) deaths;   /* by process; see ht_explanation_death */
    struct ht_finding *stopped; /* of the processes that are stopped, or NULL */

    /* What findings may point into. */
    struct ht_lifetimes lifetimes;
    struct ht_streamless *streamless; /* by lifetime */
    struct ht_dict python_frames;     /* of ht_origin */
    struct ht_map texts;
};

/* Reads the whole trace, which must stay open until the explanation is freed. */
void ht_explain(struct ht_explanation *explanation, struct ht_trace *trace);
void ht_explanation_free(struct ht_explanation *explanation);

/* The text is the findings, and then a line on the trace as a whole. */
void ht_explanation_write_findings(const struct ht_explanation *explanation, struct ht_out *out);
void ht_explanation_write_text(const struct ht_explanation *explanation, struct ht_out *out);
void ht_explanation_write_json(const struct ht_explanation *explanation, struct ht_out *out);

#endif
