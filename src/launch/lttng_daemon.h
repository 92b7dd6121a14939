/* Driving LTTng's session daemon with its own commands. For the keeper of launch/lttng.c. */
#ifndef HT_LAUNCH_LTTNG_DAEMON_H
#define HT_LAUNCH_LTTNG_DAEMON_H

#include "session/sys.h"

#include <sys/types.h>

struct ht_lttng {
    char home[PATH_MAX]; /* a private folder; the daemon's LTTNG_HOME if `is_private` */
    bool is_private;
    pid_t daemon; /* 0 if it is someone else's */
    int users;    /* a lock that all share who use root's daemon, or -1 */
    char session[64];
    char problem[512]; /* after a failure */
};

/* Finds the user's daemon or starts one, and starts a session in it that records one run. */
bool ht_lttng_start(struct ht_lttng *lttng, const char *output, uint64_t job);

/* Writes out what the session holds, and ends it. */
bool ht_lttng_end_session(struct ht_lttng *lttng);

/* Stops the daemon if it is ours. Returns false if others use it, and it must be asked again. */
bool ht_lttng_stop(struct ht_lttng *lttng);

#endif
