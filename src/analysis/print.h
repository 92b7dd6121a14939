/* Every event, one a line, in the order of time. */
#ifndef HT_ANALYSIS_PRINT_H
#define HT_ANALYSIS_PRINT_H

#include "analysis/values.h"

struct ht_print_options {
    struct ht_value_style style;
    bool all; /* in text too, show the tracer's own events and calls kept only for bookkeeping */
    uint64_t from_ns, to_ns; /* both included */
};

void ht_print(struct ht_trace *trace, const struct ht_print_options *options, struct ht_out *out);

#endif
