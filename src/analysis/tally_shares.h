/*
 * A tally whose reading is shared among processes of the same build. One has opened the trace. It
 * gives each, itself too, a task, and adds up what they return. Both are bytes, to be sent anyhow.
 */
#ifndef HT_ANALYSIS_TALLY_SHARES_H
#define HT_ANALYSIS_TALLY_SHARES_H

#include "analysis/tally.h"

struct ht_tally_shares {
    struct ht_tally *tally;
    size_t count;
    HT_VECTOR(struct ht_host *) hosts; /* those that have streams */
};

/* Begins `tally`, which ht_tally_finish ends once every share has been added. */
void ht_shares_open(struct ht_tally_shares *shares, size_t count, struct ht_tally *tally,
                    const struct ht_trace *trace, const struct ht_tally_options *options);
void ht_shares_close(struct ht_tally_shares *shares);

/* These return bytes for the caller to free. A result is empty if the task cannot be done here. */
char *ht_share_task(const struct ht_tally_shares *shares, size_t share, size_t *size);
char *ht_share_work(const char *task, const struct ht_tally_options *options, size_t *size);

void ht_share_add(struct ht_tally_shares *shares, size_t share, struct ht_trace *trace,
                  const char *result);

#endif
