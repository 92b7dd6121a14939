/* Where a process was when it ended, and the lines that follow a failure. */
#include "analysis/explain/crash.h"

#include "session/text.h"
#include "util/signal_name.h"
#include "util/table.h"

#define FRAMES_SHOWN 16
#define FRAMES_SHOWN_UNDER_PYTHON 6 /* the rest are the interpreter's */
#define CALLS_SHOWN 4
#define LAUNCHES_SHOWN 4

/* An overrun is caught at the next unmapped page, which may be some way on. */
#define OVERRUN_REACH (UINT64_C(64) << 10)

#define SYSTEM_LIBRARIES "libc.so* libc-2* libpthread* libstdc++* libgcc_s* ld-* libhetrace*"
#define PYTHON_LIBRARIES "*/lib*/python3* */site-packages/* */dist-packages/* <frozen*"

static bool is_in(const struct ht_origin *origin, const char *libraries)
{
    return origin && origin->binary &&
           ht_list_matches(libraries, ht_base_name(origin->binary->path));
}

bool ht_exit_has_place(const struct ht_crash_stack *stack)
{
    size_t own_frames = 0;

    HT_EACH (frame, stack->frames) {
        const char *function = *frame ? ht_origin_resolve(*frame)->function : NULL;

        if (function && strcmp(function, "Py_Exit") == 0)
            return false;
        own_frames += !is_in(*frame, SYSTEM_LIBRARIES);
    }

    /* The outermost frame of a whole stack is the program's `_start`. */
    return own_frames > 1 || !stack->is_whole;
}

/* The thread that failed; of a process that was killed, the first that is in a call. */
static const struct ht_traced_thread *thread_of(const struct ht_fate *fate)
{
    const struct ht_traced_thread *failed = fate->failure.at.thread;

    HT_EACH (thread, fate->threads) {
        if ((*thread)->calls.count && (!failed || (*thread)->tid == failed->tid))
            return *thread;
    }
    return failed ? failed : fate->threads.items[0];
}

/* How many of a thread's open calls it was in when its process failed. */
static size_t depth_of(const struct ht_fate *fate, const struct ht_traced_thread *thread)
{
    size_t depth = thread->calls.count;

    while (depth && fate->failure.kind &&
           thread->calls.items[depth - 1].time_ns > fate->failure.at.time_ns)
        depth--;
    return depth;
}

static bool is_function(const struct ht_open_call *call)
{
    return !call->entry.class->python_role && !call->entry.class->named_by;
}

/* The innermost frame of the program's own Python, or else of any. */
static struct ht_origin *python_place(const struct ht_crash_stack *stack)
{
    HT_EACH (frame, stack->python_frames) {
        if (!ht_list_matches(PYTHON_LIBRARIES, (*frame)->file))
            return *frame;
    }
    return stack->python_frames.items[0];
}

struct ht_moment ht_fate_place(const struct ht_fate *fate)
{
    const struct ht_failure *failure = &fate->failure;
    const struct ht_traced_thread *thread = thread_of(fate);
    size_t depth = depth_of(fate, thread);
    const struct ht_open_call *call = depth ? &thread->calls.items[depth - 1] : NULL;
    struct ht_moment place = {call && is_function(call) ? call->entry.class : NULL, thread,
                              call ? call->origin : NULL,
                              failure->kind ? failure->at.time_ns : thread->last_ns};
    struct ht_origin *unnamed = NULL;

    if (failure->stack.python_frames.count) {
        place.origin = python_place(&failure->stack);
        return place;
    }

    /* Beyond the open call lies only what called it. */
    HT_EACH (frame, failure->stack.frames) {
        if (call && place.origin && *frame == call->native_origin)
            return place;
        if (!*frame || is_in(*frame, SYSTEM_LIBRARIES))
            continue;
        if (ht_origin_resolve(*frame)->file) {
            place.origin = *frame;
            return place;
        }
        unnamed = unnamed ? unnamed : *frame;
    }
    place.origin = place.origin ? place.origin : unnamed;
    return place;
}

