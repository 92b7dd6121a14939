/* Finding the processes of a live run that are stopped, which they cannot say themselves. */
#ifndef HT_LAUNCH_STOPPED_H
#define HT_LAUNCH_STOPPED_H

#include "session/session.h"

#include <sys/types.h>

/* The parent tells the process from another that has its pid. A debugger's stop does not count. */
bool ht_process_is_stopped(pid_t pid, pid_t parent);

/*
 * Brings the process log of this host up to date with which processes are stopped. Returns whether
 * any of its processes is still there.
 */
bool ht_log_stopped_processes(const struct ht_session *session);

#endif
