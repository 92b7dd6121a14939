/* Event pairs. They are reused, so their number follows the work in flight. */
#include "backends/gpu/pairs.h"

#include "capture/backlog.h"
#include "capture/leaving.h"
#include "generated/core.h"

#include <math.h>

/* Work on one stream may be stuck while the others run on. */
#define MAX_UNFINISHED 8

/* Reached only when a device is stuck. Later work is then counted as lost. */
#define MAX_HELD 16384

/* One slow answer may be due to the scheduler or a debugger. Two in a row are the driver's. */
#define SLOW_ANSWER_NS 200000000
#define MAX_SLOW_ANSWERS 2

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
    uint64_t reference_ns, reference_ticks; /* on the device's clock, and of its launch */
    struct ht_device_clock clock;

    struct ht_gpu_context *next;
};

struct ht_gpu_timing {
    struct ht_pending link;
    struct ht_gpu_context *context;
    uintptr_t start, stop;
    struct ht_gpu_place place;
    struct ht_gpu_work work;
    struct ht_launch launch;
};

static bool is_first_warning(struct ht_gpu_driver *driver)
{
    return !atomic_exchange(&driver->warned, true);
}

static bool succeeded(struct ht_gpu_driver *driver, int status, const char *action)
{
    if (status && is_first_warning(driver)) {
        const char *name = driver->status_name ? driver->status_name(status) : NULL;

        ht_warn("%s cannot %s an event: %s (%d); some device work is not timed", driver->title,
                action, name ? name : "error", status);
    }
    return !status;
}

static uint64_t ns_since(uint64_t ticks)
{
    return ht_trace_ns(ht_now()) - ht_trace_ns(ticks);
}

/* Two threads may each add the same context, which does no harm. */
static struct ht_gpu_context *context_for(struct ht_gpu_driver *driver,
                                          const struct ht_gpu_place *place)
{
    struct ht_gpu_context *context = driver->contexts;

    while (context && context->handle != place->context)
        context = context->next;
    if (context || !(context = ht_keep(sizeof *context)))
        return context;
    ht_worker_start(&driver->poller);
    context->driver = driver;
    context->handle = place->context;
    context->device = place->device;
    context->next = driver->contexts;
    while (!atomic_compare_exchange_weak(&driver->contexts, &context->next, context)) {
    }
    return context;
}

static int64_t to_ns(float ms)
{
    return (int64_t)((double)ms * 1e6);
}

/* Whether a span can lie between a launch and now, on a clock that may drift. A NaN cannot. */
static bool fits_since(float ms, uint64_t launch_ticks)
{
    return fabs((double)ms) <= (double)ns_since(launch_ticks) * 1.1e-6 + 1;
}

/* Moves the context's reference to the start of the work. Returns false if it cannot be timed. */
static bool measure(struct ht_gpu_context *context, struct ht_gpu_timing *timing,
                    struct ht_device_times *times)
{
    struct ht_gpu_driver *driver = context->driver;
    uintptr_t earlier = context->reference;
    uint64_t launched = timing->launch.entry_ticks;
    float since = 0, duration = 0;

    if (!succeeded(driver, driver->elapsed(&duration, timing->start, timing->stop), "read"))
        return false;
    if (duration < 0 || !fits_since(duration, launched)) {
        if (is_first_warning(driver))
            ht_warn("%s's events give a time that cannot be, %g ms; some device work is not timed",
                    driver->title, (double)duration);
        return false;
    }
    if (!earlier || driver->elapsed(&since, earlier, timing->start) ||
        !fits_since(since, HT_MIN(launched, context->reference_ticks))) {
        context->reference_ns = ORIGIN_NS;
        context->clock.offset = 0;
        since = 0;
    }
    context->reference_ns += (uint64_t)to_ns(since);
    context->reference_ticks = launched;
    context->reference = timing->start;
    timing->start = earlier;
    times->begin = context->reference_ns;
    times->end = times->begin + (uint64_t)to_ns(duration);
    return true;
}

static void warn_of_blocking(struct ht_gpu_driver *driver)
{
    if (!atomic_exchange(&driver->warned_of_blocking, true))
        ht_warn("%s blocks when asked about an event; later device work may not be timed",
                driver->title);
    driver->warned = true; /* what else goes wrong follows from it */
}

