/* Recording ranges and marks, and our own API for them. */
#include "backends/marker/marker.h"

#include "capture/range.h"
#include "capture/table.h"
#include "capture/tap.h"

#define LONGEST_NAME 1024

/* In a start time: the trace does not want the range. */
#define FOR_TOOLS (UINT64_C(1) << 63)

static struct started {
    struct ht_table names, times;
} started;

static _Atomic uint64_t last_id;

int ht_marker_push(const void *caller, const char *name, const char *domain)
{
    ht_marker_range_entry(caller, name, domain);
    return ht_range_push(name);
}

int ht_marker_pop(void)
{
    int depth = ht_range_pop();

    if (depth >= 0)
        ht_marker_range_exit();
    return depth;
}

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

uint64_t ht_marker_start(uint64_t id, const char *name, const char *domain)
{
    const struct ht_function *range = ht_unit_function(HT_UNIT_marker, "range");
    bool stored = ht_span_wanted(range);

    id = id ? id : ++last_id;
    if (stored)
        ht_marker_emit_range_start(name, domain, id);
    else if (!ht_taps_want(range))
        return id;
    ht_on_ample_stack(keep_name, &name);
    ht_table_put(&started.names, id, (uintptr_t)name);
    ht_table_put(&started.times, id, ht_monotonic_ns() | (stored ? 0 : FOR_TOOLS));
    return id;
}

void ht_marker_end(uint64_t id)
{
    uint64_t now = ht_monotonic_ns(), start = ht_table_get(&started.times, id);

    if (start & FOR_TOOLS && ht_writer_prepare(ht_writer(), HT_UNIT_marker, 0))
        ht_writer_withholding();
    if (start) {
        ht_marker_emit_range_end((const char *)ht_table_get(&started.names, id), id,
                                 now - (start & ~FOR_TOOLS));
        ht_table_put(&started.names, id, 0);
        ht_table_put(&started.times, id, 0);
    }
}

void ht_marker_name_thread(const char *name)
{
    ht_marker_emit_name("thread", (uint64_t)HT_SYS(gettid, 0), name);
}

void ht_tool_hetrace_start(void)
{
    ht_process_pause(false);
}

void ht_tool_hetrace_stop(void)
{
    ht_process_pause(true);
}

void ht_tool_hetrace_range_push(const char *name)
{
    ht_marker_push(__builtin_return_address(0), name, NULL);
}

void ht_tool_hetrace_range_pop(void)
{
    ht_marker_pop();
}

void ht_tool_hetrace_mark(const char *name)
{
    ht_marker_mark(__builtin_return_address(0), name, NULL);
}

static void forked(void)
{
    started = (struct started){0};
}

const struct ht_backend ht_marker_backend = {.forked = forked};
