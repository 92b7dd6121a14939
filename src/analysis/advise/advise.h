/* Finding where a run wasted time, and writing what to try. For one thread. */
#ifndef HT_ANALYSIS_ADVISE_ADVISE_H
#define HT_ANALYSIS_ADVISE_ADVISE_H

#include "analysis/stood_down.h"

struct ht_advice {
    struct ht_steps steps;
    struct ht_findings findings; /* largest first; the last detail of each says what to try */
    ht_stand_downs stood_down;
    uint64_t run_ns;  /* from the first event to the last */
    uint64_t trivial; /* findings that were left out, as they cost too little */
    bool complete;
};

/*
 * Reads the whole trace, and concludes it. The trace must stay open until the result is freed.
 * `all` keeps findings that cost too little to matter.
 */
void ht_advise(struct ht_advice *advice, struct ht_trace *trace, bool all);

void ht_advice_free(struct ht_advice *advice);

void ht_advice_write_text(const struct ht_advice *advice, struct ht_out *out);
void ht_advice_write_json(const struct ht_advice *advice, struct ht_out *out);

#endif
