/* The tally's rows from --sample: a section for running threads, and one for waiting ones. */
#ifndef HT_ANALYSIS_TALLY_SAMPLES_H
#define HT_ANALYSIS_TALLY_SAMPLES_H

#include "analysis/tally.h"
#include "reader/cursor.h"

/* Takes all the events of a sampler's stream, from the packet that the cursor has just opened. */
void ht_tally_add_sampler(struct ht_tally *tally, struct ht_cursor *cursor);

/* Prints the table of one such section. */
void ht_tally_write_samples(const struct ht_tally *tally, const struct ht_tally_table *source,
                            struct ht_out *out);

#endif
