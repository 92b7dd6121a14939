/*
 * The stacks that the program calls from: a thread's own, and those of its fibers. Each function
 * answers for the calling thread, and may be used in a signal handler.
 */
#ifndef HT_CAPTURE_STACKS_H
#define HT_CAPTURE_STACKS_H

#include "schema/base.h"

/* What a back end's hook may need, with the runtime's functions that it calls. */
#define HT_AMPLE_STACK ((uintptr_t)256 << 10)

struct ht_address_range {
    uintptr_t low, size;
};

static inline bool ht_range_holds(struct ht_address_range range, uintptr_t address)
{
    return address - range.low < range.size;
}

/* The part of the thread's own stack that has HT_AMPLE_STACK below it. Empty until it is known. */
extern __thread struct ht_address_range ht_ample_stack __attribute__((tls_model("initial-exec")));

HT_INLINE bool ht_stack_is_ample(void)
{
    char here;

    return ht_range_holds(ht_ample_stack, (uintptr_t)&here);
}

/* The stack that the thread was started on; empty if its bounds cannot be found. */
struct ht_address_range ht_own_stack(void);

enum ht_likelihood { HT_NO, HT_PROBABLY, HT_YES };

/* Whether two addresses, of which `low` is the lower, lie on one stack. */
enum ht_likelihood ht_on_one_stack(uintptr_t low, uintptr_t high);

/* The alternate stack, while a signal handler runs on it; else empty. Costs a system call. */
struct ht_address_range ht_signal_stack(void);

#endif