/* The program waits for the poller, so a driver that is slow to answer is asked no more. */
static void watch_for_blocking(struct ht_gpu_driver *driver, uint64_t answer_ns)
{
    if (answer_ns < SLOW_ANSWER_NS) {
        driver->slow_answers = 0;
    } else if (++driver->slow_answers >= MAX_SLOW_ANSWERS &&
               !atomic_exchange(&driver->given_up, true)) {
        warn_of_blocking(driver);
        ht_core_emit_device_timing(driver->api, "nothing", "the driver blocks");
    }
}

static bool settle(void *record, void *pointer)
{
    struct ht_gpu_context *context = pointer;
    struct ht_gpu_driver *driver = context->driver;
    struct ht_gpu_timing *timing = record;
    struct ht_device_times times = {0};
    bool measured = false;

    if (context->handle && !driver->given_up) {
        uint64_t asked = ht_now();
        int status = driver->query(timing->stop);

        measured = status != HT_GPU_NOT_READY && succeeded(driver, status, "query") &&
                   measure(context, timing, &times);
        watch_for_blocking(driver, ns_since(asked));
        if (status == HT_GPU_NOT_READY)
            return false;
    }
    if (!measured)
        ht_device_lost();
    else if (ht_device_to_host(&context->clock, &timing->launch, &times))
        driver->report(&timing->work, &timing->place, &timing->launch, &times);
    ht_device_settled(&timing->launch);
    context->held--;
    return true;
}

static bool make_event(struct ht_gpu_driver *driver, uintptr_t *event,
                       const struct ht_gpu_place *place)
{
    uintptr_t made = *event;

    if (!made && succeeded(driver, driver->create(&made, place), "create"))
        *event = made;
    return *event;
}

static struct ht_gpu_timing *start(struct ht_gpu_driver *driver, const struct ht_gpu_place *place)
{
    struct ht_gpu_context *context = driver->given_up ? NULL : context_for(driver, place);

    if (context && context->held >= MAX_HELD) {
        ht_gpu_collect(driver, false);
        if (context->held >= MAX_HELD) {
            if (is_first_warning(driver))
                ht_warn("%d %s operations are unfinished; later ones are not timed", MAX_HELD,
                        driver->title);
            return NULL;
        }
    }

    struct ht_gpu_timing *timing =
        context ? ht_backlog_take(&context->backlog, sizeof *timing) : NULL;
    if (!timing)
        return NULL;
    timing->context = context;
    timing->place = *place;
    if (make_event(driver, &timing->start, place) && make_event(driver, &timing->stop, place) &&
        succeeded(driver, driver->record(timing->start, place->stream), "record"))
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

void ht_gpu_end(const struct ht_gpu_pair *pair, const struct ht_gpu_work *work)
{
    struct ht_gpu_timing *timing = pair->timing;

    if (!timing) {
        if (pair->call && work)
            ht_device_lost();
        return;
    }

    struct ht_gpu_context *context = timing->context;
    struct ht_gpu_driver *driver = context->driver;
    if (!work) {
        ht_backlog_give_back(&context->backlog, timing);
        return;
    }

    int state = driver->enter();
    if (succeeded(driver, driver->record(timing->stop, timing->place.stream), "record")) {
        timing->work = *work;
        context->held++;
        timing->launch = ht_device_launched(pair->call);
        if (ht_backlog_add(&context->backlog, timing))
            ht_gpu_collect(driver, false);
    } else {
        ht_backlog_give_back(&context->backlog, timing);
        ht_device_lost();
    }
    driver->leave(state);
}

void ht_gpu_poll(struct ht_gpu_driver *driver)
{
    size_t most_unfinished = atomic_exchange(&driver->wants_all, false) ? SIZE_MAX : MAX_UNFINISHED;
    int state = driver->enter();

    for (struct ht_gpu_context *context = driver->contexts; context; context = context->next)
        ht_backlog_poll(&context->backlog, most_unfinished, settle, context);
    driver->leave(state);
}

void ht_gpu_collect(struct ht_gpu_driver *driver, bool thoroughly)
{
    const struct ht_gpu_context *context = driver->contexts;

    while (context && !context->backlog.first)
        context = context->next;
    if (!context)
        return;
    if (thoroughly)
        driver->wants_all = true;

    /* The drain of a process that is leaving runs on a worker already. */
    enum ht_worker_answer answer =
        thoroughly && ht_leaving_is_draining() ? HT_WORKER_ABSENT : ht_worker_ask(&driver->poller);
    if (answer == HT_WORKER_ABSENT)
        ht_gpu_poll(driver);
    else if (answer == HT_WORKER_LATE)
        warn_of_blocking(driver);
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