static void tell_of_address(struct ht_crashes *crashes, const struct ht_fate *fate,
                            struct ht_finding *finding)
{
    uint64_t address = fate->failure.address;
    const struct ht_object *object =
        ht_objects_near(&crashes->explanation->objects, fate->process, address, OVERRUN_REACH);

    if (!object)
        return;

    uint64_t offset = address - object->value;
    bool before = address < object->value, inside = offset < HT_MAX(object->size, 1U);
    uint64_t distance = before ? -offset : inside ? offset : offset - object->size;
    ht_finding_detail(finding, (struct ht_moment){0}, "the address is %s byte%s %s %s, which %s",
                      ht_count(distance).text, distance == 1 ? "" : "s",
                      before   ? "before"
                      : inside ? "into"
                               : "past the end of",
                      ht_object_name(object).text,
                      object->references ? "is live" : "had been freed");
    ht_finding_detail(finding, object->created, "  allocated by");
    if (!object->references)
        ht_finding_detail(finding, object->released, "  freed by");
}

static bool is_main(struct ht_origin *frame)
{
    const char *function = frame && frame->binary ? ht_origin_resolve(frame)->function : NULL;

    return function && strcmp(function, "main") == 0;
}

/* Our wrappers are left out, unless one is what failed. So is what libc does before `main`. */
static void tell_of_frames(const struct ht_failure *failure, struct ht_origin *const *frames,
                           size_t count, size_t most, bool is_whole, struct ht_finding *finding)
{
    size_t number = 0, shown = 0, at = 0;

    for (size_t run; at < count && shown < most; at += run) {
        struct ht_moment frame = {.thread = failure->at.thread, .origin = frames[at]};

        for (run = 1; at + run < count && frames[at + run] == frames[at];)
            run++;
        if (is_in(frames[at], "libhetrace*") && (at || !failure->signal))
            continue;
        if (run > 1)
            ht_finding_detail(finding, frame, "  #%zu to #%zu", number, number + run - 1);
        else
            ht_finding_detail(finding, frame, "  #%zu", number);
        number += run;
        shown++;
        if (is_main(frames[at]))
            return;
    }
    if (at < count)
        ht_finding_detail(finding, (struct ht_moment){0}, "  and %s%s more",
                          is_whole ? "" : "at least ", ht_count(count - at).text);
    else if (!is_whole)
        ht_finding_detail(finding, (struct ht_moment){0}, "  and callers that are not known");
}

static void tell_of_stacks(const struct ht_failure *failure, struct ht_finding *finding)
{
    const struct ht_crash_stack *stack = &failure->stack;
    size_t python_count = stack->python_frames.count;

    if (python_count) {
        ht_finding_detail(finding, (struct ht_moment){0},
                          "Python stack of thread %d:", failure->at.thread->tid);
        tell_of_frames(failure, stack->python_frames.items, python_count, FRAMES_SHOWN,
                       python_count < HT_MOST_PYTHON_FRAMES, finding);
    }
    if (stack->frames.count) {
        ht_finding_detail(finding, (struct ht_moment){0},
                          "stack of thread %d:", failure->at.thread->tid);
        tell_of_frames(failure, stack->frames.items, stack->frames.count,
                       python_count ? FRAMES_SHOWN_UNDER_PYTHON : FRAMES_SHOWN, stack->is_whole,
                       finding);
    }
}

static void tell_of_open_calls(const struct ht_fate *fate, struct ht_finding *finding)
{
    const struct ht_traced_thread *own = thread_of(fate);
    size_t depth = depth_of(fate, own), others = 0;

    for (size_t shown = 0; depth-- && shown < CALLS_SHOWN; shown++) {
        const struct ht_open_call *call = &own->calls.items[depth];
        struct ht_moment at = ht_moment_of(own, call);

        at.class = is_function(call) ? at.class : NULL;
        if (!at.class)
            ht_finding_detail(finding, at, "inside %s", call->name);
        else if (at.class != finding->at.class || at.origin != finding->at.origin)
            ht_finding_detail(finding, at, "inside");
    }
    HT_EACH (thread, fate->threads) {
        depth = depth_of(fate, *thread);

        const struct ht_open_call *call = depth ? &(*thread)->calls.items[depth - 1] : NULL;
        if (*thread != own && call && is_function(call) && others++ < CALLS_SHOWN)
            ht_finding_detail(finding, ht_moment_of(*thread, call), "thread %d was in",
                              (*thread)->tid);
    }
    if (others > CALLS_SHOWN)
        ht_finding_detail(finding, (struct ht_moment){0}, "%s more threads were in calls",
                          ht_count(others - CALLS_SHOWN).text);
}

