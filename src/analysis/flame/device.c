/*
 * A flame graph of device time. Work goes under the calls that were open at its launch. Where those
 * include no Python calls, the thread's nearest sample supplies the frames outside the API call.
 */
#include "analysis/flame/builder.h"
#include "reader/steps.h"

/* A launch that has waited this long for a sample gets none. */
#define SAMPLE_PATIENCE (2 * HT_SECOND)
#define MAX_CALLS 4096U

/* Device work keeps no more of its range's name. */
#define LONGEST_RANGE 255

struct work {
    const char *name;
    const char *range; /* if that is not among the calls that were open at its launch; or NULL */
    uint64_t ns;
};

struct launch {
    uint64_t time_ns;
    uint32_t outside;         /* the node that sampled frames go under */
    uint32_t calls;           /* a node of `paths`: the API calls that go under those */
    struct ht_origin *origin; /* of the outermost of them */
    const char *range;        /* the innermost among them, or NULL */
    uint32_t node;            /* the innermost frame, or 0 until the sample is chosen */
    HT_VECTOR(struct work) early;
    bool retired;
};

struct track {
    struct ht_sample last;
    HT_VECTOR(struct launch *) unplaced;
};

struct builder {
    struct ht_flame *flame, paths;
    struct ht_flame_stacks stacks;
    struct ht_dict samples;  /* by stream */
    struct ht_dict tracks;   /* see track_of */
    struct ht_dict launches; /* a pointer, by correlation id */
    struct ht_map ranges;
    bool has_samples;
};

static void charge(struct ht_flame *flame, uint32_t node, struct work work)
{
    if (work.range)
        node = ht_flame_child(flame, node, HT_FLAME_RANGE, work.range);
    node = ht_flame_child(flame, node, HT_FLAME_WORK, work.name);
    flame->nodes.items[node].self += work.ns;
}

static uint32_t copy_path(struct builder *builder, uint32_t under, uint32_t path)
{
    const struct ht_flame_node *node = &builder->paths.nodes.items[path];

    return path ? ht_flame_child(builder->flame, copy_path(builder, under, node->parent),
                                 node->kind, node->name)
                : under;
}

/* The thread was doing something else by then, inside the caller or the Python frame. */
static const struct ht_sampled_stack *trim(const struct ht_sampled_stack *stack, const char *caller)
{
    const struct ht_sampled_stack *found = NULL;

    for (; stack; stack = stack->caller) {
        if (stack->function->is_python)
            return stack;
        if (!found && caller && strcmp(stack->function->name, caller) == 0)
            found = stack;
    }
    return found;
}

static void place(struct builder *builder, struct launch *launch,
                  const struct ht_sampled_stack *stack)
{
    struct ht_flame *flame = builder->flame;
    const struct ht_origin *origin = ht_origin_resolve(launch->origin);
    const char *caller = origin ? origin->function : NULL;

    stack = trim(stack, caller);

    bool is_python = stack && stack->function->is_python;
    uint32_t node = ht_flame_stack(flame, &builder->stacks, launch->outside,
                                   stack && !is_python ? stack->caller : stack);
    if (caller && !is_python)
        node = ht_flame_place(flame, node, HT_FLAME_NATIVE, caller,
                              flame->options.lines ? origin->file : NULL, origin->line);
    launch->node = copy_path(builder, node, launch->calls);
    HT_EACH (work, launch->early)
        charge(flame, launch->node, *work);
    free(launch->early.items);
    if (launch->retired)
        free(launch);
}

static uint64_t distance(const struct ht_sample *sample, uint64_t time_ns)
{
    if (!sample->thread)
        return UINT64_MAX;

    uint64_t first = sample->time_ns - (sample->count - 1) * sample->thread->period_ns;
    return time_ns < first ? first - time_ns : time_ns - HT_MIN(sample->time_ns, time_ns);
}

