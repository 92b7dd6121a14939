/* Taking CUPTI, lending it to the program, and taking it back. */
#include "backends/cuda/cuda.h"
#include "backends/cuda/cupti_parts.h"
#include "capture/leaving.h"
#include "capture/switch_history.h"
#include "capture/tap.h"
#include "capture/worker.h"
#include "generated/core.h"
#include "session/text.h"

#include <stdio.h>
#include <stdlib.h>

/* A profiler sets CUPTI up, and winds it down, in several calls with no long pause between them. */
#define QUIET_NS (200 * HT_MILLISECOND)

/* Several times as many as CUDA 13 has. */
#define MAX_CALLBACKS 4096

static const int kinds[] = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
    CUPTI_ACTIVITY_KIND_MEMCPY,
    CUPTI_ACTIVITY_KIND_MEMSET,
    CUPTI_ACTIVITY_KIND_MEMCPY2,
    CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER,
};

/* Not every device or setup has the rest. */
#define NEEDED_KINDS 3

/* Whoever makes the phase CHANGING has the variables below to itself, until it sets another. */
static _Atomic enum phase { UNSTARTED, CHANGING, OURS, LENT, ENDED } phase;
static __thread bool changing_here __attribute__((tls_model("initial-exec")));
static uintptr_t subscriber;
static bool found, borrowed;
static _Atomic bool timing, exiting;

static bool begin_change(enum phase from)
{
    return changing_here = atomic_compare_exchange_strong(&phase, &from, CHANGING);
}

/* A fatal error may have ended it all meanwhile. */
static void end_change(enum phase to)
{
    changing_here = false;
    atomic_compare_exchange_strong(&phase, &(enum phase){CHANGING}, to);
}

bool ht_cupti_times_device(void)
{
    return timing;
}

bool ht_cupti_is_ours(void)
{
    return phase == OURS || phase == CHANGING;
}

bool ht_cupti_is_wanted(void)
{
    const char *chosen = getenv("HETRACE_CUPTI");

    return phase != ENDED && !(chosen && ht_compare(chosen, "off") == 0);
}

static void mark(const char *source, const char *reason)
{
    if (ht_process.config.device)
        ht_core_emit_device_timing("cuda", source, reason);
}

static void fall_back(const char *reason)
{
    mark("event pairs", reason);
    ht_warn("%s, so CUDA's device times come from event pairs: a graph is one row, and a static "
            "CUDA runtime's own calls do not show",
            reason);
}

static void fall_back_for_now(void)
{
    mark("event pairs", "the program uses CUPTI itself");
    ht_warn("while the program uses CUPTI itself, CUDA's device times come from event pairs: a "
            "graph is one row, and a static CUDA runtime's own calls do not show");
}

/* CUPTI finalises itself after this, and frees the names of the kernels. */
static void on_fatal_error(const struct CUpti_StateData *error)
{
    const char *message = (const char *)error->notification_message;
    int result = (int)error->notification_result;
    char reason[HT_CUPTI_REASON_SIZE];

    if (atomic_exchange(&phase, ENDED) == ENDED)
        return;
    timing = false;
    snprintf(reason, sizeof reason, "CUPTI has failed with %.60s (%d)%s%.120s",
             ht_cupti_error_name(result), result, message ? ": " : "", message ? message : "");
    fall_back(reason);
    ht_cupti_worker_ask(HT_CUPTI_SALVAGE);
    ht_cupti_set_recording(false);
}

void ht_cupti_on_callback(void *data, uint32_t domain, uint32_t which, const void *details)
{
    const struct CUpti_CallbackData *call = details;

    (void)data;
    if (!ht_cupti_is_ours() || !details)
        return;
    if (domain == CUPTI_CB_DOMAIN_RUNTIME_API) {
        HT_KEEPING_ERRNO(ht_cupti_on_runtime_call(call));
    } else if (domain == CUPTI_CB_DOMAIN_DRIVER_API && call->callbackSite == CUPTI_API_ENTER) {
        ht_cupti_on_launch_call(call);
    } else if (domain == CUPTI_CB_DOMAIN_STATE && which == CUPTI_CBID_STATE_FATAL_ERROR) {
        HT_KEEPING_ERRNO(on_fatal_error(details));
    }
}

