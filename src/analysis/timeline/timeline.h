/* A trace as a picture for Perfetto or Chrome's viewer: one pass, in bounded memory. */
#ifndef HT_ANALYSIS_TIMELINE_H
#define HT_ANALYSIS_TIMELINE_H

#include "reader/trace.h"

enum ht_timeline_format { HT_TIMELINE_PERFETTO, HT_TIMELINE_CHROME };

/* Zero is the whole trace, for Perfetto. */
struct ht_timeline_options {
    enum ht_timeline_format format;
    uint64_t from_ns, to_ns; /* from the epoch; a `to_ns` of 0 is the end */
};

/* The format that a file's name asks for. Returns false if it asks for none. */
bool ht_timeline_format_of(const char *path, enum ht_timeline_format *format);

/* Reads the trace to its end, and concludes it. Reports why not, and returns false. */
bool ht_timeline_write(struct ht_trace *trace, const struct ht_timeline_options *options,
                       const char *path);

#endif
