/* Following each stream's thread, sites and open calls. */
#include "reader/steps.h"

#include "reader/stops.h"
#include "schema/nesting.h"
#include "util/demangle.h"

struct ht_stream_state {
    struct ht_traced_thread *thread;
    uint64_t sequence;
    HT_VECTOR(struct ht_origin *) sites;
    ht_python_sites functions;

    /* The latest Python line, and the index of the event that it is for. */
    struct ht_origin *line;
    uint64_t line_is_for;

    const struct ht_stops *stops; /* NULL if its process has none */
    uint64_t traced_at;           /* the ticks of its latest entry that shows tracing to be on */
    uint64_t stopped;             /* the ticks of stops from then until its latest event */
};

void ht_steps_open(struct ht_steps *steps, struct ht_trace *trace)
{
    *steps = (struct ht_steps){.trace = trace,
                               .states = ht_zalloc(trace->streams.count * sizeof *steps->states)};
    ht_merge_open(&steps->merge, trace);
}

void ht_steps_add_streams(struct ht_steps *steps, size_t before)
{
    size_t count = steps->trace->streams.count;

    if (count > before) {
        steps->states = ht_resize(steps->states, count * sizeof *steps->states);
        memset(steps->states + before, 0, (count - before) * sizeof *steps->states);
    }
}

static struct ht_traced_process *process_of(struct ht_steps *steps, const struct ht_cursor *cursor)
{
    const struct ht_host *host = cursor->stream->host;
    uint64_t key[] = {(uintptr_t)host, cursor->packet->process};
    size_t index = ht_map_add(&steps->process_keys, key, sizeof key);

    if (index == steps->processes.count) {
        HT_PUSH(steps->processes, ht_zalloc(sizeof(struct ht_traced_process)));
        *steps->processes.items[index] = (struct ht_traced_process){
            .index = index,
            .host = host,
            .number = cursor->packet->process,
            .pid = cursor->packet->pid,
            .rank = HT_NO_RANK,
            .is_foreign = steps->trace->converted,
            .mode = HT_MODE_DEFAULT,
            .device = true,
        };
    }
    return steps->processes.items[index];
}

static void free_calls(struct ht_open_call *calls, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(calls[i].storage);
    free(calls);
}

/* The thread starts with no open calls, and the step shows those that it had. */
static void abandon_all(struct ht_steps *steps, struct ht_traced_thread *thread)
{
    free_calls(steps->dropped.items, steps->dropped.count);
    steps->dropped.items = thread->calls.items;
    steps->dropped.count = thread->calls_made;
    steps->step.abandoned = thread->calls.items;
    steps->step.abandoned_count = thread->calls.count;
    memset(&thread->calls, 0, sizeof thread->calls);
    thread->calls_made = 0;
}

static void begin_packet(struct ht_steps *steps, struct ht_stream_state *state,
                         const struct ht_cursor *cursor)
{
    struct ht_traced_process *process = process_of(steps, cursor);
    struct ht_traced_thread *thread = state->thread;

    if (!thread || thread->tid != cursor->packet->tid || thread->process != process) {
        thread = state->thread = ht_zalloc(sizeof *thread);
        *thread = (struct ht_traced_thread){
            .index = steps->threads.count, .process = process, .tid = cursor->packet->tid};
        HT_PUSH(steps->threads, thread);
    }
    state->stops = ht_stops_of(process->host, process->number, thread->tid);
    if ((cursor->after_gap || cursor->after_drop) && thread->last_ns)
        steps->step.unseen_ns = steps->step.time_ns - HT_MIN(thread->last_ns, steps->step.time_ns);
    if (cursor->after_gap) {
        abandon_all(steps, thread);
        process->has_gaps = true;
    }
    if (cursor->packet->rank >= 0)
        process->rank = cursor->packet->rank;
    state->sequence = cursor->sequence;
}

