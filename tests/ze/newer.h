/* What Level Zero 1.17 and Intel's driver define, and the packaged header is too old for. */
#ifndef TESTS_ZE_NEWER_H
#define TESTS_ZE_NEWER_H

#include <stdint.h>

enum { QUEUE_IN_ORDER = 2, LIST_IN_ORDER = 8, LIST_CLONEABLE = 16, MUTABLE_LIST_DESC = 0x20016 };
enum { QUERY_TRUE = 0x78000022, QUERY_TRUE_EXP = 0x7fff0000 };

enum {
    COUNTER_IMMEDIATE = 1,
    COUNTER_REGULAR = 2,
    COUNTER_HOST_VISIBLE = 4,
    COUNTER_TIMESTAMP = 16
};
enum {
    COUNTER_POOL_DESC = 0x20014,
    COUNTER_EVENT_DESC = 0x2003a,
    ZEX_COUNTER_EVENT_DESC = 0x3001c
};

/* The struct that extends a pool's description is the first three members of this. */
struct counter_event_desc {
    uint32_t stype;
    const void *next;
    uint32_t flags, signal, wait;
};

#endif
