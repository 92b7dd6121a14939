/* A thread's native frames. */
#ifndef HT_INSPECT_UNWIND_H
#define HT_INSPECT_UNWIND_H

#include "inspect/context.h"

/* Appends them, innermost first. Returns whether they reach the start of the thread. */
bool ht_unwind(struct ht_subject *subject, const struct ht_context *context, ht_frames *frames);

#endif
