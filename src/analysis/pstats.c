/*
 * Counting as cProfile does, and writing the result in Python's marshal format:
 * {(file, line, name): (primitive calls, calls, self time, time, {caller: (calls, primitive
 * calls, self time, time)})}. A call is primitive if it is not inside another of its kind.
 */
#include "analysis/pstats.h"

#include "reader/steps.h"
#include "util/escape.h"
#include "util/output.h"
#include "util/report.h"

struct counts {
    uint64_t calls, primitive, self_ns, total_ns;
};

struct caller {
    const struct entry *entry;
    struct counts counts;
};

struct entry {
    const struct ht_python_function *function;
    struct counts counts;
    struct ht_dict callers;
};

/* One thread's calls of one function by another. */
struct arc {
    struct entry *entry;
    struct caller *caller; /* NULL at the bottom of the stack */
    uint32_t open;
    uint32_t *entry_open; /* of that function in that thread, whoever called it */
};

struct frame {
    struct arc *arc;
    uint64_t id, start_ns, inner_ns;
};

typedef HT_VECTOR(struct frame) frames;

struct profile {
    struct ht_dict entries, arcs, open;
    HT_VECTOR(frames) threads;
};

/* Functions that differ only in their qualified names are one to pstats. */
static struct entry *entry_of(struct profile *profile, const struct ht_python_function *function)
{
    uint64_t key[] = {(uintptr_t)function->origin.file, (uint64_t)function->origin.line,
                      (uintptr_t)function->profile_name};
    struct entry *entry = ht_dict_add(&profile->entries, key, sizeof key, sizeof *entry);

    entry->function = function;
    return entry;
}

static void enter(struct profile *profile, frames *stack, const struct ht_step *step)
{
    const struct entry *outer = stack->count ? stack->items[stack->count - 1].arc->entry : NULL;
    const void *key[] = {step->thread, step->call->function, outer};
    struct arc *arc = ht_dict_add(&profile->arcs, key, sizeof key, sizeof *arc);

    if (!arc->entry) {
        key[1] = arc->entry = entry_of(profile, step->call->function);
        arc->entry_open = ht_dict_add(&profile->open, key, 2 * sizeof *key, sizeof(uint32_t));
        if (outer) {
            arc->caller =
                ht_dict_add(&arc->entry->callers, &key[2], sizeof *key, sizeof *arc->caller);
            arc->caller->entry = outer;
        }
    }
    arc->open++;
    ++*arc->entry_open;
    HT_PUSH(*stack, (struct frame){arc, step->call->id, step->time_ns, 0});
}

static void count(struct counts *counts, bool primitive, bool resumed, uint64_t self_ns,
                  uint64_t ns)
{
    counts->calls += !resumed;
    counts->primitive += primitive && !resumed;
    counts->self_ns += self_ns;
    counts->total_ns += primitive ? ns : 0;
}

static void leave(frames *stack, uint64_t now_ns, bool resumed)
{
    const struct frame *frame = &stack->items[--stack->count];
    struct arc *arc = frame->arc;
    uint64_t ns = now_ns - frame->start_ns, self_ns = ns - HT_MIN(frame->inner_ns, ns);

    count(&arc->entry->counts, --*arc->entry_open == 0, resumed, self_ns, ns);
    if (arc->caller) {
        count(&arc->caller->counts, --arc->open == 0, resumed, self_ns, ns);
        stack->items[stack->count - 1].inner_ns += ns;
    }
}

static void end_call(frames *stack, const struct ht_open_call *call, uint64_t now_ns, bool resumed)
{
    if (stack->count && stack->items[stack->count - 1].id == call->id)
        leave(stack, now_ns, resumed);
}

/* A call that never returned ends when its thread was last heard of. */
static void gather(struct profile *profile, struct ht_steps *steps)
{
    for (const struct ht_step *step; (step = ht_steps_next(steps));) {
        while (profile->threads.count <= step->thread->index)
            HT_PUSH(profile->threads, (frames){0});

        frames *stack = &profile->threads.items[step->thread->index];
        for (size_t i = step->abandoned_count; i--;)
            end_call(stack, &step->abandoned[i], step->time_ns - step->unseen_ns, false);
        if (stack->count)
            stack->items[stack->count - 1].inner_ns += step->unseen_ns;
        if (step->call && step->call->function && step->record->class->kind == HT_EVENT_ENTRY)
            enter(profile, stack, step);
        else if (step->call && step->call->function)
            end_call(stack, step->call, step->time_ns, ht_python_is_resumed(step->record));
    }
    for (size_t i = 0; i < profile->threads.count; i++) {
        while (profile->threads.items[i].count)
            leave(&profile->threads.items[i], steps->threads.items[i]->last_ns, false);
    }
}

