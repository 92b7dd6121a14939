/* Finishing the rings of processes that have gone. One thread of a process at a time may do it. */
#ifndef HT_SESSION_SWEEP_H
#define HT_SESSION_SWEEP_H

#include "session/session.h"

/* Visits every file that may be a ring, in the spool and in the host's folder. */
void ht_list_rings(const struct ht_session *session,
                   void (*visit)(const char *folder, const char *name, void *context),
                   void *context);

struct ht_sweep {
    size_t finished, live;
};

/*
 * Finishes and removes each ring whose process is gone. What cannot be written is counted as lost
 * if `discard` is set; otherwise its ring stays, and counts as live.
 */
struct ht_sweep ht_sweep_rings(const struct ht_session *session, bool discard);

/* Whether a launcher or a process that records is still running. Ask on the session's own host. */
bool ht_session_is_live(const struct ht_session *session);

#endif
