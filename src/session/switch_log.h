/*
 * The switch log of a host: when tracing was started and stopped. Readers need it because a range
 * that stays open across a stop has calls inside it that the trace does not show.
 *
 * Any process takes the next slot from the session's page, and writes its entry there.
 */
#ifndef HT_SESSION_SWITCH_LOG_H
#define HT_SESSION_SWITCH_LOG_H

#include "session/session.h"

#define HT_SWITCH_LOG_FILE ".switches"

/* Later switches are not logged. */
#define HT_MOST_SWITCHES (UINT32_C(1) << 20)

struct ht_switch_entry {
    uint64_t ticks;   /* 0 in a slot that could not be written */
    uint32_t process; /* its number on the host, or 0 for the whole job */
    uint32_t on : 1;
    uint32_t tid : 31; /* 0 for all of the process */
};

char *ht_switch_log_path(char path[PATH_MAX], const char *folder);
void ht_switch_log_add(const char *path, struct ht_session_page *page, uint32_t process,
                       int32_t tid, bool on);

#endif
