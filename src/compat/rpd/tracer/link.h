/* A traced process's link to the writer. It holds no descriptor, and any thread may use it. */
#ifndef HT_COMPAT_RPD_TRACER_LINK_H
#define HT_COMPAT_RPD_TRACER_LINK_H

#include "schema/base.h"

/* Whether another copy of hetrace's library traces this process, so that no file is written. */
bool ht_rpd_gives_way(void);

/*
 * Returns once what has been recorded is in the file. A signal handler may call it. After a
 * process has said that it is `leaving`, the writer may end.
 */
void ht_rpd_flush(bool leaving);

#endif
