/* Merging the two stacks. Each Python frame knows a place in the native frame that runs it. */
#include "inspect/stack.h"

#include "inspect/cpython.h"
#include "inspect/unwind.h"

/* How many return addresses are compared to see whether a call is still going on. */
#define WITNESSES 3

/* Both innermost first. */
static ht_frames native, python;

void ht_stack_note(struct ht_images *images, const char *note, ht_frames *frames)
{
    HT_PUSH(*frames, (struct ht_frame){.routine = ht_images_routine(images, note, "", false)});
}

/*
 * A sample's Python frames are read a moment after its native ones. If the thread has by then left
 * the call that the interpreter was making, that call may not belong to the line.
 */
static bool has_moved_on(const struct ht_subject *subject, const struct ht_context *context,
                         size_t inner)
{
    for (size_t i = inner; context->stack_size && i > 0 && inner - i < WITNESSES; i--) {
        uint64_t slot = native.items[i - 1].address - sizeof slot, then;

        if (ht_context_read(context, subject, slot, &then) &&
            then != ht_subject_word(subject, slot))
            return true;
    }
    return false;
}

static void add_python_from(uint64_t address, ht_frames *frames)
{
    while (python.count && python.items[python.count - 1].address >= address)
        HT_PUSH(*frames, python.items[--python.count]);
}

/* Where the two stacks stop fitting, the thread has moved on, and Python's alone is followed. */
static void merge(const struct ht_subject *subject, const struct ht_context *context, bool whole,
                  ht_frames *frames)
{
    const struct ht_cpython *found = subject->python;
    const struct ht_image *interpreter = found && !found->problem ? found->image : NULL;
    size_t agreed = frames->count;
    bool has_python = python.count, entered = false;

    for (size_t i = native.count; i-- > 0;) {
        const struct ht_frame *frame = &native.items[i];
        uint64_t begin = i ? frame[-1].address : context->registers.value[HT_REGISTER_SP];
        bool is_plumbing = frame->routine->image == interpreter && frame->routine->is_plumbing;

        /* Python frames outside all that could be unwound. */
        if (!whole && i + 1 == native.count) {
            add_python_from(begin, frames);
            agreed = frames->count;
        }
        entered |= is_plumbing && frames->count;
        if (python.count && python.items[python.count - 1].address >= begin) {
            if (!is_plumbing)
                break;
            add_python_from(begin, frames);
            agreed = frames->count;
            if (!python.count && has_moved_on(subject, context, i))
                return;
        } else if (!is_plumbing || (!i && !has_python)) {
            HT_PUSH(*frames, *frame);
            agreed = entered ? agreed : frames->count;
        }
    }
    if (python.count)
        frames->count = agreed;
    add_python_from(0, frames);
}

static bool has_frame_in(const struct ht_image *image)
{
    HT_EACH (frame, native) {
        if (frame->routine->image == image)
            return true;
    }
    return false;
}

void ht_stack_take(struct ht_subject *subject, pid_t tid, const struct ht_context *context,
                   uint64_t *python_state, ht_frames *frames)
{
    bool has_native = context->registers.known, readable = true;

    frames->count = native.count = python.count = 0;
    ht_subject_drop_pages();
    ht_subject_refresh(subject);

    /* A thread that is known to run Python is read at once, before it can move on. */
    bool known = *python_state && subject->python;
    if (known)
        readable = ht_cpython_frames(subject, tid, python_state, &python);

    bool whole = has_native && ht_unwind(subject, context, &native);
    const struct ht_cpython *interpreter = ht_cpython_find(subject);
    if (!known && interpreter && !interpreter->problem &&
        (!whole || has_frame_in(interpreter->image)))
        readable = ht_cpython_frames(subject, tid, python_state, &python);
    if (has_native && !whole)
        ht_stack_note(subject->images, "[unknown callers]", frames);
    if (!readable)
        ht_stack_note(subject->images, "[Python frames changed while read]", frames);
    merge(subject, context, whole, frames);
}
