/* The kinds of waste, and the evidence that is gathered of each. */
#ifndef HT_ANALYSIS_ADVISE_RULES_H
#define HT_ANALYSIS_ADVISE_RULES_H

#include "analysis/findings.h"

#define HT_MICROSECOND UINT64_C(1000)

/* Up to this size, a transfer's cost is mostly that of making one at all. */
#define HT_SMALL_BYTES (32 << 10)

/* Where several could claim the same moment, the first has it. */
enum ht_waste {
    HT_WASTE_REBUILD,
    HT_WASTE_ALLOCATION,
    HT_WASTE_CREATION,
    HT_WASTE_REDUNDANT,
    HT_WASTE_SMALL,
    HT_WASTE_PAGEABLE,
    HT_WASTE_SYNC,
    HT_WASTE_BLOCKING,
    HT_WASTE_IDLE,
    HT_WASTE_LOW_USE,
    HT_WASTE_HOST_WAIT,
    HT_WASTE_IMBALANCE,
    HT_WASTE_COUNT
};

/* What a function does, as bits. */
enum ht_deed {
    HT_DEED_LAUNCHES = 1,
    HT_DEED_TRANSFERS = 2,
    HT_DEED_WAITS = 4,
    HT_DEED_BUILDS = 8,
    HT_DEED_ALLOCATES = 16, /* or releases */
    HT_DEED_MEETS = 32,     /* it marks a thread's part in a team */
};

/* One kind of waste, at one place, in one process. */
struct ht_suspect {
    enum ht_waste waste;
    struct ht_moment at;
    uint64_t count, bytes;
    uint64_t stake_ns;
    uint64_t whole_ns, part_ns;  /* what the rule's message compares */
    const char *subject;         /* a word of that message, which lasts as the steps do */
    struct ht_moment other;      /* a second call that has a part in it, or zero */
    char *message;               /* in place of the rule's own, or NULL */
    const char *cure;            /* the same */
    ht_ranks ranks;              /* that are involved, besides its own */
    uint64_t unchanged, changed; /* of repeated copies: how their comparisons came out */

    uint64_t memo; /* for the rule that gathers it */
};

struct ht_waste_rule {
    struct ht_rule rule;
    char *(*describe)(const struct ht_suspect *suspect);
    const char *other; /* what to call a suspect's `other` */
    const char *cure;
    uint64_t least; /* how many times make a habit */
    unsigned needs; /* the deeds that it must see */
    bool needs_device_times;
    bool reads_silence; /* it argues from what did not happen, so any hole in the trace misleads */
};

extern const struct ht_waste_rule ht_waste_rules[HT_WASTE_COUNT];

static inline double ht_percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

#endif
