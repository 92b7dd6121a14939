/* A thread's first call, a function's first call in a stream, and returns that are out of order. */
#include "backends/python/calls.h"

#include <pthread.h>

#define FIRST_DEPTH 256

__thread struct ht_py_thread *ht_py_self;

static pthread_key_t thread_end;

static void unmap_calls(const struct ht_py_thread *thread)
{
    if (thread->calls)
        ht_unmap(thread->calls, (size_t)(thread->end - thread->calls) * sizeof *thread->calls);
}

static void end_thread(void *pointer)
{
    ht_py_self = NULL;
    unmap_calls(pointer);
    ht_unmap(pointer, sizeof(struct ht_py_thread));
}

void ht_py_calls_start(void)
{
    pthread_key_create(&thread_end, end_thread);
}

/* This thread, with room for one more call; or NULL. */
static struct ht_py_thread *thread_with_room(void)
{
    static _Atomic uint64_t threads;

    if (!ht_py_self && (ht_py_self = ht_map_memory(sizeof *ht_py_self))) {
        ht_py_self->number = ++threads;
        HT_KEEPING_ERRNO(pthread_setspecific(thread_end, ht_py_self));
    }

    struct ht_py_thread *thread = ht_py_self;
    if (!thread || thread->top < thread->end)
        return thread;

    size_t depth = (size_t)(thread->top - thread->calls), room = HT_MAX(2 * depth, FIRST_DEPTH);
    struct ht_py_call *calls = ht_map_memory(room * sizeof *calls);
    if (!calls)
        return NULL;
    if (depth)
        memcpy(calls, thread->calls, depth * sizeof *calls);
    unmap_calls(thread);
    thread->base = calls + (thread->base - thread->calls);
    thread->calls = calls;
    thread->top = calls + depth;
    thread->end = calls + room;
    return thread;
}

bool ht_py_describe(struct ht_writer *writer, const struct ht_py_function *function)
{
    struct ht_py_thread *thread = ht_py_self;

    if (!ht_writer_prepare(writer, HT_UNIT_python, 0))
        return false;
    if (thread->stream && thread->stream != writer->stream)
        memset(thread->sites, 0, sizeof thread->sites);
    thread->stream = writer->stream;
    if (thread->sites[function->site] == function)
        return true;

    uint64_t discarded = writer->discarded;
    ht_python_emit_function(function->site, function->name, function->file, function->line,
                            function->profile_name);
    if (writer->discarded == discarded)
        thread->sites[function->site] = function;
    return writer->discarded == discarded;
}

static uint32_t record_entry(const struct ht_py_thread *thread,
                             const struct ht_py_function *function)
{
    if (!(*ht_process.tracing & 1) || (function && !function->selected))
        return 0;

    struct ht_writer *writer = ht_writer();
    if (thread && function && writer && ht_py_describe(writer, function))
        return ht_py_put_entry(writer, function->site);
    ht_stream_lose(writer, 2);
    return 0;
}

static void push(struct ht_py_call call, bool is_wanted)
{
    struct ht_py_thread *thread = thread_with_room();

    if (is_wanted)
        HT_KEEPING_ERRNO(call.stream = record_entry(thread, call.function));
    if (thread)
        *thread->top++ = call;
}

void ht_py_enter_slowly(const void *key, const struct ht_py_function *function)
{
    if (thread_with_room() && !ht_py_is_in_step(ht_py_self))
        ht_py_follow_greenlets(ht_py_self);
    push((struct ht_py_call){key, function, 0, false}, true);
}

void ht_py_resume(const struct ht_py_call *call)
{
    bool had_entry = call->stream || call->resumed;

    push((struct ht_py_call){call->key, call->function, .resumed = had_entry}, had_entry);
}

void ht_py_pop(struct ht_py_thread *thread, bool raised)
{
    const struct ht_py_call *call = --thread->top;

    /* In a forked child the entry is the parent's, in another stream. */
    if (call->stream && ht_self->idle && ht_self->stream == call->stream)
        ht_py_put_exit(ht_self, raised, call->resumed);
}

/*
 * A call that is not open began before we came. Those above the one that returns ended unseen,
 * while another profiler had the hook.
 */
void ht_py_leave_slowly(const void *key, bool raised)
{
    struct ht_py_thread *thread = ht_py_self;

    if (!thread)
        return;
    if (!ht_py_is_in_step(thread))
        ht_py_follow_greenlets(thread);

    struct ht_py_call *above = thread->top;
    while (above > thread->base && above[-1].key != key)
        above--;
    while (above > thread->base && thread->top >= above)
        ht_py_pop(thread, raised && thread->top == above);
}
