/*
 * Ranges that the Python package opens in code that can be suspended: a coroutine, a generator or a
 * greenlet. They do not nest with the thread's other ranges, so each has a start and an end. Each
 * belongs to a frame, and is given to the device work that is launched while that frame runs.
 */
#include "backends/marker/marker.h"
#include "backends/python/cpython.h"
#include "capture/range.h"
#include "capture/table.h"

#include <pthread.h>

/* From 3.11 a PyFrameObject only points to the frame that runs, with its member f_frame. */
#define RUNNING_FRAME 24

struct task_range {
    struct ht_task_range range;
    const char *frame;
    const void *code;
    struct task_range *outer; /* of the same frame; or the next unused one */
};

/* The GIL guards changes. A thread without it reads only the ranges of its own running frames. */
static struct ht_table by_frame;
static struct task_range *unused;

static struct task_range *innermost_of(const char *frame)
{
    return (struct task_range *)ht_table_get(&by_frame, (uintptr_t)frame);
}

static const struct ht_task_range *find_running(void)
{
    /* Finalizing frees the frames of daemon threads, which may still be running native code. */
    for (const char *frame = ht_py.Py_IsFinalizing() ? NULL : ht_py_innermost_frame();
         frame && !ht_py.Py_IsFinalizing(); frame = ht_py_member(frame, ht_py.layout.previous)) {
        const struct task_range *found = innermost_of(frame);

        /* If the range has outlived its frame, another may have that address. */
        if (found && found->code == ht_py_frame_code(frame))
            return &found->range;
    }
    return NULL;
}

static void put_innermost(const char *frame, struct task_range *range)
{
    ht_table_put(&by_frame, (uintptr_t)frame, (uintptr_t)range);
    ht_range_of_task = by_frame.count ? find_running : NULL;
}

/* A thread of the parent may have been looking in the table. None was changing it. */
static void forked(void)
{
    ht_unlock(&by_frame.lock);
}

/* Whether this is a Python whose frames we can follow. */
static bool start(void)
{
    static bool started;

    if (!started) {
        pthread_atfork(NULL, NULL, forked);
        if (!ht_py.minor)
            ht_py_find(false);
    }
    started = true;
    return ht_py.minor;
}

/* Only the package calls these two, with the GIL. A NULL result may be closed too. */
HT_EXPORT struct task_range *hetrace_private_task_range_open(const char *name, const char *frame);
HT_EXPORT void hetrace_private_task_range_close(struct task_range *range);

struct task_range *hetrace_private_task_range_open(const char *name, const char *frame)
{
    struct task_range *range = unused ? unused : ht_keep(sizeof *range);

    if (!range)
        return NULL;
    unused = range->outer;
    *range = (struct task_range){.range = {ht_marker_start(0, name, NULL), ht_range_label(name)}};
    if (start()) {
        range->frame = ht_py.minor > 10 ? ht_py_member(frame, RUNNING_FRAME) : frame;
        range->code = ht_py_frame_code(range->frame);
        range->outer = innermost_of(range->frame);
        put_innermost(range->frame, range);
    }
    return range;
}

void hetrace_private_task_range_close(struct task_range *range)
{
    if (!range)
        return;
    ht_marker_end(range->range.id);

    struct task_range *inner = range->frame ? innermost_of(range->frame) : NULL;
    if (inner == range)
        put_innermost(range->frame, range->outer);
    for (; inner; inner = inner->outer) {
        if (inner->outer == range)
            inner->outer = range->outer;
    }
    range->outer = unused;
    unused = range;
}
