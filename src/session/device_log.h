/*
 * The device log of a host: which hardware each process means by each of its device numbers. It
 * stands apart from the events so that a reader knows all devices before it reads any work.
 *
 * Any process takes the next slot from the session's page, and writes its entry there.
 */
#ifndef HT_SESSION_DEVICE_LOG_H
#define HT_SESSION_DEVICE_LOG_H

#include "session/session.h"

#define HT_DEVICE_LOG_FILE ".devices"

/* Later devices keep their process's own numbers. */
#define HT_MOST_DEVICE_ENTRIES 65536U

/* Each text ends with a NUL, and is empty where the runtime does not tell. */
struct ht_device_entry {
    uint32_t process;  /* its number on the host; 0 for the sampler of --telemetry */
    uint32_t number;   /* the process's own */
    uint32_t unmasked; /* what that would be with no variable such as CUDA_VISIBLE_DEVICES */
    char api[16];      /* for the sampler, the counters' source; empty in a slot that was lost */
    char uuid[40], address[20], part[16], name[88];
};

char *ht_device_log_path(char path[PATH_MAX], const char *folder);

/* Rewrites the address, in `entry` too, as Linux spells it. */
void ht_device_log_add(const struct ht_session *session, struct ht_device_entry *entry);

#endif
