/* Running the program as our child, so that neither it nor its user can tell. */
#ifndef HT_LAUNCH_CHILD_H
#define HT_LAUNCH_CHILD_H

#include "session/session.h"

#include <sys/types.h>

/* Holds back the signals that would end us, from before the trace is made until it is finished. */
void ht_signals_hold(void);

/* Lets Ctrl-C and the like end us again, once nothing is left to clean up but files. */
void ht_signals_release(void);

/*
 * Runs the program to its end while its rings are drained. Returns its exit status, or -errno if
 * it could not be executed.
 */
int ht_child_run(const char *path, char **argv, const struct ht_session *session);

/* Forks the helper that writes rings out as they fill. It runs until it is killed. */
pid_t ht_drainer_start(const struct ht_session *session);

/*
 * Forks a helper that holds none of our descriptors but `keep`. It dies with us, unless it is to
 * be `detached`. Returns as fork does.
 */
pid_t ht_helper_fork(int keep, bool detached);

#endif
