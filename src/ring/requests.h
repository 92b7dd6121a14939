/* Which old MPI calls still matter because a request of theirs is pending, or is persistent. */
#ifndef HT_RING_REQUESTS_H
#define HT_RING_REQUESTS_H

#include "analysis/mpi/fields.h"
#include "ring/survivors.h"

/* One stream's. Zero is empty. It owns the survivors that it keeps. */
struct ht_old_requests {
    struct ht_dict calls; /* by handle, and by whether it is the plan of a persistent one */
    HT_VECTOR(struct ht_mpi_class *) classes; /* by serial */
};

/* Whether events of a class may begin or end a request. */
bool ht_bears_on_requests(const struct ht_event_class *class);

/*
 * Follows a call that succeeded, or an instant, which is then given twice. If it begins requests,
 * `keep` is called, and returns a copy of it.
 */
void ht_old_requests_follow(struct ht_old_requests *requests, const struct ht_record *entry,
                            const struct ht_record *exit, struct ht_survivor *(*keep)(void *),
                            void *context);

/* Hands over those that are left, and frees the rest. */
void ht_old_requests_finish(struct ht_old_requests *requests, ht_survivors *candidates);

#endif
