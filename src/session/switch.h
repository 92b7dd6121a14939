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

/*
 * Under --sample and --telemetry, each process says which word it reads, in a file for its PID
 * namespace that has one of these for each pid. A hole in the file stands for the job's switch.
 */
struct ht_switch_choice {
    uint64_t word;     /* an index of the page's `switches` */
    uint64_t since_ns; /* on the monotonic clock */
};

char *ht_switch_choices_path(char path[PATH_MAX], const struct ht_session *session,
                             uint64_t namespace);

/* Keeps the job's state in the trace, for hosts that join later. */
int ht_switch_remember(const char *trace, bool on);
bool ht_switch_recall(const char *trace, bool otherwise);

#endif
