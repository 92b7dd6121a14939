/* A line on the terminal that says how far the reading of a trace has come. */
#ifndef HT_READER_PROGRESS_H
#define HT_READER_PROGRESS_H

#include "reader/trace.h"

/*
 * Between these two, work that lasts over a second shows its progress, if stderr is a terminal.
 * Only a command calls them, never a library, and not while a traced program has the terminal.
 */
void ht_progress_begin(void);
void ht_progress_end(void);

/* What cursors tell it, from any thread. */
void ht_progress_open(const struct ht_trace *trace, const struct ht_stream *stream);
void ht_progress_add(const struct ht_trace *trace, uint64_t bytes);

#endif
