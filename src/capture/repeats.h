/* Evidence for `redundant-transfer`: whether a copy moved the same data as the one before it. */
#ifndef HT_CAPTURE_REPEATS_H
#define HT_CAPTURE_REPEATS_H

#include "capture/call.h"

/* The cost of a smaller copy is mostly that of the call, which is another rule's business. */
#define HT_REPEATS_LEAST_BYTES ((32 << 10) + 1)

void ht_repeats_follow(const struct ht_call *call, const void *host, uint64_t bytes, bool is_there);

/*
 * Any thread calls this after a copy between host and device has succeeded. `is_there` says that
 * the data is in `host` by now, as it is not in a download that is still to run.
 */
static inline void ht_repeats_copied(const struct ht_call *call, const void *host, uint64_t bytes,
                                     bool is_there)
{
    if (HT_UNLIKELY(bytes >= HT_REPEATS_LEAST_BYTES))
        ht_repeats_follow(call, host, bytes, is_there);
}

/*
 * These enclose a call that copies by way of another traced API, as cudaMemcpy does by the
 * driver's. The thread's last copy in between is compared at the end, and so adds nothing to that
 * call's time.
 */
void ht_repeats_defer(void);
void ht_repeats_resume(void);

#endif
