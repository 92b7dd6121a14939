/* The pool of our signals, and which of the program's each stands for. */
#include "backends/hsa/work.h"

#include "capture/table.h"

/* Bounds our memory and our share of the runtime's signals. Work past it is counted as lost. */
#define MOST_WORKS 65536

static struct pool {
    struct ht_lock lock;
    struct ht_hsa_work *unused, *_Atomic last_made;
    size_t made;
    _Atomic uint32_t generation; /* how often the runtime has shut down, ending every signal */
    struct ht_table stand_ins;   /* by the program's signal; each entry holds its work */
} pool;

static struct ht_hsa_work *take_or_make(void)
{
    if (!ht_lock(&pool.lock))
        return NULL;

    struct ht_hsa_work *work = pool.unused;
    if (work) {
        pool.unused = work->next;
    } else if (pool.made < MOST_WORKS && (work = ht_keep(sizeof *work))) {
        work->made_before = pool.last_made;
        pool.last_made = work;
        pool.made++;
    }
    ht_unlock(&pool.lock);
    return work;
}

void ht_hsa_work_lost(const char *request, hsa_status_t status)
{
    static _Atomic bool warned;

    if (!atomic_exchange(&warned, true))
        ht_warn("the HSA runtime refused %s (error %#x), so some device work is not timed", request,
                status);
    ht_device_lost();
}

static hsa_status_t arm(struct ht_hsa_work *work)
{
    if (work->signal.handle && work->generation == pool.generation) {
        ht_hsa_real.hsa_signal_store_screlease(work->signal, 1);
        return HSA_STATUS_SUCCESS;
    }
    work->generation = pool.generation;
    work->last_end = 0;

    hsa_status_t status = ht_hsa_real.hsa_signal_create(1, 0, NULL, &work->signal);
    if (status)
        work->signal.handle = 0;
    return status;
}

struct ht_hsa_work *ht_hsa_work_take(struct ht_hsa_agent *agent, const char *name)
{
    struct ht_hsa_work *work = take_or_make();

    if (!work) {
        ht_device_lost();
        return NULL;
    }
    work->holders = 1;
    work->agent = agent;
    work->name = name;
    work->theirs.handle = 0;
    work->refused = false;

    hsa_status_t status = arm(work);
    if (!status)
        return work;
    ht_hsa_work_release(work);
    ht_hsa_work_lost("to make a signal", status);
    return NULL;
}

void ht_hsa_work_release(struct ht_hsa_work *work)
{
    if (--work->holders == 0 && ht_lock(&pool.lock)) {
        work->next = pool.unused;
        pool.unused = work;
        ht_unlock(&pool.lock);
    }
}

void ht_hsa_work_launched(struct ht_hsa_work *work, const struct ht_call *call)
{
    if (ht_hsa_real.hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &work->queued))
        work->queued = 0;
    work->launch = ht_device_launched(call);
}

bool ht_hsa_work_times(struct ht_hsa_work *work, hsa_status_t status, struct ht_hsa_times ticks,
                       struct ht_device_times *times)
{
    if (status) {
        ht_hsa_work_lost("to give a signal's times", status);
        return false;
    }

    /* A signal that the device did not stamp still has the times of its last use. */
    if (ticks.end == work->last_end) {
        ht_device_lost();
        return false;
    }
    work->last_end = ticks.end;
    *times = (struct ht_device_times){ht_hsa_ns(work->queued), ht_hsa_ns(ticks.start),
                                      ht_hsa_ns(ticks.end)};
    return ht_device_to_host(&work->agent->clock, &work->launch, times);
}

/* Under the pool's lock, as several queues may share a signal and each entry is released once. */
static void replace_stand_in(struct hsa_signal_t theirs, struct ht_hsa_work *work)
{
    if (!theirs.handle || !ht_lock(&pool.lock))
        return;

    struct ht_hsa_work *old = (void *)ht_table_get(&pool.stand_ins, theirs.handle);
    bool replaced = (old || work) && ht_table_put(&pool.stand_ins, theirs.handle, (uintptr_t)work);
    if (replaced && work)
        work->holders++;
    ht_unlock(&pool.lock);
    if (replaced && old)
        ht_hsa_work_release(old);
}

void ht_hsa_work_stands_for(struct ht_hsa_work *work, struct hsa_signal_t theirs)
{
    replace_stand_in(theirs, work);
}

void ht_hsa_signal_reused(struct hsa_signal_t theirs)
{
    replace_stand_in(theirs, NULL);
}

hsa_status_t ht_hsa_signal_destroy(struct hsa_signal_t signal)
{
    if (ht_hsa_times_device())
        ht_hsa_signal_reused(signal);
    return ht_hsa_next.signal_destroy(signal);
}

static struct hsa_signal_t stamped(struct hsa_signal_t theirs)
{
    const struct ht_hsa_work *work =
        ht_hsa_times_device() ? (void *)ht_table_get(&pool.stand_ins, theirs.handle) : NULL;

    return work ? work->signal : theirs;
}

hsa_status_t ht_hsa_dispatch_time(struct hsa_agent_t agent, struct hsa_signal_t signal,
                                  struct ht_hsa_times *times)
{
    return ht_hsa_next.dispatch_time(agent, stamped(signal), times);
}

hsa_status_t ht_hsa_copy_time(struct hsa_signal_t signal, struct ht_hsa_times *times)
{
    return ht_hsa_next.copy_time(stamped(signal), times);
}

void ht_hsa_works_unload(void)
{
    for (struct ht_hsa_work *work = pool.last_made; work; work = work->made_before)
        ht_hsa_signal_reused(work->theirs);

    /* A signal that is still held may yet be written to, so it is left to the runtime. */
    for (struct ht_hsa_work *work = pool.last_made; work; work = work->made_before) {
        if (!work->holders && work->signal.handle && work->generation == pool.generation)
            ht_hsa_next.signal_destroy(work->signal);
    }
    pool.generation++;
}

void ht_hsa_works_forked(void)
{
    pool = (struct pool){0};
}
