/*
 * One process's time, shared out so that no moment counts twice. A moment in which a kernel runs is
 * nobody's waste. Any other goes to the first rule that claims it, or else to the gap that it is
 * in.
 *
 * Device work is reported late, so stretches wait here, and are settled in the order of time.
 */
#ifndef HT_ANALYSIS_ADVISE_LEDGER_H
#define HT_ANALYSIS_ADVISE_LEDGER_H

#include "analysis/advise/rules.h"

/* A gap in the device's work is long from here on. */
#define HT_LONG_GAP HT_MILLISECOND

/* A claim's level is HT_LEVEL_CLAIM plus its waste. */
enum {
    HT_LEVEL_KERNEL,
    HT_LEVEL_CLAIM,
    HT_LEVEL_COPY = HT_LEVEL_CLAIM + HT_WASTE_IDLE,
    HT_LEVEL_WAKING,  /* a long wait, from which the host can be slow to return */
    HT_LEVEL_WITNESS, /* a long call, which may explain a gap, and takes no time */
};

struct ht_stretch {
    uint64_t begin_ns, end_ns;
    uint64_t submitted_ns;      /* of device work */
    struct ht_suspect *suspect; /* that claims it; of device work, that a long gap before it is */
    const char *name;           /* of a witness */
    int level;
};

/* Zero is empty, and `free(waiting.items)` ends one. */
struct ht_ledger {
    HT_VECTOR(struct ht_stretch) waiting;
    uint64_t settled_ns;
    struct ht_stretch furthest[HT_LEVEL_WITNESS]; /* at each level */

    uint64_t first_kernel_ns, last_work_ns;
    uint64_t kernel_ns, work_ns; /* in which any ran; the second from the first kernel on */
    uint64_t late_ns;            /* of kernels that were reported after their time was settled */
    struct ht_suspect short_gaps;

    uint64_t unclaimed_ns, witnessed_ns; /* in the present gap */
    const char *witness;
};

/* Settles the older half once `limit` are waiting. */
void ht_ledger_add(struct ht_ledger *ledger, struct ht_stretch stretch, size_t limit);

void ht_ledger_close(struct ht_ledger *ledger);

#endif