static void write_word(struct ht_out *out, char type, uint32_t value)
{
    ht_out_char(out, type);
    ht_out_bytes(out, &value, sizeof value);
}

/* A large one is written in digits of 15 bits, lowest first. */
static void write_integer(struct ht_out *out, uint64_t value)
{
    if (value <= INT32_MAX) {
        write_word(out, 'i', (uint32_t)value);
        return;
    }
    write_word(out, 'l', (uint32_t)(64 - __builtin_clzll(value) + 14) / 15);
    for (; value; value >>= 15)
        ht_out_bytes(out, &(uint16_t){value & 0x7FFF}, sizeof(uint16_t));
}

static void write_seconds(struct ht_out *out, uint64_t ns)
{
    ht_out_char(out, 'g');
    ht_out_bytes(out, &(double){(double)ns / HT_SECOND}, sizeof(double));
}

/* A stray byte becomes a lone surrogate, as it does in the file names that Python reads. */
static void write_text(struct ht_out *out, const char *text)
{
    size_t length = strlen(text);
    char *encoded = ht_zalloc(3 * length + 1), *end = encoded;

    for (size_t at = 0, size; at < length; at += HT_MAX(size, 1U)) {
        uint8_t byte = (uint8_t)text[at];
        const uint8_t surrogate[] = {0xED, 0xB0 | byte >> 6, 0x80 | (byte & 0x3F)};

        size = ht_utf8_decode(text + at, length - at, &(uint32_t){0});
        end = size ? mempcpy(end, text + at, size) : mempcpy(end, surrogate, sizeof surrogate);
    }
    write_word(out, 'u', (uint32_t)(end - encoded));
    ht_out_bytes(out, encoded, (size_t)(end - encoded));
    free(encoded);
}

static void write_key(struct ht_out *out, const struct entry *entry)
{
    const struct ht_origin *origin = &entry->function->origin;

    write_word(out, '(', 3);
    write_text(out, origin->file ? origin->file : "~");
    write_integer(out, (uint32_t)origin->line);
    write_text(out, entry->function->profile_name);
}

static void write_counts(struct ht_out *out, const struct counts *counts, bool of_caller)
{
    write_word(out, '(', of_caller ? 4 : 5);
    write_integer(out, of_caller ? counts->calls : counts->primitive);
    write_integer(out, of_caller ? counts->primitive : counts->calls);
    write_seconds(out, counts->self_ns);
    write_seconds(out, counts->total_ns);
}

/* A dictionary is `{`, its keys and values, and `0`. */
static void write_profile(struct ht_out *out, const struct profile *profile)
{
    ht_out_char(out, '{');
    HT_EACH (each, profile->entries.values) {
        const struct entry *entry = *each;

        write_key(out, entry);
        write_counts(out, &entry->counts, false);
        ht_out_char(out, '{');
        HT_EACH (other, entry->callers.values) {
            const struct caller *caller = *other;

            write_key(out, caller->entry);
            write_counts(out, &caller->counts, true);
        }
        ht_out_char(out, '0');
    }
    ht_out_char(out, '0');
}

static bool save(const struct profile *profile, const char *path)
{
    struct ht_out out;

    if (!profile->entries.values.count)
        return HT_FAIL("the trace has no Python calls; record it with --python calls");
    if (!ht_output_open(&out, path))
        return false;
    write_profile(&out, profile);
    return ht_output_close(&out, path);
}

bool ht_pstats_write(struct ht_trace *trace, const char *path)
{
    struct profile profile = {0};
    struct ht_steps steps;

    ht_steps_open(&steps, trace);
    gather(&profile, &steps);

    bool ok = save(&profile, path);
    ht_steps_close(&steps);
    ht_trace_conclude(trace);
    HT_EACH (entry, profile.entries.values)
        ht_dict_free(&((struct entry *)*entry)->callers);
    HT_EACH (stack, profile.threads)
        free(stack->items);
    free(profile.threads.items);
    ht_dict_free(&profile.entries);
    ht_dict_free(&profile.arcs);
    ht_dict_free(&profile.open);
    return ok;
}
