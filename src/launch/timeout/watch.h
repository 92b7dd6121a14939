/*
 * Whether a job makes progress on this host, seen from outside: in the newest events of its rings,
 * and then in /proc. The job itself does nothing for it. For one thread.
 */
#ifndef HT_LAUNCH_TIMEOUT_WATCH_H
#define HT_LAUNCH_TIMEOUT_WATCH_H

#include "analysis/explain/blocking.h"
#include "util/ranks.h"

#include <sys/types.h>

/* One ring, and the thread that last wrote to it. Times are monotonic. */
struct ht_watched_ring {
    struct ht_ring *ring;
    struct ht_stream stream;
    uint64_t listed, followed; /* the latest look in which it was */
    uint64_t sequence, index;  /* of the packet last read, and of the next event */
    struct ht_place place;

    pid_t tid;
    bool has_called;
    HT_VECTOR(const struct ht_event_class *) open; /* but for markers and Python's calls */
    uint64_t event_ns;                             /* of the latest that polls do not account for */
    uint64_t poll_ns, poll_period_ns, polled;      /* `polled` is the look that saw it */
    bool polls_device;
};

struct ht_watched_process {
    pid_t pid;
    int rank;
    enum { HT_OWNER_UNSURE, HT_OWNER_OTHER, HT_OWNER_HETRACE, HT_OWNER_MPIRUN, HT_OWNER_JOB } owner;
    uint64_t listed;
    struct ht_dict clocks; /* each thread's CPU time, by tid */
    uint64_t used, bytes, since_ns;
};

struct ht_watch {
    const struct ht_session *session;
    uint64_t looks, now_ns;
    uint64_t progress_ns; /* when there last was any */
    uint64_t certain_ns;  /* up to when it is certain that there was no more */
    bool has_waiter;

    struct ht_trace *trace; /* for its classes */
    uint64_t metadata_size;
    uint8_t *kinds;  /* by serial */
    bool was_moving; /* at the last look, so that this one may pass over events */
    bool is_flooded; /* this look read many packets of a ring, and found no progress */
    bool studies;    /* set by the caller now and then: only a wait that ends counts as moving */
    struct ht_dict rings, ring_of_thread, processes;
    uint64_t listings, listed_ns;
    pid_t busy_pid, busy_tid; /* the thread that last showed progress in /proc */
};

/* Each returns true as soon as it finds progress since the last look, and so spares the rest. */
bool ht_watch_rings(struct ht_watch *watch);
bool ht_watch_processes(struct ht_watch *watch);

/* What the thread is in: HT_BLOCKING_REGION if it runs its own code. `ring` may be NULL. */
enum ht_blocking ht_watch_standing(const struct ht_watch *watch,
                                   const struct ht_watched_ring *ring);

/* Brings `processes` up to date. Returns whether any of the job's have come or gone. */
bool ht_watch_list_processes(struct ht_watch *watch);

/* Makes the next listing look at every process anew, since a pid may have passed to another. */
void ht_watch_forget_processes(struct ht_watch *watch);

/* Kills the job's processes on this host, and notes in the trace when that was. */
void ht_watch_end_job(struct ht_watch *watch);

/* For a launcher that is a rank, before it exits from a job that was ended. */
void ht_take_leave_of_hydra(void);

#endif
