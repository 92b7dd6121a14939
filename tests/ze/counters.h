/* What Level Zero 1.17 says of counter-based events, which the packaged header is too old for. */
#ifndef TESTS_ZE_COUNTERS_H
#define TESTS_ZE_COUNTERS_H

#include <stdint.h>

enum { COUNTER_IMMEDIATE = 1, COUNTER_HOST_VISIBLE = 4, COUNTER_TIMESTAMP = 16 };
enum { COUNTER_POOL_DESC = 0x20014, COUNTER_EVENT_DESC = 0x2003a };

/* The struct that extends a pool's description is the first three members of this. */
struct counter_event_desc {
    uint32_t stype;
    const void *next;
    uint32_t flags, signal, wait;
};

#endif
