/* One HTML page on a whole run, which needs nothing outside itself. One at a time in a process. */
#ifndef HT_ANALYSIS_REPORT_REPORT_H
#define HT_ANALYSIS_REPORT_REPORT_H

#include "reader/trace.h"
#include "util/out.h"

/* Call it before the trace is opened, so that the page has the warnings of that too. */
void ht_page_hear_warnings(void);

/* Reads the whole trace several times, and concludes it. `name` is what the user called it. */
void ht_page_write(struct ht_trace *trace, const char *name, struct ht_out *out);

#endif