static const char *name_of(struct ht_steps *steps, const struct ht_record *record)
{
    size_t length;

    if (HT_LIKELY(!record->class->named_by))
        return record->class->name;

    const char *text = (const char *)ht_record_sequence(record, record->class->named_by, &length);
    size_t known = steps->names.keys.count, number = ht_map_add(&steps->names, text, length);
    if (number == known) {
        const char *name = steps->names.keys.items[number].bytes;
        char *demangled = ht_demangle(name);

        /* Equal names must have one address, however each was spelt. */
        HT_PUSH(steps->shown_names, (uint32_t)number);
        if (demangled) {
            size_t shown = ht_map_add(&steps->names, demangled, strlen(demangled));

            if (shown == steps->shown_names.count)
                HT_PUSH(steps->shown_names, (uint32_t)shown);
            steps->shown_names.items[number] = (uint32_t)shown;
        }
        free(demangled);
    }
    return steps->names.keys.items[steps->shown_names.items[number]].bytes;
}

static void add_python(struct ht_open_call *call, const struct ht_stream_state *state, size_t site,
                       uint64_t index)
{
    bool is_python = call->entry.class->python_role == HT_PYTHON_CALL;
    struct ht_python_function *function = is_python ? ht_python_at(&state->functions, site) : NULL;
    bool has_line = !is_python && state->line && state->line_is_for == index;

    call->function = function;
    call->python_line = has_line ? state->line : NULL;
    if (has_line)
        call->origin = state->line;
    if (function) {
        call->name = function->name;
        call->origin = function->origin.file ? &function->origin : NULL;
    }
}

static void enter(struct ht_steps *steps, const struct ht_stream_state *state)
{
    struct ht_step *step = &steps->step;
    struct ht_traced_thread *thread = step->thread;
    const struct ht_record *record = step->record;
    const struct ht_stream *stream = step->cursor->stream;

    if (HT_UNLIKELY(thread->calls.count == HT_MAX_OPEN_CALLS))
        abandon_all(steps, thread);
    step->depth = thread->calls.count;
    if (thread->calls.count == thread->calls_made) {
        HT_PUSH(thread->calls, (struct ht_open_call){0});
        thread->calls_made++;
    } else {
        thread->calls.count++;
    }

    struct ht_open_call *call = &thread->calls.items[step->depth];
    const uint8_t *start = record->fields - record->class->site_size;
    size_t size = (size_t)(record->end - start);
    if (size + HT_READ_SLACK > call->capacity) {
        free(call->storage);
        call->storage = ht_zalloc(call->capacity = HT_MAX(size + HT_READ_SLACK, 128U));
    }
    memcpy(call->storage, start, size);
    call->entry = (struct ht_record){record->class, call->storage + record->class->site_size,
                                     call->storage + size, record->ticks};
    call->name = name_of(steps, record);
    call->time_ns = step->time_ns;
    call->id = stream->host->correlation_base +
               ((uint64_t)stream->number << HT_CORRELATION_SHIFT | (step->cursor->index - 1));
    call->unselected = ht_record_unselected(record);

    size_t site = ht_read_unsigned(start, sizeof(uint16_t)) & ~HT_SITE_UNSELECTED;
    call->origin = call->native_origin =
        site < state->sites.count ? state->sites.items[site] : NULL;
    add_python(call, state, site, step->cursor->index);
    step->call = call;
}

/* Those that outlive the call at `depth` move down, and it takes the place above them. */
static void keep_outliving(struct ht_step *step, size_t depth)
{
    struct ht_open_call *calls = step->thread->calls.items;
    const struct ht_event_class *returning = calls[depth].entry.class;

    for (size_t i = depth + 1; i < step->thread->calls.count; i++) {
        size_t at = depth + step->outliving;
        struct ht_open_call moved = calls[i];

        if (ht_python_outlives(moved.entry.class, returning)) {
            memmove(calls + at + 1, calls + at, (i - at) * sizeof moved);
            calls[at] = moved;
            step->outliving++;
        }
    }
}

