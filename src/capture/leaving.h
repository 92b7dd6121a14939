/*
 * Keeping the times of finished device work when a process leaves with no exit handlers: by
 * `_exit`, `quick_exit` or `exec`. The caller may be a signal handler that has interrupted the
 * runtime, so the back ends are drained on a worker, while ht_process_is_exiting is true.
 */
#ifndef HT_CAPTURE_LEAVING_H
#define HT_CAPTURE_LEAVING_H

#include "schema/base.h"

/* Call it once this process has device work. Later calls cost a load. It keeps errno. */
void ht_leaving_prepare(void);

/* Waits for the drain, but not for long. Safe in a signal handler and after vfork; keeps errno. */
void ht_leaving_drain(void);

/* Whether this drain is one of these. An `exec` may fail, so a back end must shut nothing down. */
bool ht_leaving_is_draining(void);

void ht_leaving_forked(void);

#endif
