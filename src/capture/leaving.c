/* The drain before `_exit`, `quick_exit` and `exec`. */
#include "capture/leaving.h"

#include "capture/process.h"
#include "capture/worker.h"

#include <stdlib.h>

static _Atomic bool prepared, draining;

static void drain(bool asked)
{
    (void)asked;
    draining = true;
    ht_process_drain();
    draining = false;
}

static struct ht_worker worker = {.job = drain};

void ht_leaving_prepare(void)
{
    if (prepared || atomic_exchange(&prepared, true))
        return;
    ht_worker_start(&worker);

    /* quick_exit ends in libc's own _exit, and not in ours. */
    HT_KEEPING_ERRNO(at_quick_exit(ht_leaving_drain));
}

void ht_leaving_drain(void)
{
    /* A warning that needs no formatting, since a signal handler's stack may be small. */
    if (ht_worker_ask(&worker) == HT_WORKER_LATE)
        ht_session_warn(ht_process.session.page,
                        "a runtime did not answer as its process left by _exit or exec, so the "
                        "last device work has no times");
}

bool ht_leaving_is_draining(void)
{
    return draining;
}

void ht_leaving_forked(void)
{
    prepared = draining = false;
    worker.pid = 0;
    ht_workers_forked();
}
