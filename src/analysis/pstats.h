/* A trace's Python calls as the file that cProfile writes and pstats reads. */
#ifndef HT_ANALYSIS_PSTATS_H
#define HT_ANALYSIS_PSTATS_H

#include "reader/trace.h"

/* All threads and processes go into one profile. Reports why not, and returns false. */
bool ht_pstats_write(struct ht_trace *trace, const char *path);

#endif
