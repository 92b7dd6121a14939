/* How a reader tells a run that goes on from one that was cut off, without disturbing either. */
#ifndef HT_SESSION_LIVENESS_H
#define HT_SESSION_LIVENESS_H

#include "schema/base.h"

/* Says that a launcher is there, for as long as `page`, a descriptor of a spool's page, is open. */
void ht_spool_mark_in_use(int page);

/* Whether a launcher or a process is recording into a host's folder, as far as its locks show. */
bool ht_host_is_live(const char *folder);

#endif
