/*
 * How the launchers of one job share a trace. They meet only in its folder. None waits for
 * another's program: whoever leaves last, on the host and then in the job, does the rest. Every
 * wait for another host has a limit.
 */
#ifndef HT_LAUNCH_MEETING_H
#define HT_LAUNCH_MEETING_H

#include "session/job.h"
#include "session/session.h"

#include <sys/stat.h>
#include <sys/types.h>

struct ht_meeting {
    struct ht_job job;
    char trace[PATH_MAX]; /* absolute */
    bool temporary;
    bool made_folder; /* the folder of -o was not there before */
    bool is_deputy;   /* see deputy.h: it has no stderr, and the job is not its to end */
    struct ht_session session;
    int status_override; /* a companion may set it, in place of the program's exit status */
    pid_t heir;
    int presence; /* a shared lock that says this launcher is still here */
};

struct ht_meeting_options {
    const char *output; /* NULL for a temporary trace */
    const struct ht_config *config;
    bool starts_remote_ranks;
};

/* Reports why not, and returns false. */
bool ht_meeting_join(struct ht_meeting *meeting, const struct ht_meeting_options *options);

/* Joins the run that HETRACE_SESSION names, as a deputy. Reports why not, and returns false. */
bool ht_meeting_deputise(struct ht_meeting *meeting, const struct ht_config *config);

/* Returns true to the last launcher of the whole job. */
bool ht_meeting_leave(struct ht_meeting *meeting);

/* Removes the trace of a run that never started, or a temporary one. */
void ht_meeting_discard(const struct ht_meeting *meeting);

/* The lock that launchers hold while they use a session. Returns its descriptor, or -errno. */
int ht_presence_open(const struct ht_session *session);

/* Whether it is a folder of this user's, and no link to one. It fills in `status`. */
bool ht_is_own_folder(const char *folder, struct stat *status);

#endif
