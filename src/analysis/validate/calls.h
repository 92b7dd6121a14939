/* Small questions about a step, which several checkers ask. */
#ifndef HT_ANALYSIS_VALIDATE_CALLS_H
#define HT_ANALYSIS_VALIDATE_CALLS_H

#include "analysis/validate/checker.h"

#define HT_NO_EXIT "a process crashed, was killed or is still running"

/* Other checkers find this too, where they alone know of the use. */
extern const struct ht_rule *const ht_use_after_release;

static inline bool ht_step_enters(const struct ht_step *step)
{
    return step->record->class->kind == HT_EVENT_ENTRY;
}

/* Whether it is the exit of a call whose entry was seen. */
static inline bool ht_step_returns(const struct ht_step *step)
{
    return step->call && !ht_step_enters(step);
}

static inline struct ht_moment ht_step_moment(const struct ht_step *step)
{
    return ht_moment_of(step->thread, step->call);
}

/* The default mode leaves polls out, and that alone lets no rule down. */
static inline bool ht_roles_poll(const struct ht_roles *roles)
{
    return roles->entry->call_class == HT_CLASS_POLL;
}

/* The name of the status in an exit, or NULL. */
static inline const char *ht_status_name(const struct ht_record *exit)
{
    const struct ht_field *status = exit->class->status;

    return status ? ht_type_label(status->type, ht_record_integer(exit, status)) : NULL;
}

/* A checker that keeps nothing of its own. */
static inline void *ht_start_plainly(struct ht_validation *validation)
{
    return validation;
}

#endif
