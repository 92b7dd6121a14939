/*
 * HIP's slot for a tracer's callback. Once we have it we keep it, and stand between the runtime and
 * any profiler that the program starts. That profiler then sees just what it would untraced: none
 * of our calls, and no record of work from before its start.
 */
#include "backends/hip/activity.h"
#include "capture/modules.h"
#include "session/sys.h"
#include "session/text.h"

#define hip ht_hip_real

enum { DOMAIN_COMMANDS = 2, DOMAIN_CALLS = 3 };
enum { YES = 0, NO = -1 };

/* In place of a record, newer runtimes pass this to promise one (rocclr/platform/activity.cpp). */
#define PROMISE ((void *)1)

/*
 * A call's data starts with its id, and ends with two functions that the runtime calls unless they
 * are null. The runtime leaves all of it unset. Where the two lie depends on the size of
 * hipDeviceProp_t, which grew in HIP 6 (hip_prof_api.h, hip_prof_str.h).
 */
struct call_hooks {
    void (*enter)(uint32_t function, void *data), (*exit)(uint32_t function, void *data);
};
#define HOOKS_OFFSET_5 856
#define HOOKS_OFFSET_6 1536

/* Stack that is cleared before a trial call, and spare stack above it. */
#define TRIAL_ROOM 16384

typedef int tracer(uint32_t domain, uint32_t operation, void *data);

static tracer *_Atomic profiler;
static _Atomic bool installed, working;
static const char *_Atomic obstacle;
static size_t hooks_offset;

static __thread struct {
    struct ht_hip_questions *launch;
    enum { NO_TRIAL, UNANSWERED, CALLED_BACK, HOOK_RAN } trial;
} self __attribute__((tls_model("initial-exec")));

static void note_hook(uint32_t function, void *data)
{
    (void)function, (void)data;
    self.trial = HOOK_RAN;
}

static int stamp(void *data, uint64_t id, struct call_hooks hooks)
{
    memcpy(data, &id, sizeof id);
    memcpy((char *)data + hooks_offset, &hooks, sizeof hooks);
    return YES;
}

static int pass_on(uint32_t domain, uint32_t operation, void *data)
{
    tracer *next = profiler;

    return next ? next(domain, operation, data) : NO;
}

static void note_return(uint32_t function, void *data)
{
    (void)function, (void)data;
    if (self.launch)
        self.launch->in_call = false;
}

/*
 * The runtime clears the id as any stamped call returns (hip_prof_api.h). So a call that it makes
 * inside a launch, as for a graph's node that frees memory, is left alone.
 */
static int on_launching_call(struct ht_hip_questions *launch, void *data)
{
    if (launch->in_call)
        return NO;
    launch->for_id = launch->in_call = true;
    return stamp(data, launch->id, (struct call_hooks){NULL, note_return});
}

static int on_call(uint32_t function, void *data)
{
    if (self.trial) {
        self.trial = CALLED_BACK;
        return stamp(data, HT_HIP_OUR_ID, (struct call_hooks){note_hook, NULL});
    }
    if (!working)
        return ht_hip_call_is_ours() ? NO : pass_on(DOMAIN_CALLS, function, data);
    if (self.launch)
        return on_launching_call(self.launch, data);
    if (ht_hip_call_is_ours() || !profiler)
        return stamp(data, HT_HIP_OUR_ID, (struct call_hooks){0});
    return pass_on(DOMAIN_CALLS, function, data);
}

static int on_question(uint32_t operation, void *data)
{
    struct ht_hip_questions *launch = self.launch;

    if (launch && !data) {
        launch->about_dispatch |= operation == HT_HIP_DISPATCH;
        launch->about_copies += operation == HT_HIP_COPY;
    }
    if (launch)
        return operation <= HT_HIP_COPY ? YES : NO;

    /* Up to HIP 6, no record is delivered unless dispatches are still wanted then (command.cpp). */
    bool about_dispatches = operation == HT_HIP_DISPATCH && !data;
    int answer =
        about_dispatches || !ht_hip_call_is_ours() ? pass_on(DOMAIN_COMMANDS, operation, data) : NO;
    return about_dispatches && ht_hip_flights_exist() ? YES : answer;
}

