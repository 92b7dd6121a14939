/*
 * An alternate signal stack for the main thread. When that thread's own stack overflows, no handler
 * could otherwise run, and the crash would have no note.
 */
#ifndef HT_CAPTURE_LENT_STACK_H
#define HT_CAPTURE_LENT_STACK_H

#include <signal.h>

/* Allows lending, now that there are handlers to use the stack. */
void ht_lent_stack_start(void);

/* Called at a traced function's first use. Lends the stack if this is the main thread. */
void ht_lent_stack_offer(void);

/* Called before the program sets an action, for any signal. */
void ht_lent_stack_before_action(const struct sigaction *action);

#endif
