/*
 * Following a thread from one greenlet to another. Each has a stack of calls, and a stream has room
 * for one. The calls of the thread's first greenlet stay open, as those of an event loop do. Any
 * other greenlet is a guest above them, whose calls end when it is left and begin again when it is
 * back. All this runs under the GIL.
 */
#include "backends/python/calls.h"
#include "capture/table.h"

/* One call of a greenlet that is switched out. The list starts from the outermost. */
struct waiting_call {
    struct waiting_call *inner;
    struct ht_py_call call;
    uint64_t thread;
};

static struct ht_table waiting; /* by greenlet */
static struct waiting_call *unused;

/*
 * A greenlet is known by its outermost frame. From 3.12 that is the interpreter's own, on the C
 * stack that all greenlets share, so the next one is taken.
 */
static uintptr_t current_greenlet(void)
{
    const char *inner = NULL, *outer = NULL;

    for (const char *frame = ht_py_innermost_frame(); frame;
         frame = ht_py_member(frame, ht_py.layout.previous)) {
        inner = outer;
        outer = frame;
    }
    return (uintptr_t)(ht_py.minor < 12 ? outer : inner);
}

static void suspend(struct ht_py_thread *thread)
{
    struct waiting_call *list = NULL;

    while (thread->top > thread->base) {
        struct waiting_call *fresh = unused ? unused : ht_keep(sizeof *fresh);

        ht_py_pop(thread, false);
        if (fresh) {
            unused = fresh->inner;
            *fresh = (struct waiting_call){list, *thread->top, thread->number};
            list = fresh;
        }
    }
    if (list)
        ht_table_put(&waiting, thread->guest, (uintptr_t)list);
    thread->base = thread->calls;
}

static void resume(const struct ht_py_thread *thread, uintptr_t greenlet)
{
    struct waiting_call *list = waiting.count ? (void *)ht_table_get(&waiting, greenlet) : NULL;

    if (list)
        ht_table_put(&waiting, greenlet, 0);
    while (list) {
        struct waiting_call *first = list;

        /* An ended thread's greenlets are never unwound, and their frames are reused. */
        if (first->thread == thread->number)
            ht_py_resume(&first->call);
        list = first->inner;
        first->inner = unused;
        unused = first;
    }
}

void ht_py_follow_greenlets(struct ht_py_thread *thread)
{
    const char *state = ht_py.PyThreadState_GetUnchecked();
    uintptr_t greenlet = current_greenlet();

    /* The library adds to it at each switch, as each greenlet has context variables of its own. */
    thread->switch_count = (const uint64_t *)(state + ht_py.layout.context_version);
    thread->switches_seen = *thread->switch_count;
    if (thread->base > thread->calls) {
        if (greenlet == thread->guest)
            return;
        suspend(thread);
    }
    if (thread->top == thread->calls) {
        thread->first = greenlet;
    } else if (greenlet != thread->first) {
        thread->guest = greenlet;
        thread->base = thread->top;
    }
    resume(thread, greenlet);
}