/* Kineto never unsubscribes, so its subscription must serve us between its profiles. */
static int subscribe(void)
{
    subscriber = ht_cupti_program().subscriber;
    borrowed = subscriber;
    return borrowed ? CUPTI_SUCCESS : ht_cupti.Subscribe(&subscriber, ht_cupti_on_callback, NULL);
}

/* A callback for every call of the driver would cost the program more. Any one success will do. */
static int enable_launch_callbacks(void)
{
    int result = CUPTI_ERROR_NOT_SUPPORTED;
    const char *name;

    for (uint32_t which = 1; which < MAX_CALLBACKS; which++) {
        if (ht_cupti.GetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, which, &name) == CUPTI_SUCCESS &&
            name && ht_list_matches("cuLaunch* cuGraphLaunch* cuMemcpy* cuMemset*", name)) {
            int outcome = ht_cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, which);

            result = result == CUPTI_SUCCESS ? result : outcome;
        }
    }
    return result;
}

/*
 * CUPTI's own clock is CLOCK_REALTIME, which may be stepped. Kineto too gives it the cycle counter,
 * so lending CUPTI to PyTorch changes no clock under records that are still being converted.
 */
static uint64_t read_ticks(void)
{
    return ht_now();
}

static uint64_t read_default_clock(void)
{
    return ht_clock_read_ns(CLOCK_REALTIME);
}

void ht_cupti_disable_records(void)
{
    for (size_t i = 0; i < HT_COUNT(kinds); i++)
        ht_cupti.ActivityDisable(kinds[i]);
}

/* A timestamp callback can be replaced, but not removed. */
static void stop_records(void)
{
    struct ht_cupti_program program = ht_cupti_program();

    ht_cupti_disable_records();
    ht_cupti_worker_ask(HT_CUPTI_EMPTY);
    ht_cupti_set_recording(false);
    ht_cupti.ActivityRegisterTimestampCallback(program.clock ? program.clock : read_default_clock);
}

/* Faults can far outnumber migrations, and not every GPU counts them. */
static void configure_unified_memory(void)
{
#define COUNTER(kind)                                                                              \
    {                                                                                              \
        CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES,                           \
            CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_##kind, 0, 1                                \
    }
    struct CUpti_ActivityUnifiedMemoryCounterConfig counters[] = {
        COUNTER(BYTES_TRANSFER_HTOD), COUNTER(BYTES_TRANSFER_DTOH), COUNTER(GPU_PAGE_FAULT)};

    if (ht_taps_want_detail(HT_DETAIL_PAGE_FAULTS)) {
        int result = ht_cupti.ActivityConfigureUnifiedMemoryCounter(counters, HT_COUNT(counters));

        if (result == CUPTI_SUCCESS)
            return;
        ht_warn("CUPTI refuses to count page faults with %.60s (%d), so tools get none from CUDA",
                ht_cupti_error_name(result), result);
    }
    ht_cupti.ActivityConfigureUnifiedMemoryCounter(counters, HT_COUNT(counters) - 1);
}

