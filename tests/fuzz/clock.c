/* A reader waits some seconds for a host that may still be running. Here that takes no time. */
#include "fuzz.h"

#define LONGEST_WAIT (120 * HT_SECOND)

uint64_t slept_ns;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
uint64_t __real_ht_monotonic_ns(void);

uint64_t __wrap_ht_monotonic_ns(void)
{
    return __real_ht_monotonic_ns() + slept_ns;
}

void __wrap_ht_sleep(uint64_t ns)
{
    slept_ns += ns;
    if (slept_ns > LONGEST_WAIT)
        abort();
}
/* NOLINTEND(bugprone-reserved-identifier) */