/* Calls above the one that returns were left by an exception or a longjmp. */
static void leave(struct ht_step *step)
{
    struct ht_traced_thread *thread = step->thread;
    size_t depth = thread->calls.count;

    while (depth && thread->calls.items[depth - 1].entry.class->exit != step->record->class)
        depth--;
    if (!depth)
        return;
    step->depth = depth - 1;
    keep_outliving(step, step->depth);
    depth += step->outliving;
    step->abandoned = thread->calls.items + depth;
    step->abandoned_count = thread->calls.count - depth;
    thread->calls.count = depth - 1;
    step->call = &thread->calls.items[depth - 1];
}

static const char *text_of(struct ht_steps *steps, const char *field)
{
    size_t length;
    const char *text = ht_record_text(steps->step.record, field, &length);

    return length ? ht_map_intern(&steps->texts, text, length) : NULL;
}

static void add_module(struct ht_steps *steps)
{
    struct ht_traced_process *process = steps->step.thread->process;
    const struct ht_record *record = steps->step.record;
    size_t length, id_size;
    const char *path = ht_record_text(record, "path", &length);
    const char *id = ht_record_text(record, "build_id", &id_size);
    struct ht_mapping fresh = {
        ht_record_number(record, "start"), ht_record_number(record, "end"),
        ht_record_number(record, "bias"),
        ht_origins_binary(&steps->origins, path, length, (const uint8_t *)id, id_size)};
    size_t kept = 0;

    HT_EACH (mapping, process->mappings) {
        if (mapping->end <= fresh.start || mapping->start >= fresh.end)
            process->mappings.items[kept++] = *mapping;
    }
    process->mappings.count = kept;
    HT_PUSH(process->mappings, fresh);
}

struct ht_origin *ht_steps_origin(struct ht_steps *steps, const struct ht_traced_process *process,
                                  uint64_t address)
{
    HT_EACH (mapping, process->mappings) {
        if (address >= mapping->start && address < mapping->end)
            return ht_origins_at(&steps->origins, mapping->binary, address - mapping->bias);
    }
    return address ? ht_origins_at(&steps->origins, NULL, address) : NULL;
}

static void take_own_event(struct ht_steps *steps, struct ht_stream_state *state)
{
    struct ht_traced_process *process = state->thread->process;
    const struct ht_record *record = steps->step.record;
    const char *name = record->class->name;

    if (strcmp(name, "site") == 0) {
        size_t site = ht_record_number(record, "site") % HT_SITE_UNSELECTED;

        while (state->sites.count <= site)
            HT_PUSH(state->sites, NULL);
        state->sites.items[site] =
            ht_steps_origin(steps, process, ht_record_number(record, "address"));
    } else if (strcmp(name, "module") == 0) {
        add_module(steps);
    } else if (strcmp(name, "process") == 0) {
        process->executable = text_of(steps, "executable");
        process->is_foreign &= !process->executable;
        process->mode = (enum ht_mode)ht_record_number(record, "mode");
        process->device = ht_record_number(record, "device");
        process->only = text_of(steps, "only");
        process->skip = text_of(steps, "skip");
    } else if (strcmp(name, "process_end") == 0) {
        process->exited = true;
    }
}

static struct ht_origin *line_of(struct ht_steps *steps, const struct ht_stream_state *state)
{
    const struct ht_record *record = steps->step.record;

    return ht_python_line(&steps->python,
                          ht_python_at(&state->functions, ht_record_number(record, "site")),
                          (uint32_t)ht_record_number(record, "line"));
}

static void take_other_event(struct ht_steps *steps, struct ht_stream_state *state)
{
    struct ht_step *step = &steps->step;
    const struct ht_record *record = step->record;
    const struct ht_event_class *class = record->class;
    const struct ht_host *host = step->cursor->stream->host;

    if (class->correlation && ht_record_integer(record, class->correlation))
        step->correlation = host->correlation_base + ht_record_integer(record, class->correlation);
    if (class->kind == HT_EVENT_DEVICE) {
        uint64_t begin = ht_record_integer(record, class->begin);
        uint64_t end = ht_record_integer(record, class->end);

        /* The duration is the device's own, so only the beginning moves with the host's clock. */
        step->begin_ns = ht_host_correct(host, begin);
        step->end_ns = step->begin_ns + end - HT_MIN(begin, end);
    } else if (class->is_own && !class->correlation) {
        take_own_event(steps, state);
    } else if (class->python_role == HT_PYTHON_FUNCTION) {
        ht_python_describe(&steps->python, &state->functions, record);
    } else if (class->python_role == HT_PYTHON_LINE) {
        state->line = line_of(steps, state);
        state->line_is_for = step->cursor->index + 1;
    }
}

