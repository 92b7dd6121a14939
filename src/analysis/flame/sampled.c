/* A flame graph of samples. */
#include "analysis/flame/builder.h"
#include "session/text.h"

static uint32_t add_note(struct ht_flame *flame, uint32_t parent, char *text)
{
    uint32_t node = ht_flame_child(flame, parent, HT_FLAME_NOTE, text);

    free(text);
    return node;
}

uint32_t ht_flame_group(struct ht_flame *flame, const struct ht_sampled_thread *thread)
{
    enum ht_flame_by by = flame->options.by;

    if (by == HT_FLAME_MERGED)
        return 0;
    if (by == HT_FLAME_BY_RANK)
        return add_note(flame, 0,
                        ht_format(thread->rank < 0 ? "no rank" : "rank %d", thread->rank));

    uint32_t node =
        add_note(flame, 0,
                 ht_format("process %d on %s (%s)", thread->pid, thread->host->preamble.hostname,
                           ht_base_name(thread->executable ? thread->executable : "")));
    if (by == HT_FLAME_BY_PROCESS)
        return node;
    return add_note(
        flame, node,
        ht_format(thread->name ? "thread %d (%s)" : "thread %d", thread->tid, thread->name));
}

static uint32_t add_frame(struct ht_flame *flame, struct ht_origins *origins, uint32_t parent,
                          const struct ht_sampled_stack *stack)
{
    const struct ht_sampled_function *function = stack->function;
    const struct ht_origin *origin = NULL;

    if (function->is_python)
        return ht_flame_place(flame, parent, HT_FLAME_PYTHON, function->name, function->file,
                              flame->options.lines ? stack->position : 0);

    /* An origin is the address that a call returns to. */
    if (flame->options.lines && function->file[0] == '/')
        origin = ht_origin_resolve(
            ht_origins_at(origins,
                          ht_origins_binary(origins, function->file, strlen(function->file),
                                            function->build_id, function->build_id_size),
                          stack->position + 1));

    /* Code whose functions cannot be told apart is one frame for each stay in its binary. */
    if (function->name[0] == '[' && !(origin && origin->file) &&
        strcmp(flame->nodes.items[parent].name, function->name) == 0)
        return parent;
    return ht_flame_place(flame, parent, function->file[0] ? HT_FLAME_NATIVE : HT_FLAME_NOTE,
                          function->name, origin ? origin->file : NULL, origin ? origin->line : 0);
}

uint32_t ht_flame_stack(struct ht_flame *flame, struct ht_flame_stacks *stacks, uint32_t under,
                        const struct ht_sampled_stack *stack)
{
    uintptr_t key[] = {under, (uintptr_t)stack};
    uint32_t *node = stack ? ht_dict_add(&stacks->nodes, key, sizeof key, sizeof *node) : &under;

    if (stack && !*node)
        *node = add_frame(flame, &stacks->origins,
                          ht_flame_stack(flame, stacks, under, stack->caller), stack);
    return *node;
}

void ht_flame_stacks_free(struct ht_flame_stacks *stacks)
{
    ht_dict_free(&stacks->nodes);
    ht_origins_free(&stacks->origins);
}

/* How many of a sample's periods ended within the time that was asked for. */
static uint64_t count_within(const struct ht_flame_options *options, const struct ht_sample *sample)
{
    uint64_t period = HT_MAX(sample->thread->period_ns, 1U), last = sample->time_ns;
    uint64_t late = last > options->to_ns ? (last - options->to_ns + period - 1) / period : 0;
    uint64_t since = last < options->from_ns ? 0 : (last - options->from_ns) / period + 1;

    since = HT_MIN(since, sample->count);
    return since - HT_MIN(late, since);
}

static void add_sample(struct ht_flame *flame, struct ht_flame_stacks *stacks,
                       const struct ht_sample *sample)
{
    enum ht_flame_state state = flame->options.state;
    uint64_t count = count_within(&flame->options, sample);

    if (!count || state == (sample->waiting ? HT_FLAME_RUNNING : HT_FLAME_WAITING))
        return;

    uint32_t node =
        ht_flame_stack(flame, stacks, ht_flame_group(flame, sample->thread), sample->stack);
    if (sample->waiting && state == HT_FLAME_ALL)
        node = ht_flame_child(flame, node, HT_FLAME_NOTE, "[waiting]");
    flame->nodes.items[node].self += count;
}

static void add_samples(struct ht_flame *flame, struct ht_trace *trace)
{
    struct ht_flame_stacks stacks = {0};
    struct ht_samples samples = {0};
    struct ht_cursor cursor;
    struct ht_record record;
    struct ht_sample sample;

    HT_EACH (stream, trace->streams) {
        ht_cursor_open(&cursor, trace, stream);
        while (ht_cursor_next_packet(&cursor)) {
            while (ht_cursor_next_in_packet(&cursor, &record)) {
                if (ht_cursor_is_at_sampler(&cursor) &&
                    ht_samples_take(&samples, &cursor, &record, &sample))
                    add_sample(flame, &stacks, &sample);
            }
        }
        ht_cursor_close(&cursor);
        ht_dict_free(&stacks.nodes);
        ht_samples_free(&samples);
    }
    ht_flame_stacks_free(&stacks);
}

void ht_flame_build(struct ht_flame *flame, struct ht_trace *trace,
                    const struct ht_flame_options *options)
{
    ht_flame_open(flame);
    flame->options = *options;
    if (!options->to_ns)
        flame->options.to_ns = UINT64_MAX;
    if (options->weight == HT_FLAME_DEVICE)
        ht_flame_add_device_time(flame, trace);
    else
        add_samples(flame, trace);
    ht_flame_settle(flame);
}