static int start_records(void)
{
    int result =
        ht_cupti.ActivityRegisterCallbacks(ht_cupti_on_buffer_wanted, ht_cupti_on_buffer_done);

    if (result != CUPTI_SUCCESS)
        return result;
    ht_cupti_set_recording(true);
    result = ht_cupti.ActivityRegisterTimestampCallback(read_ticks);
    result = result ? result : enable_launch_callbacks();
    for (size_t i = 0; i < NEEDED_KINDS && result == CUPTI_SUCCESS; i++)
        result = ht_cupti.ActivityEnable(kinds[i]);
    if (result != CUPTI_SUCCESS) {
        ht_cupti.EnableDomain(0, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
        stop_records();
        return result;
    }
    configure_unified_memory();
    for (size_t i = NEEDED_KINDS; i < HT_COUNT(kinds); i++)
        ht_cupti.ActivityEnable(kinds[i]);
    return CUPTI_SUCCESS;
}

static void fall_back_on_error(const char *what, int result)
{
    char reason[HT_CUPTI_REASON_SIZE];

    snprintf(reason, sizeof reason, "CUPTI refuses %s with %.60s (%d)", what,
             ht_cupti_error_name(result), result);
    fall_back(reason);
}

static enum phase take(void)
{
    char reason[HT_CUPTI_REASON_SIZE];
    int result = found ? subscribe() : CUPTI_SUCCESS;

    if (result != CUPTI_SUCCESS) {
        fall_back_on_error("to serve us again", result);
        return ENDED;
    }
    if (!found && !(found = ht_cupti_find(subscribe, ht_cupti_program().function, reason))) {
        fall_back(reason);
        return ENDED;
    }

    /* Older versions have no domain of states. */
    ht_cupti.EnableDomain(1, subscriber, CUPTI_CB_DOMAIN_STATE);
    if (ht_cupti_open_runtime())
        ht_cupti.EnableDomain(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API);
    if (!ht_process.config.device)
        return OURS;
    result = start_records();
    timing = result == CUPTI_SUCCESS && phase != ENDED;
    if (timing)
        mark("activity records", "");
    else if (phase != ENDED)
        fall_back_on_error("to record activity", result);
    return OURS;
}

static enum phase take_at_first(void)
{
    if (!ht_cupti_is_wanted()) {
        mark("event pairs", "HETRACE_CUPTI is off");
        return ENDED;
    }
    if (ht_cupti_is_linked_in()) {
        fall_back("the program has a CUPTI of its own linked in");
        return ENDED;
    }
    ht_switch_history_update();
    if (ht_cupti_worker_start() != 0) {
        fall_back("no thread can be started for CUPTI");
        return ENDED;
    }

    enum phase next = ht_cupti_program().is_using ? LENT : take();
    if (next == LENT)
        fall_back_for_now();
    ht_process_drain_at_exit();
    return next;
}

void ht_cupti_start(void)
{
    if (begin_change(UNSTARTED))
        end_change(take_at_first());
}

/* The program counts its call before it reads the phase, so one of us sees the other. */
void ht_cupti_take_back(void)
{
    struct ht_cupti_program program = ht_cupti_program();

    if (program.is_using || ht_monotonic_ns() - program.active_ns < QUIET_NS || !begin_change(LENT))
        return;
    if (ht_cupti_program().is_using || exiting) {
        end_change(LENT);
        return;
    }

    int mode = ht_cuda_relax_capture_mode();
    enum phase next = take();
    ht_cuda_restore_capture_mode(mode);
    end_change(next);
}

/* Other threads go on launching during the wait, so event pairs take over before it. */
static void let_go(void)
{
    if (atomic_exchange(&timing, false)) {
        ht_cupti_worker_ask(HT_CUPTI_AWAIT);
        stop_records();
    }
    ht_cupti_close_runtime();
    if (borrowed) {
        ht_cupti.EnableDomain(0, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
        ht_cupti.EnableDomain(0, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API);
        ht_cupti.EnableDomain(0, subscriber, CUPTI_CB_DOMAIN_STATE);
    } else {
        ht_cupti.Unsubscribe(subscriber);
    }
}

/* Lending asks the worker twice, and so may take twice its timeout. */
static void wait_out_change(void)
{
    for (int ms = 0; phase == CHANGING && ms < 3000 * HT_WORKER_TIMEOUT_SECONDS; ms++)
        ht_sleep(HT_MILLISECOND);
}

void ht_cupti_lend(const void *function)
{
    if (changing_here)
        return;
    wait_out_change();
    if (!begin_change(OURS))
        return;
    let_go();
    if (ht_cupti_has_function(function)) {
        fall_back_for_now();
        end_change(LENT);
    } else {
        /* The driver serves a second copy of CUPTI only once the first has left it. */
        ht_cupti.Finalize();
        fall_back("the program uses another copy of CUPTI");
        end_change(ENDED);
    }
}

void ht_cupti_drain(void)
{
    if (ht_leaving_is_draining()) {
        if (timing)
            ht_cupti_worker_ask(HT_CUPTI_EMPTY);
        return;
    }
    exiting = true;
    wait_out_change();
    if (atomic_exchange(&timing, false)) {
        ht_cupti_worker_ask(HT_CUPTI_DISABLE | HT_CUPTI_EMPTY);
        ht_cupti_set_recording(false);
    }
}

/* CUDA cannot be used in the child of a process that has started it. */
void ht_cupti_forked(void)
{
    timing = false;
    if (phase != UNSTARTED)
        phase = ENDED;
}
