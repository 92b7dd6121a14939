/* Running the program as our child, so that neither it nor its user can tell. */
#ifndef HT_LAUNCH_CHILD_H
#define HT_LAUNCH_CHILD_H

#include "launch/meeting.h"

#include <sys/types.h>

/* Zero unless a signal ended the program. */
struct ht_child_end {
    int signal;
    bool dumped_core;
    bool reached_launcher; /* the launcher was sent that signal too */
};

/*
 * Runs the program to its end while its rings are drained. Returns its exit status, 128 + N if it
 * died of signal N, or -errno if it could not be executed.
 */
int ht_child_run(const char *path, char **argv, const struct ht_meeting *meeting,
                 struct ht_child_end *end);

/* Forks the helper that writes rings out as they fill. It runs until it is killed. */
pid_t ht_drainer_start(const struct ht_session *session);

/*
 * Forks a helper that holds none of our descriptors but `keep`. It dies with us, unless it is to
 * be `detached`. Returns as fork does.
 */
pid_t ht_helper_fork(int keep, bool detached);

#endif
