/* Turning calls into work on queues and waits for it, with the objects that each work uses. */
#ifndef HT_ANALYSIS_VALIDATE_SUBMISSIONS_H
#define HT_ANALYSIS_VALIDATE_SUBMISSIONS_H

#include "analysis/validate/calls.h"
#include "analysis/validate/queues.h"

/* The latest work on each queue that uses an object. */
typedef HT_VECTOR(struct ht_point) ht_points;

struct ht_submissions {
    struct ht_validation *validation;
    struct ht_queues queues;
    struct ht_dict users, lists; /* by object */
};

void ht_submissions_step(struct ht_submissions *all, const struct ht_step *step);
void ht_submissions_free(struct ht_submissions *all);

/* NULL if no work has used it, or its API lets it be released while work does. */
const ht_points *ht_submissions_using(const struct ht_submissions *all,
                                      const struct ht_object *object);

/* Picks the functions that submit work, or wait for it other than by polling. */
bool ht_bears_on_work(const struct ht_roles *roles);

#endif
