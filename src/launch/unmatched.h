/* Telling the user of a filter that did nothing. */
#ifndef HT_LAUNCH_UNMATCHED_H
#define HT_LAUNCH_UNMATCHED_H

#include "session/config.h"

/* Call it when a job is over. Reports each item of a filter that matched nothing on any host. */
void ht_report_unmatched(const char *trace, const struct ht_config *config);

#endif