/* A runtime's own thread makes no calls, so the program's latest are shown in their place. */
static void tell_of_last_calls(const struct ht_crashes *crashes, const struct ht_fate *fate,
                               struct ht_finding *finding)
{
    const struct ht_last_calls *last = &fate->failure.before;

    HT_EACH (thread, fate->threads) {
        const struct ht_last_calls *theirs = &crashes->last_calls.items[(*thread)->index];

        if (!fate->failure.before.count && theirs->count &&
            theirs->items->at.time_ns > last->items->at.time_ns)
            last = theirs;
    }
    if (last->count)
        ht_finding_detail(finding, (struct ht_moment){0},
                          "last calls of thread %d, latest first:", last->items->at.thread->tid);
    for (const struct ht_past_call *call = last->items; call < last->items + last->count; call++)
        ht_finding_detail(finding, call->at, " %s%s%s%s", call->count > 1 ? " " : "",
                          call->count > 1 ? ht_count(call->count).text : "",
                          call->failed ? " failed" : "", call->count > 1 ? " calls of" : "");
}

struct launches {
    struct ht_flight latest;
    uint64_t count;
};

static int by_launch(const void *left, const void *right)
{
    const struct ht_flight *a = *(void *const *)left, *b = *(void *const *)right;

    return HT_ORDER(a->launch.time_ns, b->launch.time_ns);
}

static void tell_of_work(const struct ht_fate *fate, struct ht_finding *finding)
{
    HT_VECTOR(struct ht_flight *) flights = {0};
    struct ht_dict places = {0};

    HT_EACH (flight, fate->work.values)
        HT_PUSH(flights, *flight);
    HT_SORT(flights, by_launch);
    HT_EACH (flight, flights) {
        const void *key[] = {(*flight)->launch.class, (*flight)->launch.origin, (*flight)->kernel};
        struct launches *launches = ht_dict_add(&places, key, sizeof key, sizeof *launches);

        *launches = (struct launches){**flight, launches->count + 1};
    }
    if (flights.count)
        ht_finding_detail(finding, (struct ht_moment){0},
                          "device work not seen to finish, oldest first:");
    for (size_t i = 0; i < HT_MIN(places.values.count, LAUNCHES_SHOWN); i++) {
        const struct launches *launches = places.values.items[i];
        const char *kernel = launches->latest.kernel;

        ht_finding_detail(finding, launches->latest.launch, "  %s%s%s%s from",
                          launches->count > 1 ? ht_count(launches->count).text : "",
                          launches->count > 1 ? " times " : "", kernel ? "kernel " : "work",
                          kernel ? kernel : "");
    }
    if (places.values.count > LAUNCHES_SHOWN)
        ht_finding_detail(finding, (struct ht_moment){0}, "  and more from %s other places",
                          ht_count(places.values.count - LAUNCHES_SHOWN).text);
    ht_dict_free(&places);
    free(flights.items);
}

void ht_failure_describe(struct ht_crashes *crashes, const struct ht_fate *fate,
                         struct ht_finding *finding)
{
    const struct ht_failure *failure = &fate->failure;

    if (failure->handled)
        ht_finding_detail(finding, (struct ht_moment){0}, "its own handler ran, and %s",
                          failure->is_sure ? "did not recover" : "nothing shows that it recovered");
    if (ht_failure_has_address(failure))
        tell_of_address(crashes, fate, finding);
    if (failure->request && failure->kind != HT_FAILURE_KILLED &&
        failure->kind != HT_FAILURE_SIGNAL)
        ht_finding_detail(finding, (struct ht_moment){0}, "it had been sent %s",
                          ht_signal_name(failure->request->number).text);
    tell_of_stacks(failure, finding);
    tell_of_open_calls(fate, finding);
    tell_of_last_calls(crashes, fate, finding);
    tell_of_work(fate, finding);
}
