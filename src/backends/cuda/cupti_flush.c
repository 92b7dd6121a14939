/* The worker that flushes CUPTI and reports its records. */
#include "backends/cuda/cuda.h"
#include "backends/cuda/cupti_parts.h"
#include "capture/switch_history.h"
#include "capture/worker.h"

/* CUPTI's own periodic flush gives only full buffers, which a killed process would never see. */
#define FLUSH_EVERY (200 * HT_MILLISECOND)

/* A buffer that CUPTI has held for this long is waiting for slow work, or for work that hangs. */
#define WITHHELD_NS HT_SECOND

#define AWAIT_NS HT_SECOND

static _Atomic unsigned tasks;
static _Atomic bool recording;

/* The rest is the worker's own. */
static __thread enum { IDLE, WORKING, FLUSHING } doing __attribute__((tls_model("initial-exec")));
static uint64_t flushed_ns;
static struct {
    uint64_t launches, records, since_ns;
    bool reads_in_place;
} progress;

void ht_cupti_set_recording(bool on)
{
    recording = on;
}

bool ht_cupti_is_recording(void)
{
    return recording;
}

static void read_returned(void)
{
    ht_switch_history_update();
    progress.records += ht_cupti_read_returned();
}

static void flush(uint32_t flags)
{
    size_t dropped = 0;

    doing = FLUSHING;
    int result = recording ? ht_cupti.ActivityFlushAll(flags) : CUPTI_SUCCESS;
    doing = WORKING;
    flushed_ns = ht_monotonic_ns();
    if (recording && result != CUPTI_SUCCESS)
        ht_warn("CUPTI cannot flush its records: %.60s (%d); some device work is not timed",
                ht_cupti_error_name(result), result);
    if (recording && ht_cupti.ActivityGetNumDroppedRecords(0, 0, &dropped) == CUPTI_SUCCESS &&
        dropped)
        ht_session_lose(ht_process.session.page, dropped, -ENODATA);
    read_returned();
}

/*
 * A default flush withholds each buffer that has an unfinished record (cupti_activity.h), and with
 * it the work that ended before a kernel hung. A forced flush would cost the times of all that is
 * merely slow. So the finished records are read where they lie. No header promises that CUPTI has
 * filled them in by then; if it never has, the flush is forced just before --hang-timeout strikes.
 */
static void look_past_slow_work(void)
{
    uint64_t timeout = ht_process.config.hang_timeout_ns;
    size_t read = ht_cupti_read_withheld(timeout ? HT_MIN(timeout / 3, WITHHELD_NS) : WITHHELD_NS);

    progress.reads_in_place |= read > 0;
    if (progress.records || progress.launches != ht_cupti_launch_count() ||
        !ht_cupti_holds_buffers()) {
        progress.launches = ht_cupti_launch_count();
        progress.records = 0;
        progress.since_ns = flushed_ns;
    } else if (timeout && !progress.reads_in_place &&
               flushed_ns - progress.since_ns + 2 * FLUSH_EVERY >= timeout / 4 * 3) {
        flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    }
}

/* A forced flush gives work in flight no times, and CUPTI never delivers its records again. */
static void await_work_in_flight(void)
{
    for (uint64_t began = ht_monotonic_ns(); recording; ht_sleep(2 * HT_MILLISECOND)) {
        flush(0);
        if (!ht_cupti_holds_buffers() || flushed_ns - began >= AWAIT_NS)
            return;
    }
}

/* Returns whether there were any. */
static bool do_tasks(void)
{
    unsigned asked = atomic_exchange(&tasks, 0);

    read_returned();
    if (asked & HT_CUPTI_AWAIT)
        await_work_in_flight();
    if (asked & HT_CUPTI_DISABLE && recording)
        ht_cupti_disable_records();
    if (asked & HT_CUPTI_EMPTY)
        flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    if (asked & HT_CUPTI_SALVAGE)
        ht_cupti_read_withheld(0);
    if (asked & (HT_CUPTI_DISABLE | HT_CUPTI_SALVAGE))
        recording = false;
    if (asked & (HT_CUPTI_EMPTY | HT_CUPTI_SALVAGE))
        ht_cupti_retire_all();
    return asked;
}

/*
 * A flush reads device memory, which might break a capture in the global mode. The driver is left
 * alone while nothing is recorded, since the process may be tearing it down.
 */
static void work(bool woken)
{
    bool was_recording = recording;
    int mode = was_recording ? ht_cuda_relax_capture_mode() : 0;

    doing = WORKING;
    if (!do_tasks() && recording && (!woken || ht_monotonic_ns() - flushed_ns >= FLUSH_EVERY)) {
        flush(0);
        look_past_slow_work();
        ht_cupti_retire_finished();
    }
    if (was_recording)
        ht_cuda_restore_capture_mode(mode);
    else
        ht_cupti_take_back();
    doing = IDLE;
}

static struct ht_worker worker = {.job = work, .period_ns = FLUSH_EVERY};

int ht_cupti_worker_start(void)
{
    flushed_ns = ht_monotonic_ns();
    return ht_worker_start(&worker);
}

void ht_cupti_worker_wake(void)
{
    if (doing == IDLE)
        ht_worker_wake(&worker);
}

void ht_cupti_worker_ask(unsigned asked)
{
    tasks |= asked;

    /* A fatal error may come inside our own flush. After pthread_exit, the worker may be gone. */
    enum ht_worker_answer answer = ht_worker_ask(&worker);
    if (doing == FLUSHING && asked == HT_CUPTI_SALVAGE)
        do_tasks();
    else if (doing == IDLE && answer == HT_WORKER_ABSENT)
        work(true);
    else if (answer == HT_WORKER_LATE)
        ht_warn("CUPTI's flush did not return in %d s, so the last device work is not timed",
                HT_WORKER_TIMEOUT_SECONDS);
}
