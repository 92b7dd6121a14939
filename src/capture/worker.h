/*
 * A thread of ours that calls a runtime on the program's behalf. Whoever asks it waits only so
 * long, so a runtime that blocks cannot stall the program. It takes no signal, and does not keep a
 * process alive whose own threads have all ended.
 */
#ifndef HT_CAPTURE_WORKER_H
#define HT_CAPTURE_WORKER_H

#include "schema/base.h"

#define HT_WORKER_NAME "hetrace-worker"
#define HT_WORKER_TIMEOUT_SECONDS 2

struct ht_worker {
    /* Runs whenever someone asks, and also unasked every `period_ns` if that is not 0. */
    void (*job)(bool asked);
    uint64_t period_ns;

    _Atomic int32_t pid; /* of the process that has the thread, or 0 */
    _Atomic int32_t tid;
    _Atomic uint32_t asked, done; /* futexes */
    _Atomic bool overdue;
};

/* Starts the thread, unless this process has it. Returns 0 or an errno value, and keeps errno. */
int ht_worker_start(struct ht_worker *worker);

/* Has the job run soon, and does not wait for it. */
void ht_worker_wake(struct ht_worker *worker);

enum ht_worker_answer {
    HT_WORKER_DONE,
    HT_WORKER_ABSENT, /* as in the child of a fork or a vfork, and on the worker's own thread */
    HT_WORKER_LATE,   /* from then on at once, until the job has returned */
};

/* Waits for a run of the job that begins after this call. A signal handler may call it. */
enum ht_worker_answer ht_worker_ask(struct ht_worker *worker);

/* In a forked child, which has none of its parent's workers. */
void ht_workers_forked(void);

#endif
