/*
 * The marker ranges that a thread has pushed, by which device work is put down to a range. Each
 * marker API, and each domain of one, has a stack of its own. One list a thread holds them all, in
 * the order of their pushes. Only that thread may call these.
 */
#ifndef HT_CAPTURE_RANGE_H
#define HT_CAPTURE_RANGE_H

#include "schema/base.h"

#define HT_LONGEST_RANGE_NAME 255

struct ht_pushed_range {
    uintptr_t stack; /* tells its stack from the others */
    int depth;       /* in that stack, from 0 */
    const char *domain;
    const void *caller;
    bool is_users;       /* and not a library's */
    uint64_t task_range; /* the one that it was pushed in, or 0 */

    /* For the marker back end. */
    bool is_span;
    uint64_t entry_ticks, started_id;

    char name[HT_LONGEST_RANGE_NAME + 1];
};

/* `domain` must last, or be NULL. If too many are open, it only counts, and returns NULL. */
struct ht_pushed_range *ht_range_push(uintptr_t stack, const char *name, const char *domain,
                                      const void *caller);

/* Pops a range that was only counted, if there is one. */
bool ht_range_pop_counted(void);

/* The last range pushed, and the last of one stack; or NULL. Later ones follow it in memory. */
struct ht_pushed_range *ht_range_last(void);
struct ht_pushed_range *ht_range_top(uintptr_t stack);

void ht_range_remove(struct ht_pushed_range *range);

/* A lasting copy of a name, cut at 255 bytes. */
const char *ht_range_label(const char *name);

/* The label of the user's innermost range, or NULL. */
const char *ht_range_current(void);

/* A range of a task, such as a coroutine. Tasks take turns on a thread, so no stack holds it. */
struct ht_task_range {
    uint64_t id; /* not 0 */
    const char *label;
};

/* Set while any task has a range. Gives the innermost range of the running task, or NULL. */
extern const struct ht_task_range *(*_Atomic ht_range_of_task)(void);

#endif
