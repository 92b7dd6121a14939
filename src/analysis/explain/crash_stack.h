/* The stack that a `hetrace:context` event holds. For one thread. */
#ifndef HT_ANALYSIS_EXPLAIN_CRASH_STACK_H
#define HT_ANALYSIS_EXPLAIN_CRASH_STACK_H

#include "reader/steps.h"

struct ht_crash_stack {
    uint64_t pc, sp;
    HT_VECTOR(struct ht_origin *) frames;        /* innermost first */
    HT_VECTOR(struct ht_origin *) python_frames; /* the same; the caller adds them */
    bool is_whole;
    bool in_handler; /* it passes through a signal's frame */
};

/* The binaries that have been opened. */
struct ht_crash_unwinder;

/* Of the latest step. `*unwinder` starts as NULL. */
struct ht_crash_stack ht_crash_unwind(struct ht_crash_unwinder **unwinder, struct ht_steps *steps);

/* Leaves it empty. */
void ht_crash_stack_free(struct ht_crash_stack *stack);

void ht_crash_unwinder_free(struct ht_crash_unwinder *unwinder);

#endif