static void place_all(struct builder *builder, struct track *track, const struct ht_sample *next)
{
    HT_EACH (launch, track->unplaced) {
        uint64_t before = distance(&track->last, (*launch)->time_ns);
        uint64_t after = distance(next, (*launch)->time_ns);
        const struct ht_sample *nearest = before <= after ? &track->last : next;

        place(builder, *launch, HT_MIN(before, after) < SAMPLE_PATIENCE ? nearest->stack : NULL);
    }
    track->unplaced.count = 0;
}

/* Each rank may have a PID namespace of its own, in which its threads have the same ids. */
static struct track *track_of(struct builder *builder, const struct ht_host *host, int32_t tid,
                              int32_t rank, bool in_namespace)
{
    uintptr_t key[] = {(uintptr_t)host, (uint32_t)tid, (uint32_t)HT_MAX(rank, 0)};
    struct track *track = ht_dict_find(&builder->tracks, key, sizeof key);

    return track ? track
                 : ht_dict_add(&builder->tracks, key, sizeof key - (in_namespace ? 0 : sizeof *key),
                               sizeof *track);
}

static void take_sample(struct builder *builder, const struct ht_step *step)
{
    uintptr_t key[] = {(uintptr_t)step->cursor->stream->host, step->cursor->stream->number};
    struct ht_samples *samples = ht_dict_add(&builder->samples, key, sizeof key, sizeof *samples);
    struct ht_sample sample;

    /* A note alone, such as "[not sampled]", says nothing of where the thread was. */
    if (ht_samples_take(samples, step->cursor, step->record, &sample) &&
        (sample.stack->caller || sample.stack->function->file[0])) {
        const struct ht_sampled_thread *thread = sample.thread;
        struct track *track =
            track_of(builder, thread->host, thread->own_tid ? thread->own_tid : thread->tid,
                     thread->rank, thread->own_tid);

        place_all(builder, track, &sample);
        track->last = sample;
    }
}

/* The innermost open call of the function that a line is in; or NULL. */
static const struct ht_open_call *call_at(const struct ht_step *step, const struct ht_origin *line)
{
    for (size_t i = step->depth; line && line->function && line->file && i-- > 0;) {
        const struct ht_open_call *call = &step->thread->calls.items[i];

        if (call->function && call->origin && call->origin->file &&
            strcmp(call->name, line->function) == 0 && strcmp(call->origin->file, line->file) == 0)
            return call;
    }
    return NULL;
}

static uint32_t add_call(struct ht_flame *flame, uint32_t node, const struct ht_open_call *call,
                         uint64_t line)
{
    if (call->function)
        return ht_flame_place(flame, node, HT_FLAME_PYTHON, call->name, call->function->origin.file,
                              line);
    return ht_flame_child(flame, node, call->entry.class->named_by ? HT_FLAME_RANGE : HT_FLAME_CALL,
                          call->name);
}

static void add_calls(struct builder *builder, const struct ht_step *step, struct launch *launch)
{
    const struct ht_open_call *call = step->call - HT_MIN(step->depth, MAX_CALLS);
    const struct ht_origin *line = step->call->python_line;
    const struct ht_open_call *at_line = call_at(step, line);
    const struct ht_open_call *end = step->call + 1;

    for (const struct ht_open_call *open = call; open < step->call; open++) {
        if (open->entry.class->named_by)
            launch->range = open->name;
    }
    for (; call < step->call && (line || call->function || call->entry.class->named_by); call++)
        launch->outside = add_call(builder->flame, launch->outside, call,
                                   at_line && call == at_line ? (uint64_t)line->line : 0);
    if (line && line->function && !at_line)
        launch->outside = ht_flame_place(builder->flame, launch->outside, HT_FLAME_PYTHON,
                                         line->function, line->file, (uint64_t)line->line);
    launch->origin = line ? NULL : call->native_origin;
    for (; call < end; call++)
        launch->calls = add_call(&builder->paths, launch->calls, call, 0);
}

static uint32_t group_of(struct builder *builder, const struct ht_traced_thread *thread)
{
    const struct ht_traced_process *process = thread->process;

    return ht_flame_group(builder->flame, &(struct ht_sampled_thread){
                                              process->host, process->pid, thread->tid,
                                              process->rank, .executable = process->executable});
}

