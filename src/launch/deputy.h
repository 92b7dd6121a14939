/*
 * A deputy is a launcher that a traced process starts when it finds itself on another host than the
 * hetrace around its mpirun. The process is not its child, and it has no terminal.
 */
#ifndef HT_LAUNCH_DEPUTY_H
#define HT_LAUNCH_DEPUTY_H

#include "launch/meeting.h"

/* Tells the program's processes, wherever they run, how to start one. */
void ht_deputies_allow(const struct ht_meeting *meeting);

/* Lets the waiting process go on, and does a launcher's work until it has ended. */
void ht_deputy_watch(const struct ht_meeting *meeting, pid_t process);

#endif
