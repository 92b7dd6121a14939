/* Recording a thread's Python calls. The usual way through is inline, since it is all the cost. */
#ifndef HT_BACKENDS_PYTHON_CALLS_H
#define HT_BACKENDS_PYTHON_CALLS_H

#include "backends/python/functions.h"
#include "generated/python.h"

#define HT_PY_LINES 64
/* An open call. `key` is whatever its hook will also be told when the call ends. */
struct ht_py_call {
    const void *key;
    const struct ht_py_function *function;
    uint32_t stream; /* where its entry is; 0 if it has none */
    bool resumed;    /* it had an entry before its greenlet was switched out */
};

/* Only its own thread touches it. */
struct ht_py_thread {
    struct ht_py_call *top, *calls, *end; /* `top` is past the innermost */

    /* See greenlets.c. */
    struct ht_py_call *base; /* where the calls of the running greenlet begin */
    const uint64_t *switch_count;
    uint64_t switches_seen;
    uintptr_t first, guest;
    uint64_t number; /* no other thread has had it */

    /* The stream that the sites are described in, as what; a forked child has another. */
    uint32_t stream;
    struct ht_py_line {
        const struct ht_py_function *function;
        const void *code;
        int offset;
        uint32_t line, codes_learned;
    } lines[HT_PY_LINES];
    const struct ht_py_function *sites[HT_SITE_UNSELECTED];
};

/* NULL until the thread runs Python. */
extern __thread struct ht_py_thread *ht_py_self __attribute__((tls_model("initial-exec")));

void ht_py_calls_start(void);

/* Makes sure that the writer's stream says what the function's site is. Counts no loss. */
bool ht_py_describe(struct ht_writer *writer, const struct ht_py_function *function);

/* For ht_process.before_entry: records the Python line that is making an API call. */
void ht_py_record_line(void);

__attribute__((cold)) void ht_py_enter_slowly(const void *key,
                                              const struct ht_py_function *function);
__attribute__((cold)) void ht_py_leave_slowly(const void *key, bool raised);

/* Ends the innermost call, which stays readable at `top`. */
void ht_py_pop(struct ht_py_thread *thread, bool raised);

/* Reopens a call that ht_py_pop ended when its greenlet was switched out. */
void ht_py_resume(const struct ht_py_call *call);

/* Makes the open calls those of the greenlet that runs now. Needs the GIL. */
__attribute__((cold)) void ht_py_follow_greenlets(struct ht_py_thread *thread);

/*
 * True if no greenlet has been switched since the open calls were last made to match. With no call
 * open the answer is false, since the thread state that holds the count may be gone.
 */
HT_INLINE bool ht_py_is_in_step(const struct ht_py_thread *thread)
{
    return thread->top > thread->base && *thread->switch_count == thread->switches_seen;
}

/* Returns the stream, or 0 if the entry is lost. */
HT_INLINE uint32_t ht_py_put_entry(struct ht_writer *writer, uint16_t site)
{
    void *fields = ht_reserve_now(writer, HT_ID_python_call_entry, sizeof site);

    if (HT_UNLIKELY(!fields)) {
        ht_stream_lose(writer, 1);
        return 0;
    }
    memcpy(fields, &site, sizeof site);
    ht_commit(writer);
    return writer->stream;
}

HT_INLINE void ht_py_put_exit(struct ht_writer *writer, bool raised, bool resumed)
{
    uint8_t *fields = ht_reserve_now(writer, HT_ID_python_call_exit, 2);

    if (HT_LIKELY(fields)) {
        fields[0] = raised;
        fields[1] = resumed;
        ht_commit(writer);
    }
}

HT_INLINE void ht_py_enter(const void *key, const struct ht_py_function *function)
{
    struct ht_py_thread *thread = ht_py_self;
    struct ht_writer *writer = ht_self;

    if (HT_LIKELY(thread && function && thread->top < thread->end && ht_py_is_in_step(thread))) {
        if (!function->selected ||
            !(atomic_load_explicit(ht_process.tracing, memory_order_relaxed) & 1)) {
            *thread->top++ = (struct ht_py_call){key, function, 0, false};
            return;
        }
        if (HT_LIKELY(writer->idle && writer->stream == thread->stream &&
                      thread->sites[function->site] == function)) {
            *thread->top++ =
                (struct ht_py_call){key, function, ht_py_put_entry(writer, function->site), false};
            return;
        }
    }
    ht_py_enter_slowly(key, function);
}

HT_INLINE void ht_py_leave(const void *key, bool raised)
{
    struct ht_py_thread *thread = ht_py_self;
    struct ht_writer *writer = ht_self;

    if (HT_LIKELY(thread && ht_py_is_in_step(thread) && thread->top[-1].key == key)) {
        uint32_t stream = thread->top[-1].stream;

        if (!stream || HT_LIKELY(writer->idle && writer->stream == stream)) {
            thread->top--;
            if (stream)
                ht_py_put_exit(writer, raised, thread->top->resumed);
            return;
        }
    }
    ht_py_leave_slowly(key, raised);
}

/* The hooks. Each needs the GIL, and warns if it fails. */
bool ht_py_monitoring_install(void); /* from 3.12 */
void ht_py_profile_install(void);

/* Before 3.12: hooks this thread again, unless the program's own profiler has it. */
void ht_py_profile_resume(void);

/* Before 3.12: the program is about to install a profiler of its own, or to remove it. */
void ht_py_profile_displaced(void);

/* In every version: keeps a profiler that the program installs from noticing us. */
void ht_py_profile_make_way(void);

#endif
