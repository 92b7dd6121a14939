/* Why a job hung or crashed, from its trace, which may still be growing. For one thread. */
#ifndef HT_ANALYSIS_EXPLAIN_EXPLAIN_H
#define HT_ANALYSIS_EXPLAIN_EXPLAIN_H

#include "analysis/explain/kernels.h"
#include "analysis/findings.h"

struct ht_explanation {
    struct ht_steps steps;
    struct ht_objects objects; /* has seen each step before any explainer does */
    struct ht_kernels kernels; /* the same */
    struct ht_findings findings;
    uint64_t calls;
    bool complete;
    bool live;          /* the job is still running */
    bool timed_out;     /* --hang-timeout ended it */
    ht_ranks strangers; /* those that are waited for, and that the trace lacks */

    HT_VECTOR(char *) deaths; /* by process; see ht_explanation_death */
};

/* Reads the whole trace, which must stay open until the explanation is freed. */
void ht_explain(struct ht_explanation *explanation, struct ht_trace *trace);
void ht_explanation_free(struct ht_explanation *explanation);

/* The text is the findings, and then a line on the trace as a whole. */
void ht_explanation_write_findings(const struct ht_explanation *explanation, struct ht_out *out);
void ht_explanation_write_text(const struct ht_explanation *explanation, struct ht_out *out);
void ht_explanation_write_json(const struct ht_explanation *explanation, struct ht_out *out);

#endif
