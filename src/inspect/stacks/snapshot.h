/* The stack of every thread of a job on this host, at about one moment. The job runs on. */
#ifndef HT_INSPECT_STACKS_SNAPSHOT_H
#define HT_INSPECT_STACKS_SNAPSHOT_H

#include "inspect/stack.h"
#include "session/session.h"

struct ht_thread_stack {
    pid_t pid;
    pid_t tid; /* as the thread knows it, and its calls carry it */
    int rank;
    const char *executable;
    bool waiting;
    ht_frames frames; /* outermost first */
};

/* It owns all that it points to. */
struct ht_snapshot {
    HT_VECTOR(struct ht_thread_stack) threads;
    struct ht_map problems; /* its keys are sentences on what could not be seen, and why */
    struct ht_images images;
};

/* One thread of a process at a time may call it. */
void ht_snapshot_take(struct ht_snapshot *snapshot, const struct ht_session *session);
void ht_snapshot_free(struct ht_snapshot *snapshot);

#endif
