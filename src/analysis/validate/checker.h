/* What `validate` asks of a set of rules. Each registers itself in `checkers`. For one thread. */
#ifndef HT_ANALYSIS_VALIDATE_CHECKER_H
#define HT_ANALYSIS_VALIDATE_CHECKER_H

#include "analysis/validate/validate.h"
#include "util/registry.h"

struct ht_checker {
    const char *title; /* what its rules apply to, such as "OpenCL" */
    int place;         /* in the list of rules, and among those that see a step */
    const struct ht_rule *rules;
    size_t rule_count;

    /* Returns its state; or NULL if the trace has nothing for it, and it is not called again. */
    void *(*start)(struct ht_validation *validation);

    /* Sees every step, and adds to the validation's `findings`. */
    void (*step)(void *state, const struct ht_step *step);

    /* Adds what only the end can show, and frees the state. All damage is known by now. */
    void (*finish)(void *state);
};

/*
 * Says that a rule was not applied in full to a process, which may be NULL. `why` is a phrase such
 * as ht_process_lacks gives, and is copied. Repeats count once.
 */
void ht_stand_down(struct ht_validation *validation, const struct ht_rule *rule,
                   const struct ht_traced_process *process, const char *why);

/* Picks the functions whose calls a rule must see. */
typedef bool ht_need(const struct ht_roles *roles);

/* Why such calls of an API may be missing from the process so far; or NULL if all are there. */
const char *ht_lacks(struct ht_validation *validation, const struct ht_traced_process *process,
                     const char *api, ht_need *need);

/* At the finish: stands a rule down for each process that may lack such calls of any API. */
void ht_stand_down_if_lacking(struct ht_validation *validation, const struct ht_rule *rule,
                              ht_need *need);

/* At the finish: takes back what a rule found in processes that turned out to have lost events. */
void ht_withdraw_if_damaged(struct ht_validation *validation, const struct ht_rule *rule);

/* Whether any function in the trace is one that `need` picks. */
bool ht_validation_has(struct ht_validation *validation, ht_need *need);

/* Whether the trace has any events of an API. */
bool ht_validation_has_api(const struct ht_validation *validation, const char *api);

#endif
