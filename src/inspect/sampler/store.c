/* Writing samples into the trace, with each function and each stack described once. */
#include "generated/sampling.h"
#include "inspect/sampler/sampler.h"
#include "session/clock.h"

/* Recursion makes new stacks without end. Past this many, numbers are given again. */
#define MAX_STACKS (1U << 19)

static struct ht_map stacks;
static uint32_t functions, threads;

/* A stream opened before the first event draws no process number, so it is not the program's. */
static bool open_stream(void)
{
    struct ht_writer *writer = ht_writer();

    if (writer && (writer->units || ht_stream_open(writer, HT_UNIT_sampling) == 0))
        return true;
    ht_stream_lose(writer, 1);
    return false;
}

static uint32_t number_of(struct ht_routine *routine)
{
    const struct ht_image *image = routine->image;

    if (!routine->number && open_stream()) {
        routine->number = ++functions;
        ht_sampling_emit_function(routine->number, routine->is_python, routine->name, routine->file,
                                  image ? image->build_id : NULL, image ? image->build_id_size : 0);
    }
    return routine->number;
}

uint32_t ht_store_stack(const ht_frames *frames)
{
    uint32_t stack = 0;

    HT_EACH (frame, *frames) {
        uint32_t caller = stack, function = number_of(frame->routine);
        uint64_t key[] = {(uint64_t)caller << 32 | function, frame->position};
        size_t known = stacks.keys.count;

        stack = (uint32_t)ht_map_add(&stacks, key, sizeof key) + 1;
        if (stack > known && open_stream())
            ht_sampling_emit_stack(stack, caller, function, frame->position);
    }
    return stack;
}

bool ht_store_trim(void)
{
    if (stacks.keys.count < MAX_STACKS)
        return false;
    ht_map_free(&stacks);
    return true;
}

static void describe(struct ht_watched *thread, uint64_t now)
{
    const struct ht_subject *subject = thread->subject;
    char name[HT_THREAD_NAME];

    thread->named_ns = now;
    ht_proc_thread_name(subject->pid, thread->tid, name);
    if (thread->number && (!name[0] || strcmp(name, thread->name) == 0))
        return;
    if (!thread->number)
        thread->number = ++threads;
    memcpy(thread->name, name, sizeof name);
    ht_sampling_emit_sampled_thread(thread->number, subject->pid, thread->tid, subject->rank, name,
                                    subject->executable, (uint32_t)ht_sampling.period_ns,
                                    thread->own_tid);
}

void ht_store_sample(struct ht_watched *thread, uint32_t stack, uint32_t count,
                     uint64_t monotonic_ns, bool waiting)
{
    uint64_t now = ht_monotonic_ns();

    if (!open_stream())
        return;
    if (!thread->number || now - thread->named_ns > HT_SECOND)
        describe(thread, now);
    ht_sampling_emit_sample(thread->number, stack, count,
                            (uint32_t)HT_MIN(now - HT_MIN(monotonic_ns, now), UINT32_MAX), waiting);
}