static int callback(uint32_t domain, uint32_t operation, void *data)
{
    const struct ht_hip_record *record = data;

    if (domain == DOMAIN_CALLS && data)
        return on_call(operation, data);
    if (domain != DOMAIN_COMMANDS)
        return pass_on(domain, operation, data);
    if (!data || data == PROMISE)
        return on_question(operation, data);
    if (!(record->id & HT_HIP_OUR_ID))
        return pass_on(domain, operation, data);
    if (record->id != HT_HIP_OUR_ID && operation <= HT_HIP_COPY)
        HT_KEEPING_ERRNO(ht_hip_flights_take(record));
    return YES;
}

/* A sanitizer's red zones around the array would be left as they are. */
static __attribute__((noinline, no_sanitize_address)) void clear_stack(void)
{
    char room[TRIAL_ROOM];

    explicit_bzero(room, sizeof room);
}

/*
 * Makes one call, to see that the runtime calls us and finds its hooks where we put them. Should a
 * future runtime have them further on, it finds cleared stack; if nearer, we write to spare room.
 */
static __attribute__((noinline)) int try_call(void)
{
    int room[TRIAL_ROOM / sizeof(int)];

    self.trial = UNANSWERED;
    clear_stack();
    hip.hipRuntimeGetVersion(room);

    int outcome = self.trial;
    self.trial = NO_TRIAL;
    return outcome;
}

static void find_profiler(void *found)
{
    HT_EACH_MODULE (module, ht_first_module())
        *(bool *)found |= ht_list_matches("libroctracer64* librocprofiler64*", ht_elf_name(module));
}

/* The slot cannot be read, so whoever may have used it before we were loaded keeps it. */
static bool may_have_missed_profiler(void)
{
    bool found = false;

    if (ht_modules_came_late())
        ht_with_modules(find_profiler, &found);
    return found;
}

void ht_hip_tracer_take_slot(void)
{
    if (may_have_missed_profiler()) {
        obstacle = "AMD's profiler was loaded before hetrace";
    } else if (hip.hipRegisterTracerCallback) {
        installed = true;
        hip.hipRegisterTracerCallback((uintptr_t)callback);
    }
}

void ht_hip_tracer_leave_slot(void)
{
    if (atomic_exchange(&installed, false))
        hip.hipRegisterTracerCallback((uintptr_t)profiler);
}

void ht_hip_tracer_start(void)
{
    if (obstacle)
        return;
    hooks_offset = ht_hip_runtime.version < HT_HIP_VERSION(6, 0) ? HOOKS_OFFSET_5 : HOOKS_OFFSET_6;
    if (ht_hip_runtime.version < HT_HIP_VERSION(5, 6))
        obstacle = "HIP is older than 5.6";
    else if (!installed || try_call() != HOOK_RAN)
        obstacle = "this HIP has a tracer interface that hetrace does not know";
    working = !obstacle;
    if (obstacle)
        ht_hip_tracer_leave_slot();
}

const char *ht_hip_tracer_obstacle(void)
{
    const char *lasting = obstacle;

    return lasting ? lasting : profiler ? "the program's own profiler is running" : NULL;
}

void ht_hip_tracer_listen(struct ht_hip_questions *questions)
{
    questions->outer = self.launch;
    self.launch = questions;
}

bool ht_hip_tracer_stop_listening(struct ht_hip_questions *questions, bool ok)
{
    self.launch = questions->outer;
    if (!ok || questions->for_id)
        return true;

    int state = ht_hip_enter();
    bool displaced = try_call() == UNANSWERED;
    ht_hip_leave(state);
    if (displaced) {
        obstacle = "another tool has taken HIP's tracer callback";
        installed = false;
    }
    return !displaced;
}

void ht_hip_profiler_registers(uintptr_t *function)
{
    profiler = (tracer *)*function;
    if (installed)
        *function = (uintptr_t)callback;
}

/* Another thread may have taken the slot for us while the profiler's call was on its way. */
void ht_hip_profiler_registered(void)
{
    if (installed)
        hip.hipRegisterTracerCallback((uintptr_t)callback);
}
