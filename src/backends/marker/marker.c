/* Recording ranges and marks, and our own API for them. */
#include "backends/marker/marker.h"

#include "capture/table.h"
#include "capture/tap.h"
#include "capture/thread_switch.h"

#define LONGEST_NAME 1024

/* In a start time: the trace does not want the range. */
#define FOR_TOOLS (UINT64_C(1) << 63)

static struct started {
    struct ht_table names, domains, times;
} started;

static _Atomic uint64_t last_id;

void ht_marker_mark(const void *caller, const char *name, const char *domain)
{
    ht_marker_mark_entry(caller, name, domain);
    ht_marker_mark_exit();
}

/* Replaces a name with a copy that lasts. */
static void keep_name(void *pointer)
{
    const char **name = pointer;
    char copy[LONGEST_NAME + 1];

    *ht_put((uint8_t *)copy, ht_peek_string(*name, -1, LONGEST_NAME)) = '\0';
    *name = ht_keep_label(copy);
}

/* A time of 0 is now. Returns whether anyone wants the range. */
static bool start_at(uint64_t monotonic_ns, uint64_t id, const char *name, const char *domain)
{
    const struct ht_function *range = ht_unit_function(HT_UNIT_marker, "range");
    bool stored = ht_span_wanted(range);

    if (stored)
        ht_marker_emit_range_start(name, domain, id);
    else if (!ht_taps_want(range))
        return false;
    ht_on_ample_stack(keep_name, &name);
    ht_table_put(&started.names, id, (uintptr_t)name);
    if (domain)
        ht_table_put(&started.domains, id, (uintptr_t)domain);
    ht_table_put(&started.times, id,
                 (monotonic_ns ? monotonic_ns : ht_monotonic_ns()) | (stored ? 0 : FOR_TOOLS));
    return true;
}

uint64_t ht_marker_start(uint64_t id, const char *name, const char *domain)
{
    id = id ? id : ++last_id;
    start_at(0, id, name, domain);
    return id;
}

static void end(uint64_t id, bool continues)
{
    uint64_t now = ht_monotonic_ns(), start = ht_table_get(&started.times, id);

    if (start & FOR_TOOLS && ht_writer_prepare(ht_writer(), HT_UNIT_marker, 0))
        ht_writer_withholding();
    if (start) {
        ht_marker_emit_range_end((const char *)ht_table_get(&started.names, id), id,
                                 now - (start & ~FOR_TOOLS),
                                 (const char *)ht_table_get(&started.domains, id), continues);
        ht_table_put(&started.domains, id, 0);
        ht_table_put(&started.names, id, 0);
        ht_table_put(&started.times, id, 0);
    }
}

void ht_marker_end(uint64_t id)
{
    end(id, false);
}

static int note_span(struct ht_pushed_range *range, const struct ht_call *entry)
{
    if (!range)
        return 0;
    range->is_span = true;
    range->entry_ticks = entry->recorded ? entry->entry_ticks : 0;
    range->started_id = 0;
    return range->depth;
}

int ht_marker_push(uintptr_t stack, const void *caller, const char *name, const char *domain)
{
    struct ht_call entry = ht_marker_range_entry(caller, name, domain);

    return note_span(ht_range_push(stack, name, domain, caller), &entry);
}

void ht_marker_push_call(const void *caller, const char *name, const char *domain, const char *args)
{
    struct ht_call entry = ht_marker_call_entry(caller, name, domain, args);

    note_span(ht_range_push(HT_STACK_RPD, name, NULL, caller), &entry);
}

static void end_span(uintptr_t stack, bool continues)
{
    if (stack == HT_STACK_RPD)
        ht_marker_call_exit(continues);
    else
        ht_marker_range_exit(continues);
}

/* Spans must nest, so one that outlasts the span around it goes on as a start-and-end range. */
static void continue_as_started(struct ht_pushed_range *range)
{
    uint64_t id = ++last_id;
    uint64_t age = range->entry_ticks ? ht_trace_ns(ht_now()) - ht_trace_ns(range->entry_ticks) : 0;

    if (range->entry_ticks && start_at(ht_monotonic_ns() - age, id, range->name, range->domain))
        range->started_id = id;
    end_span(range->stack, range->started_id != 0);
    range->is_span = false;
}

int ht_marker_pop(uintptr_t stack)
{
    if (ht_range_pop_counted()) {
        end_span(stack, false);
        return 0;
    }

    struct ht_pushed_range *range = ht_range_top(stack);
    if (!range)
        return -1;

    int depth = range->depth;
    if (range->is_span) {
        for (struct ht_pushed_range *inner = ht_range_last(); inner > range; inner--) {
            if (inner->is_span)
                continue_as_started(inner);
        }
        end_span(stack, false);
    } else if (range->started_id) {
        end(range->started_id, true);
    }
    ht_range_remove(range);
    return depth;
}

void ht_marker_name_thread(const char *name)
{
    ht_marker_emit_name("thread", (uint64_t)HT_SYS(gettid, 0), name);
}

static void note_control(const char *operation, uint64_t thread)
{
    if (ht_process_traces_unit(HT_UNIT_marker))
        ht_marker_emit_control(operation, thread);
}

void ht_marker_pause(uint64_t thread)
{
    note_control("pause", thread);
    if (thread)
        ht_thread_pause((int32_t)thread);
    else
        ht_process_pause(true);
}

/* A thread cannot record alone, so resuming one resumes a process that is paused as a whole. */
void ht_marker_resume(uint64_t thread)
{
    ht_thread_resume((int32_t)thread);
    ht_process_pause(false);
    note_control("resume", thread);
}

void ht_tool_hetrace_start(void)
{
    ht_marker_resume(0);
}

void ht_tool_hetrace_stop(void)
{
    ht_marker_pause(0);
}

void ht_tool_hetrace_range_push(const char *name)
{
    ht_marker_push(HT_STACK_OWN, __builtin_return_address(0), name, NULL);
}

void ht_tool_hetrace_range_pop(void)
{
    ht_marker_pop(HT_STACK_OWN);
}

void ht_tool_hetrace_mark(const char *name)
{
    ht_marker_mark(__builtin_return_address(0), name, NULL);
}

static void forked(void)
{
    started = (struct started){0};
    ht_nvtx_payloads_forked();
}

const struct ht_backend ht_marker_backend = {.forked = forked};
