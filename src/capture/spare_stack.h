/*
 * Work that needs more stack than the program may have left, as on a fiber of 4 KiB, runs on a
 * spare stack of ours. Any thread may call these, in a signal handler too. Both keep errno.
 */
#ifndef HT_CAPTURE_SPARE_STACK_H
#define HT_CAPTURE_SPARE_STACK_H

#include "capture/stacks.h"

/* For our own slow paths. Signals are blocked, so no handler finds itself on a strange stack. */
void ht_on_spare_stack(void (*work)(void *argument), void *argument);

/*
 * For work that is too frequent to block signals for, or that calls a runtime or a tool. The work
 * stays on the thread's own stack where that is ample: a garbage collector that stops threads with
 * a signal, or a callback into a JVM, counts on being there.
 */
void ht_on_ample_stack(void (*work)(void *argument), void *argument);

#endif
