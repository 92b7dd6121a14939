/* How long the program that hetrace launched ran, and how it ended. */
#ifndef HT_READER_RUN_H
#define HT_READER_RUN_H

#include "reader/trace.h"

struct ht_run {
    /* 0 if the trace does not say: it had no launcher, is live or cut off, or is of format 1. */
    uint64_t elapsed_ns;

    /* With a launcher for each rank, this is the first rank seen to fail, if any was. */
    bool has_exit;
    int status, signal; /* one of them is 0 */
};

struct ht_run ht_run_read(const struct ht_trace *trace);

#endif
