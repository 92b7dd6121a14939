/* A thread's whole stack: native frames, with Python's in place of the interpreter's own. */
#ifndef HT_INSPECT_STACK_H
#define HT_INSPECT_STACK_H

#include "inspect/context.h"

/*
 * Replaces `frames`, outermost first. A context with no registers gives the Python frames alone.
 * `tid` is the id that the thread itself knows; see ht_proc_own_id.
 * `python_state` starts as 0, and is kept for the thread from one call to the next.
 *
 * For a thread that has crashed, give its registers and the copy of its stack; if its process is
 * gone too, a subject from ht_subject_open_dead.
 */
void ht_stack_take(struct ht_subject *subject, pid_t tid, const struct ht_context *context,
                   uint64_t *python_state, ht_frames *frames);

/* Appends a frame that is no function, such as "[in the kernel]". */
void ht_stack_note(struct ht_images *images, const char *note, ht_frames *frames);

#endif