static void take_launch(struct builder *builder, const struct ht_step *step)
{
    struct launch **slot =
        ht_dict_add(&builder->launches, &step->correlation, sizeof step->correlation, sizeof *slot);

    if (*slot)
        return;

    struct launch *launch = *slot = ht_zalloc(sizeof *launch);
    launch->time_ns = step->time_ns;
    launch->outside = group_of(builder, step->thread);
    add_calls(builder, step, launch);
    if (!builder->has_samples || step->call->python_line) {
        place(builder, launch, NULL);
        return;
    }

    const struct ht_traced_process *process = step->thread->process;
    struct track *track = track_of(builder, process->host, step->thread->tid, process->rank, false);
    if (track->unplaced.count &&
        step->time_ns - track->unplaced.items[0]->time_ns > SAMPLE_PATIENCE)
        place_all(builder, track, &(struct ht_sample){0});
    HT_PUSH(track->unplaced, launch);
}

/* A task's range is no open call of its thread, so only the work names it. */
static const char *further_range(struct builder *builder, const struct ht_record *work,
                                 const struct launch *launch)
{
    size_t length;
    const char *range = ht_record_text(work, "range", &length);

    if (!length)
        return NULL;
    range = ht_map_intern(&builder->ranges, range, length);
    return launch && launch->range && strncmp(launch->range, range, LONGEST_RANGE) == 0 ? NULL
                                                                                        : range;
}

static void take_work(struct builder *builder, const struct ht_step *step, struct launch *launch)
{
    struct ht_flame *flame = builder->flame;
    uint64_t begin = HT_MAX(step->begin_ns, flame->options.from_ns);
    uint64_t end = HT_MIN(step->end_ns, flame->options.to_ns);
    struct work work = {step->name, further_range(builder, step->record, launch),
                        end - HT_MIN(begin, end)};

    if (!launch)
        charge(flame,
               ht_flame_child(flame, group_of(builder, step->thread), HT_FLAME_NOTE,
                              "[launch not traced]"),
               work);
    else if (launch->node)
        charge(flame, launch->node, work);
    else
        HT_PUSH(launch->early, work);
}

static void take_step(struct builder *builder, const struct ht_step *step)
{
    const struct ht_event_class *class = step->record->class;
    const uint64_t *id = &step->correlation;
    struct launch **launch = *id ? ht_dict_find(&builder->launches, id, sizeof *id) : NULL;

    if (class->kind == HT_EVENT_DEVICE) {
        take_work(builder, step, launch ? *launch : NULL);
    } else if (class->kind == HT_EVENT_ENTRY) {
        if (*id && step->thread->process->device)
            take_launch(builder, step);
    } else if (class->is_own && launch) {
        (*launch)->retired = true;
        if ((*launch)->node)
            free(*launch);
        ht_dict_remove(&builder->launches, id, sizeof *id);
    } else if (ht_cursor_is_at_sampler(step->cursor)) {
        take_sample(builder, step);
    }
}

void ht_flame_add_device_time(struct ht_flame *flame, struct ht_trace *trace)
{
    struct builder builder = {flame, .has_samples = ht_trace_has_samples(trace)};
    struct ht_steps steps;

    ht_flame_open(&builder.paths);
    ht_steps_open(&steps, trace);
    for (const struct ht_step *step; (step = ht_steps_next(&steps));)
        take_step(&builder, step);
    HT_EACH (track, builder.tracks.values) {
        place_all(&builder, *track, &(struct ht_sample){0});
        free(((struct track *)*track)->unplaced.items);
    }
    HT_EACH (launch, builder.launches.values)
        free(*(struct launch **)*launch);
    HT_EACH (samples, builder.samples.values)
        ht_samples_free(*samples);
    ht_steps_close(&steps);
    ht_map_free(&builder.ranges);
    ht_dict_free(&builder.tracks);
    ht_dict_free(&builder.launches);
    ht_dict_free(&builder.samples);
    ht_flame_stacks_free(&builder.stacks);
    ht_flame_free(&builder.paths);
}
