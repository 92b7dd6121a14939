/* The C that depends on the processor. The assembly is in capture/machine.S and capture/stub.h. */
#ifndef HT_SESSION_MACHINE_H
#define HT_SESSION_MACHINE_H

#include <stdint.h>

#if defined(__x86_64__)

#define HT_COUNTER_CLOCKSOURCE "tsc"

static inline uint64_t ht_counter(void)
{
    return __builtin_ia32_rdtsc();
}

/* The compiler's builtin would only fetch the line for reading. */
static inline void ht_prefetch_to_write(const void *address)
{
    __asm__("prefetchw %a0" : : "p"(address));
}

#elif defined(__aarch64__)

#define HT_COUNTER_CLOCKSOURCE "arch_sys_counter"

static inline uint64_t ht_counter(void)
{
    uint64_t value;

    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(value));
    return value;
}

static inline void ht_prefetch_to_write(const void *address)
{
    __builtin_prefetch(address, 1);
}

#else
#error "hetrace runs on x86-64 and AArch64"
#endif

#endif
