/* Where objects are kept, for the code that follows their calls. */
#ifndef HT_ANALYSIS_OBJECTS_STORE_H
#define HT_ANALYSIS_OBJECTS_STORE_H

#include "analysis/objects.h"

/* What one process has. */
struct ht_owner {
    HT_VECTOR(struct ht_family *) families; /* by kind; NULL where it has none */
    unsigned captures;
};

struct ht_owner *ht_owner_of(struct ht_objects *objects, const struct ht_traced_process *process);

struct ht_family *ht_family_of(struct ht_objects *objects, const struct ht_traced_process *process,
                               const struct ht_kind *kind);

/* NULL if the process has never made one. */
struct ht_family *ht_family_find(struct ht_objects *objects,
                                 const struct ht_traced_process *process,
                                 const struct ht_kind *kind);

/* The first of the objects, of any kind, that have this value. */
struct ht_object *ht_objects_with_value(const struct ht_objects *objects,
                                        const struct ht_traced_process *process, uint64_t value);

/* A live object with one reference. It takes the place of any that had its handle or addresses. */
struct ht_object *ht_objects_add(struct ht_objects *objects,
                                 const struct ht_traced_process *process,
                                 const struct ht_kind *kind, uint64_t value, uint64_t size);

/* Forgets the released objects of every API that have this value, or lie in this range. */
void ht_objects_reuse(struct ht_objects *objects, const struct ht_traced_process *process,
                      uint64_t value, uint64_t size);

/* Ends an object that has no references, unless something that was made from it keeps it alive. */
void ht_objects_let_go(struct ht_objects *objects, struct ht_object *object);

void ht_objects_forget(struct ht_objects *objects, struct ht_object *object);

#endif
