/* A thread's calls as nested slices. One that began before the window is drawn once it reaches it.
 */
#include "analysis/timeline/drawing.h"

static struct ht_drawn_thread *drawn_of(struct ht_drawing *drawing,
                                        const struct ht_traced_thread *thread)
{
    return &drawing->threads.items[thread->index];
}

static bool is_drawn(const struct ht_drawing *drawing, const struct ht_open_call *call)
{
    return !call->unselected && call->time_ns <= drawing->to_ns;
}

static enum ht_stack_kind stack_for(const struct ht_drawing *drawing,
                                    const struct ht_traced_thread *thread,
                                    const struct ht_open_call *call)
{
    return call->entry.class->named_by &&
                   drawing->processes.items[thread->process->index].has_python
               ? HT_STACK_RANGES
               : HT_STACK_CALLS;
}

/* Begins those of the first `count` calls that have not begun. */
static void catch_up(struct ht_drawing *drawing, const struct ht_traced_thread *thread,
                     const struct ht_open_call *calls, size_t count)
{
    struct ht_drawn_thread *drawn = drawn_of(drawing, thread);

    for (; drawn->considered < count; drawn->considered++) {
        const struct ht_open_call *call = &calls[drawn->considered];

        if (!is_drawn(drawing, call))
            continue;

        enum ht_stack_kind kind = stack_for(drawing, thread, call);
        const struct ht_track *track =
            ht_thread_track(drawing, thread, kind, drawn->stacks[kind].depth++);
        ht_gather_fields(drawing, &call->entry, NULL);
        if (call->origin)
            ht_gather_origin(drawing, call->function ? "defined_at" : "called_from", call->origin);
        if (call->entry.class->causes_device_work) {
            ht_gather_number(drawing, "correlation_id", call->id);
            if (thread->process->device && call->time_ns >= drawing->from_ns)
                ht_work_launched(drawing, call, track);
        }
        ht_draw_begin(drawing, track, call->time_ns, call->entry.class->api, call->name);
    }
}

/* `exit` is NULL for a call that was not seen to return, and `why` then says what is known. */
static void end_innermost(struct ht_drawing *drawing, const struct ht_traced_thread *thread,
                          const struct ht_open_call *calls, uint64_t time_ns,
                          const struct ht_record *exit, const char *why)
{
    struct ht_drawn_thread *drawn = drawn_of(drawing, thread);
    const struct ht_open_call *call = &calls[--drawn->considered];
    enum ht_stack_kind kind = stack_for(drawing, thread, call);

    if (!is_drawn(drawing, call))
        return;
    if (exit)
        ht_gather_fields(drawing, exit, &call->entry);
    else
        ht_gather_label(drawing, "unfinished", why);
    ht_gather_cut(drawing, call->time_ns, time_ns);
    ht_draw_end(drawing, ht_thread_track(drawing, thread, kind, --drawn->stacks[kind].depth),
                time_ns);

    /* A slice of no length is never open, so no arrow could start on it. */
    if (call->entry.class->causes_device_work && HT_MIN(time_ns, drawing->to_ns) == call->time_ns)
        ht_work_forget(drawing, call->id);
}

/* Ends all but the first `kept` of `count` calls. */
static void abandon(struct ht_drawing *drawing, const struct ht_traced_thread *thread,
                    const struct ht_open_call *calls, size_t count, size_t kept, uint64_t time_ns,
                    const char *why)
{
    if (time_ns >= drawing->from_ns)
        catch_up(drawing, thread, calls, count);
    while (drawn_of(drawing, thread)->considered > kept)
        end_innermost(drawing, thread, calls, time_ns, NULL, why);
}

/* A call that has just ended is still there, after those that are open; then come those it left. */
void ht_calls_step(struct ht_drawing *drawing, const struct ht_step *step)
{
    const struct ht_traced_thread *thread = step->thread;
    const struct ht_open_call *calls = thread->calls.items;
    struct ht_drawn_thread *drawn = drawn_of(drawing, thread);
    size_t open = thread->calls.count;
    bool returns = step->call && step->record->class->kind == HT_EVENT_EXIT;

    if (HT_UNLIKELY(step->abandoned_count) && returns)
        abandon(drawing, thread, calls, open + 1 + step->abandoned_count, open + 1, step->time_ns,
                "a call around it returned first");
    else if (HT_UNLIKELY(step->abandoned_count))
        abandon(drawing, thread, step->abandoned, step->abandoned_count, 0, drawn->last_ns,
                "its end is missing from the trace");
    drawn->last_ns = step->time_ns;
    if (step->time_ns < drawing->from_ns)
        return;
    catch_up(drawing, thread, calls, open + returns);
    if (returns)
        end_innermost(drawing, thread, calls, step->time_ns, step->record, NULL);
}

void ht_calls_finish(struct ht_drawing *drawing, const struct ht_traced_thread *thread,
                     uint64_t end_ns)
{
    abandon(drawing, thread, thread->calls.items, thread->calls.count, 0, end_ns,
            "it never returned");
}

struct ht_track *ht_calls_track(struct ht_drawing *drawing, const struct ht_traced_thread *thread)
{
    size_t depth = drawn_of(drawing, thread)->stacks[HT_STACK_CALLS].depth;

    return ht_thread_track(drawing, thread, HT_STACK_CALLS, depth ? depth - 1 : 0);
}