static void add_stopped_time(struct ht_step *step, struct ht_stream_state *state)
{
    const struct ht_record *record = step->record;
    uint64_t stopped = ht_stops_between(state->stops, state->traced_at, record->ticks);
    uint64_t ns =
        ht_host_duration(step->cursor->stream->host, stopped - HT_MIN(state->stopped, stopped));

    if (step->thread->last_ns)
        step->unseen_ns = HT_MAX(step->unseen_ns, ns);
    state->stopped = stopped;
    if (record->class->kind == HT_EVENT_ENTRY && !ht_record_unselected(record)) {
        state->traced_at = record->ticks;
        state->stopped = 0;
    }
}

const struct ht_step *ht_steps_next(struct ht_steps *steps)
{
    const struct ht_merge_head *head = ht_merge_next(&steps->merge);
    struct ht_step *step = &steps->step;

    if (!head)
        return NULL;

    struct ht_stream_state *state = &steps->states[head - steps->merge.heads];
    *step = (struct ht_step){&head->record, &head->cursor, .time_ns = head->time_ns};
    if (HT_UNLIKELY(state->sequence != head->cursor.sequence))
        begin_packet(steps, state, &head->cursor);
    step->thread = state->thread;
    if (HT_UNLIKELY(state->stops))
        add_stopped_time(step, state);
    step->thread->last_ns = head->time_ns;
    step->depth = step->thread->calls.count;
    if (head->record.class->kind == HT_EVENT_ENTRY)
        enter(steps, state);
    else if (head->record.class->kind == HT_EVENT_EXIT)
        leave(step);
    else
        take_other_event(steps, state);
    step->name = step->call ? step->call->name : name_of(steps, step->record);
    if (step->call && step->call->entry.class->causes_device_work)
        step->correlation = step->call->id;
    return step;
}

void ht_steps_close(struct ht_steps *steps)
{
    ht_merge_close(&steps->merge);
    for (size_t i = 0; i < steps->trace->streams.count; i++) {
        free(steps->states[i].sites.items);
        free(steps->states[i].functions.items);
    }
    HT_EACH (thread, steps->threads) {
        free_calls((*thread)->calls.items, (*thread)->calls_made);
        free(*thread);
    }
    HT_EACH (process, steps->processes) {
        free((*process)->mappings.items);
        free(*process);
    }
    free_calls(steps->dropped.items, steps->dropped.count);
    free(steps->states);
    free(steps->threads.items);
    free(steps->processes.items);
    ht_origins_free(&steps->origins);
    ht_python_free(&steps->python);
    ht_map_free(&steps->process_keys);
    ht_map_free(&steps->texts);
    ht_map_free(&steps->names);
    free(steps->shown_names.items);
}

const char *ht_process_lacks(const struct ht_traced_process *process,
                             const struct ht_event_class *class)
{
    const struct ht_session_page *page = process->host->session;

    if (process->has_gaps || process->host->events_missing ||
        (page && (page->lost || page->truncated)))
        return "events were lost";
    if (page && page->trimmed)
        return "--ring dropped older events";
    if (page && page->loaded_late)
        return "hetrace was loaded after the program began";
    if (!class || class->is_bookkeeping)
        return NULL;
    if (page && page->was_stopped)
        return "tracing was stopped for a time";
    if (!ht_mode_selects(process->mode, class->call_class))
        return "--mode left calls out";
    if (!ht_filters_select(process->only, process->skip, class->name))
        return process->is_foreign ? HT_MADE_ELSEWHERE : "--only or --skip left calls out";
    return NULL;
}
