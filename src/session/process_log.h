/*
 * The process log of a host: when each process began, who signalled it, and how its parent saw it
 * end. It covers processes that make no traced call, and ends that a process cannot note itself.
 *
 * Any process takes the next slot from the session's page, and writes its entry there. A slot that
 * could not be written reads as zeros, or lies past the end of the file.
 */
#ifndef HT_SESSION_PROCESS_LOG_H
#define HT_SESSION_PROCESS_LOG_H

#include "session/session.h"

#define HT_PROCESS_LOG_FILE ".processes"

/* In the folder of a host whose processes --hang-timeout has killed. It holds when, in ticks. */
#define HT_TIMED_OUT_FILE ".timed-out"

/* What happened to `pid`, and what the entry's `other` and `value` then hold. */
enum ht_process_change {
    HT_PROCESS_LAUNCHED = 1, /* it is a launcher's program: the launcher, and the rank */
    HT_PROCESS_FORKED,       /* its parent, and its rank */
    HT_PROCESS_EXECUTED,     /* the same; after vfork or posix_spawn it has no earlier entry */
    HT_PROCESS_SIGNALLED,    /* the sender, and the signal. A negative `pid` is a process group */
    HT_PROCESS_REAPED,       /* who waited for it, and the status that waitpid gives */
    HT_PROCESS_STOPPED,
    HT_PROCESS_CONTINUED,
};

struct ht_process_entry {
    uint64_t ticks;
    uint32_t change;
    int32_t pid, other, value;
    char name[40]; /* of the program that it starts, without its folder; may lack a NUL */
};

char *ht_process_log_path(char path[PATH_MAX], const char *folder);

/* Stamps the entry and writes it. `name` may be NULL. A signal handler may call this. */
void ht_process_log_add(const char *path, struct ht_session_page *page,
                        struct ht_process_entry entry, const char *name);

/* The same for a launcher, which has the stack to make the path on. */
void ht_session_log_process(const struct ht_session *session, struct ht_process_entry entry,
                            const char *name);

/* Whether users and launchers send this signal to end a process. Others are not logged. */
bool ht_signal_is_logged(int number);

#endif
