/*
 * Choosing the class for an event that another release recorded. Its id means nothing here, and
 * several classes may have its name: one for each interface of MPI, or each version of a function.
 */
#ifndef HT_BABELTRACE_LIKENESS_H
#define HT_BABELTRACE_LIKENESS_H

#include "babeltrace/binding.h"

/* Of this build's classes with that name, the one whose fields are most like `layout`; or NULL. */
const struct ht_event_class *ht_class_most_like(struct ht_classes *classes, const char *name,
                                                const bt_field_class *layout);

#endif
