/* Event pairs. They are reused, so their number follows the work in flight. */
#include "backends/gpu/pairs.h"

#include "capture/backlog.h"

/* Work on one stream may be stuck while the others run on. */
#define PATIENCE 8

/* Reached only when polling is not possible for long. Later work is then counted as lost. */
#define MOST_HELD 16384

/* Events give only distances, so the device's clock is taken to start here. */
#define ORIGIN_NS (UINT64_C(1) << 50)

struct ht_gpu_context {
    struct ht_gpu_driver *driver;
    _Atomic uintptr_t handle; /* 0 once it is destroyed */
    uint32_t device;
    struct ht_backlog backlog;
    _Atomic uint32_t held;

    /* The last start that was reported. A float of milliseconds is exact only over short spans. */
    uintptr_t reference;
    uint64_t reference_ns;
    _Atomic bool reference_stale;
    struct ht_device_clock clock;

    struct ht_gpu_context *next;
};

struct ht_gpu_timing {
    struct ht_pending link;
    struct ht_gpu_context *context;
    uintptr_t start, stop;
    _Atomic bool abandoned; /* its events must not be asked about */
    struct ht_gpu_place place;
    struct ht_gpu_work work;
    struct ht_launch launch;
};

/* Two threads may each add the same context, which does no harm. */
static struct ht_gpu_context *context_for(struct ht_gpu_driver *driver,
                                          const struct ht_gpu_place *place)
{
    struct ht_gpu_context *context = driver->contexts;

    while (context && context->handle != place->context)
        context = context->next;
    if (context || !(context = ht_keep(sizeof *context)))
        return context;
    context->driver = driver;
    context->handle = place->context;
    context->device = place->device;
    context->next = driver->contexts;
    while (!atomic_compare_exchange_weak(&driver->contexts, &context->next, context)) {
    }
    return context;
}

static struct ht_gpu_timing *start(struct ht_gpu_driver *driver, const struct ht_gpu_place *place)
{
    struct ht_gpu_context *context = context_for(driver, place);
    struct ht_gpu_timing *timing = context && context->held < MOST_HELD
                                       ? ht_backlog_take(&context->backlog, sizeof *timing)
                                       : NULL;

    if (!timing)
        return NULL;
    timing->context = context;
    timing->place = *place;
    timing->abandoned = false;
    timing->start = timing->start ? timing->start : driver->create();
    timing->stop = timing->stop ? timing->stop : driver->create();
    if (timing->start && timing->stop && driver->record(timing->start, place->stream))
        return timing;
    ht_backlog_give_back(&context->backlog, timing);
    return NULL;
}

void ht_gpu_begin(struct ht_gpu_pair *pair, struct ht_gpu_driver *driver,
                  const struct ht_call *call, uintptr_t stream)
{
    struct ht_gpu_place place = {.stream = stream};

    *pair = (struct ht_gpu_pair){0};
    if (!ht_process.config.device || !ht_call_selected(call))
        return;

    int state = driver->enter();
    if (driver->locate(&place))
        *pair = (struct ht_gpu_pair){start(driver, &place), call};
    driver->leave(state);
}

static int64_t to_ns(float ms)
{
    return (int64_t)((double)ms * 1e6);
}

static void report(struct ht_gpu_context *context, struct ht_gpu_timing *timing)
{
    const struct ht_gpu_driver *driver = context->driver;
    uintptr_t earlier = context->reference;
    float since = 0, duration;

    if (!driver->elapsed(&duration, timing->start, timing->stop)) {
        ht_device_lost();
        return;
    }
    if (atomic_exchange(&context->reference_stale, false) || !earlier ||
        !driver->elapsed(&since, earlier, timing->start)) {
        context->reference_ns = ORIGIN_NS;
        context->clock.offset = 0;
        since = 0;
    }
    context->reference_ns += (uint64_t)to_ns(since);
    context->reference = timing->start;
    timing->start = earlier;

    struct ht_device_times times = {0, context->reference_ns,
                                    context->reference_ns + (uint64_t)to_ns(duration)};
    if (ht_device_to_host(&context->clock, &timing->launch, &times))
        driver->report(&timing->work, &timing->place, &timing->launch, &times);
}

static bool settle(void *record, void *pointer)
{
    struct ht_gpu_context *context = pointer;
    struct ht_gpu_timing *timing = record;
    enum ht_gpu_progress progress = context->handle && !timing->abandoned
                                        ? context->driver->query(timing->stop)
                                        : HT_GPU_FAILED;

    if (progress == HT_GPU_NOT_YET)
        return false;
    if (progress == HT_GPU_DONE)
        report(context, timing);
    else
        ht_device_lost();
    ht_device_settled(&timing->launch);
    context->held--;
    return true;
}

void ht_gpu_end(const struct ht_gpu_pair *pair, const struct ht_gpu_work *work)
{
    struct ht_gpu_timing *timing = pair->timing;

    if (!timing) {
        if (pair->call && work)
            ht_device_lost();
        return;
    }

    struct ht_gpu_context *context = timing->context;
    const struct ht_gpu_driver *driver = context->driver;
    if (!work) {
        ht_backlog_give_back(&context->backlog, timing);
        return;
    }

    int state = driver->enter();
    if (driver->record(timing->stop, timing->place.stream)) {
        timing->work = *work;
        context->held++;
        timing->launch = ht_device_launched(pair->call);
        if (ht_backlog_add(&context->backlog, timing) && driver->may_poll(state))
            ht_backlog_poll(&context->backlog, PATIENCE, settle, context);
    } else {
        ht_backlog_give_back(&context->backlog, timing);
        ht_device_lost();
    }
    driver->leave(state);
}

void ht_gpu_collect(struct ht_gpu_driver *driver, bool thoroughly)
{
    for (struct ht_gpu_context *context = driver->contexts; context; context = context->next) {
        if (!context->backlog.first)
            continue;

        int state = driver->enter();
        if (driver->may_poll(state) || ht_process_is_exiting())
            ht_backlog_poll(&context->backlog, thoroughly ? SIZE_MAX : PATIENCE, settle, context);
        driver->leave(state);
    }
}

void ht_gpu_forget_stream(struct ht_gpu_driver *driver, uintptr_t stream)
{
    for (struct ht_gpu_context *context = driver->contexts; context; context = context->next) {
        context->reference_stale = true;
        if (!ht_lock(&context->backlog.lock))
            continue;
        for (struct ht_pending *each = context->backlog.first; each; each = each->next) {
            struct ht_gpu_timing *timing = (struct ht_gpu_timing *)each;

            if (timing->place.stream == stream)
                timing->abandoned = true;
        }
        ht_unlock(&context->backlog.lock);
    }
}

void ht_gpu_forget(struct ht_gpu_driver *driver, uintptr_t handle, uint32_t device)
{
    for (struct ht_gpu_context *context = driver->contexts; context; context = context->next) {
        if (handle ? context->handle == handle : context->device == device) {
            context->handle = 0;
            ht_backlog_poll(&context->backlog, SIZE_MAX, settle, context);
        }
    }
}
