/* libhetrace-reader.so: the steps of a trace, in the public shape. */
#include "public/event.h"

struct hetrace_reader {
    struct ht_trace *trace;
    struct ht_steps steps;
    struct ht_public_event event, entry;
    struct ht_map texts;
    bool ended;
    uint64_t lost;
};

_Static_assert((int)HETRACE_READER_ENTRY == HT_EVENT_ENTRY &&
                   (int)HETRACE_READER_EXIT == HT_EVENT_EXIT &&
                   (int)HETRACE_READER_DEVICE == HT_EVENT_DEVICE,
               "the kinds are numbered alike");

struct hetrace_reader *hetrace_reader_open(const char *path)
{
    struct ht_trace *trace = ht_trace_open(path);
    struct hetrace_reader *reader = trace ? ht_zalloc(sizeof *reader) : NULL;

    if (reader)
        ht_steps_open(&reader->steps, reader->trace = trace);
    return reader;
}

/* hetrace_reader_caller gives what these say. */
static bool is_plumbing(const struct ht_event_class *class)
{
    return class->is_own &&
           (strcmp(class->name, "site") == 0 || strcmp(class->name, "module") == 0);
}

static void add_entry(struct hetrace_reader *reader, const struct ht_open_call *call)
{
    struct hetrace_reader_event *exit = &reader->event.shown, *entry = &reader->entry.shown;

    reader->entry = reader->event;
    reader->entry.record = &call->entry;
    entry->kind = HETRACE_READER_ENTRY;
    entry->time_ns = exit->begin_ns = call->time_ns;
    exit->duration_ns = exit->time_ns - call->time_ns;
    exit->entry = entry;
}

const struct hetrace_reader_event *hetrace_reader_next(struct hetrace_reader *reader)
{
    const struct ht_step *step = NULL;

    while (!reader->ended && (step = ht_steps_next(&reader->steps)) &&
           is_plumbing(step->record->class))
        continue;
    if (!step) {
        if (!reader->ended)
            reader->lost = ht_trace_conclude(reader->trace);
        reader->ended = true;
        return NULL;
    }

    const struct ht_event_class *class = step->record->class;
    const struct ht_traced_process *process = step->thread->process;
    struct hetrace_reader_event *event = &reader->event.shown;
    reader->event = (struct ht_public_event){
        {
            .size = sizeof *event,
            .kind = (enum hetrace_reader_kind) class->kind,
            .api = class->api,
            .name = step->name,
            .time_ns = step->time_ns,
            .host = process->host->preamble.hostname,
            .pid = process->pid,
            .tid = step->thread->tid,
            .rank = process->rank,
            .depth = (uint32_t)step->depth,
            .begin_ns = step->begin_ns,
            .duration_ns = step->end_ns - step->begin_ns,
            .correlation_id = step->correlation,
            .bookkeeping = step->call && step->call->unselected,
        },
        step->record,
        step->call ? step->call->origin : NULL,
        reader,
    };
    if (class->kind == HT_EVENT_EXIT && step->call)
        add_entry(reader, step->call);
    event->failed = ht_record_failed(step->record);
    event->bytes = class->bytes ? ht_record_integer(step->record, class->bytes) : 0;
    return event;
}

bool hetrace_reader_complete(const struct hetrace_reader *reader, uint64_t *lost_events)
{
    if (lost_events)
        *lost_events = reader->lost;
    return reader->ended && !reader->trace->problems;
}

void hetrace_reader_close(struct hetrace_reader *reader)
{
    if (!reader)
        return;
    ht_steps_close(&reader->steps);
    ht_trace_close(reader->trace);
    ht_map_free(&reader->texts);
    free(reader);
}

const char *hetrace_reader_role(const struct hetrace_reader_event *event, const char *role,
                                size_t index)
{
    const struct ht_public_event *whole = (const struct ht_public_event *)event;
    const char *value = ht_uri_role(whole->record->class->uri, role);

    while (value && index--)
        value = ht_uri_next_value(value);
    return value ? ht_map_intern(&whole->reader->texts, value, strcspn(value, ",&")) : NULL;
}

bool hetrace_reader_caller(const struct hetrace_reader_event *event,
                           struct hetrace_reader_place *place)
{
    const struct ht_origin *origin =
        ht_origin_resolve(((const struct ht_public_event *)event)->origin);
    struct hetrace_reader_place found = {0};

    if (origin && origin->binary)
        found = (struct hetrace_reader_place){0, origin->binary->path, origin->function,
                                              origin->file, origin->line};
    ht_public_fill(place, &found, sizeof found);
    return found.binary;
}
