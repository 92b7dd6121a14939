/*
 * Whether tracing is on. The job has a switch, and a process may set its own against it; whichever
 * was set last counts. Any thread or process may call these.
 */
#ifndef HT_SESSION_SWITCH_H
#define HT_SESSION_SWITCH_H

#include "session/session.h"

/* Sets it for every process on the host. */
void ht_switch_set(struct ht_session_page *page, bool on);

/* A word for one process to read, which says `on` until the job's switch is next set. */
const _Atomic uint32_t *ht_switch_choose(struct ht_session_page *page, bool on);

/* Keeps the job's state in the trace, for hosts that join later. */
int ht_switch_remember(const char *trace, bool on);
bool ht_switch_recall(const char *trace, bool otherwise);

#endif
