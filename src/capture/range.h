/* Each thread's stack of marker ranges, by which device work is put down to the range it is from.
 */
#ifndef HT_CAPTURE_RANGE_H
#define HT_CAPTURE_RANGE_H

#include "schema/base.h"

/* Each returns the range's depth, from 0; or -1 if there is none to pop. */
int ht_range_push(const char *name);
int ht_range_pop(void);

/* A lasting copy of a name, cut at 255 bytes. */
const char *ht_range_label(const char *name);

/* The label of the innermost range, or NULL. */
const char *ht_range_current(void);

/* A range of a task, such as a coroutine. Tasks take turns on a thread, so no stack holds it. */
struct ht_task_range {
    uint64_t id; /* not 0 */
    const char *label;
};

/* Set while any task has a range. Gives the innermost range of the running task, or NULL. */
extern const struct ht_task_range *(*_Atomic ht_range_of_task)(void);

#endif
