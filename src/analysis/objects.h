/*
 * The handles and allocations of each process, followed step by step from their APIs' roles.
 * Memory follows the live ones, and the last HT_RELEASED_KEPT that were released. For one thread.
 *
 * Where the trace leaves doubt of what became of an object, it is forgotten rather than guessed at.
 */
#ifndef HT_ANALYSIS_OBJECTS_H
#define HT_ANALYSIS_OBJECTS_H

#include "analysis/copies.h"
#include "analysis/findings.h"

#define HT_RELEASED_KEPT 65536

/* One process's objects of one kind. */
struct ht_family {
    const struct ht_kind *kind;
    const struct ht_traced_process *process;
    HT_VECTOR(struct ht_object *) live;
    bool is_counted;    /* the API can retain one, and keeps one alive for what was made from it */
    bool is_releasable; /* the API has a call that releases one */
    bool ends_at_once;  /* such a call neither waits for queued work nor leaves it the object */
    const char *argument_lack; /* of kernels: why calls that set arguments may be missing */

    const char *count_lack, *source_lack;
    uint64_t doubted; /* those released up to this tick may since have come back unseen */
    void *ranges;     /* of memory: a tree of the live and the released, which never overlap */
};

enum ht_object_state { HT_OBJECT_LIVE, HT_OBJECT_RELEASED, HT_OBJECT_FORGOTTEN };

/* A kernel's argument. `kind` is NULL unless its value was an object when it was set. */
struct ht_argument {
    bool is_set;
    const struct ht_kind *kind;
    uint64_t value;
};

/* Lasts until the next step, or for as long as it is held. */
struct ht_object {
    struct ht_family *family;
    uint64_t value; /* the handle, or the first address */
    uint64_t size;  /* in bytes; 0 if it has none, or that is not known */
    enum ht_memory memory;
    enum ht_making making;
    enum ht_object_state state;

    /* The program's own. A live object has none while it is being released, or only kept alive. */
    uint32_t references;
    struct ht_moment created, retained, released; /* the latest of each; zero if there was none */
    struct ht_object *parent, *context; /* NULL if unknown; only a live one has a parent */
    HT_VECTOR(struct ht_argument) arguments;
    bool is_internal; /* another runtime made it, inside one of its own calls */
    bool is_pinned;   /* the runtime will hand it to a callback, released or not */
    bool is_shared;   /* the program may have references that were not counted */

    bool is_returned; /* the call that gave up its last reference has returned */
    uint32_t children, holds;
    size_t slot;
    uint64_t tick;
    struct ht_object *next; /* with the same value */
};

enum ht_action { HT_ACTION_USE, HT_ACTION_RETAIN, HT_ACTION_RELEASE };

/* A known object that a call was given. */
struct ht_use {
    struct ht_object *object;
    enum ht_action action;
    const char *parameter; /* NULL for an argument of the kernel that it launches */
    size_t argument;
    bool is_stale; /* the program had already released it */
};

/* Zero is empty. */
struct ht_objects {
    /* Of the latest step. `roles` is NULL unless that is an entry, or an exit whose entry was seen.
     */
    const struct ht_roles *roles;
    HT_VECTOR(struct ht_use) uses;       /* by an entry */
    HT_VECTOR(struct ht_object *) made;  /* by an exit */
    HT_VECTOR(struct ht_object *) ended; /* no longer live */

    struct ht_role_book book;
    HT_VECTOR(struct ht_owner *) owners; /* by process */
    HT_VECTOR(struct ht_family *) families;
    struct ht_dict by_value;
    struct ht_dict shared; /* the families and values that were given out while still in use */
    HT_VECTOR(struct ht_object *) released, held;
    uint64_t releases, tick;
};

/* Give it every step, before asking about that step. */
void ht_objects_step(struct ht_objects *objects, const struct ht_step *step);

void ht_objects_free(struct ht_objects *objects);

/* The live or released object with a handle; of memory, the one around an address. Or NULL. */
struct ht_object *ht_objects_find(struct ht_objects *objects,
                                  const struct ht_traced_process *process,
                                  const struct ht_kind *kind, uint64_t value);

/* The object numbered `n` among those in a role of the step's call. NULL if it is not known. */
struct ht_object *ht_objects_in_role(struct ht_objects *objects, const struct ht_step *step,
                                     enum ht_role role, size_t n);

/*
 * The live or released allocation of any API that an address is in, or else is nearest to and at
 * most `reach` bytes from. Of several, a live one, and then the smallest. It looks at every object.
 */
const struct ht_object *ht_objects_near(const struct ht_objects *objects,
                                        const struct ht_traced_process *process, uint64_t address,
                                        uint64_t reach);

void ht_object_hold(struct ht_object *object);
void ht_object_drop(struct ht_object *object);

/* Why a live object may really have been released, as ht_process_lacks says it; or NULL. */
const char *ht_family_lacks_count(const struct ht_family *family);

/* The same for why a released one may really be live. */
const char *ht_family_lacks_source(const struct ht_family *family);

/* Whether a runtime made the step's call, inside a call of another API. */
bool ht_step_is_internal(struct ht_objects *objects, const struct ht_step *step);

/* Whether the process is recording its work into a graph, and not running it. */
bool ht_objects_capturing(struct ht_objects *objects, const struct ht_traced_process *process);

/* "cl_mem 0x5581c0 (4.00 KiB)" or "device memory 0x7f3a00 (1.00 MiB)". */
struct ht_object_name {
    char text[160];
};

struct ht_object_name ht_object_name(const struct ht_object *object);

/* Adds "created by" and, if it has been, "released by". */
void ht_finding_history(struct ht_finding *finding, const struct ht_object *object);

#endif
