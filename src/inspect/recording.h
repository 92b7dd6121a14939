/* Whether a process is recording, seen from outside: by the job's switch, or by its own. */
#ifndef HT_INSPECT_RECORDING_H
#define HT_INSPECT_RECORDING_H

#include "inspect/procfs.h"
#include "session/session.h"

/*
 * For how long, at most, the process has been recording without a pause: 0 if it is stopped now.
 * Any thread may call it.
 */
uint64_t ht_recording_for(const struct ht_session *session, struct ht_own_id process);

#endif
