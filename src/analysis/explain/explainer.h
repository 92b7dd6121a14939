/* What `explain` asks of each kind of failure. Each registers itself in `explainers`. */
#ifndef HT_ANALYSIS_EXPLAIN_EXPLAINER_H
#define HT_ANALYSIS_EXPLAIN_EXPLAINER_H

#include "analysis/explain/explain.h"
#include "util/registry.h"

/* A crash comes first, since it leaves other ranks waiting. */
enum { HT_EXPLAIN_CRASHES = 10, HT_EXPLAIN_HANGS = 20 };

struct ht_explainer {
    int place; /* in the order of steps, of finishing, and of findings that are equally severe */

    /* Returns its state; or NULL if the trace has nothing for it, and it is not called again. */
    void *(*start)(struct ht_explanation *explanation);
    void (*step)(void *state, const struct ht_step *step);

    /* Adds findings, in the order that they are to be read. */
    void (*finish)(void *state);

    /* May be NULL. It comes once all have finished. The later of the two frees the state. */
    void (*afterword)(void *state);
};

/*
 * Says how a process died, in a phrase that follows its name, such as "crashed with SIGSEGV". Later
 * explainers then take its open calls as explained, and use the phrase for those that wait for it.
 */
void ht_explanation_set_death(struct ht_explanation *explanation,
                              const struct ht_traced_process *process, const char *how);

#define HT_IS_STOPPED "is stopped"

/* That phrase, or NULL. */
const char *ht_explanation_death(const struct ht_explanation *explanation,
                                 const struct ht_traced_process *process);

#endif
