/* The rows of calls and markers. Each is written when its end is known. */
#include "compat/rpd/rows.h"

#include "analysis/values.h"

/* The width that RPD declares for its texts. */
#define LONGEST_ARGUMENTS 4096
#define CUT "..."

struct text {
    const char *bytes;
    size_t size;
};

struct call {
    const struct ht_traced_thread *thread;
    uint64_t start_ns, end_ns;
    struct text name, category, domain, arguments;
};

static struct text whole(const char *text)
{
    return (struct text){text, strlen(text)};
}

static struct text field(const struct ht_record *record, const char *name)
{
    struct text text;

    text.bytes = ht_record_text(record, name, &text.size);
    return text.size ? text : whole("");
}

static int64_t write_call(struct ht_rpd_rows *rows, const struct call *call)
{
    const struct ht_traced_process *process = call->thread->process;
    const struct text *texts[] = {&call->name, &call->category, &call->domain, &call->arguments};
    int64_t node = ht_rpd_node(rows, process->host) * HT_RPD_PID_STRIDE;
    struct ht_rpd_value row[] = {
        HT_RPD_NUMBER(ht_rpd_next_id(rows, process, HT_RPD_API)),
        HT_RPD_NUMBER(node + process->pid),
        HT_RPD_NUMBER(node + call->thread->tid),
        HT_RPD_NUMBER(ht_rpd_time(rows, call->start_ns)),
        HT_RPD_NUMBER(ht_rpd_time(rows, HT_MAX(call->end_ns, call->start_ns))),
        [8] = {0},
    };

    for (size_t i = 0; i < HT_COUNT(texts); i++)
        row[5 + i].number = ht_rpd_text_id(
            rows, process, texts[i] == &call->arguments ? HT_RPD_USTRING : HT_RPD_STRING,
            texts[i]->bytes, texts[i]->size);
    ht_rpd_insert(rows->rpd, HT_RPD_API, row);
    return row[0].number;
}

/*
 * The fields as `print` shows them. rpd2tracing.py drops double quotes and pastes the rest into
 * JSON, so two of our escapes are written otherwise.
 */
static struct text describe(struct ht_rpd_rows *rows, const struct ht_host *host,
                            const struct ht_record *entry, const struct ht_record *exit,
                            char text[LONGEST_ARGUMENTS])
{
    struct ht_out *out = &rows->scratch;
    char *end = text, *const limit = text + LONGEST_ARGUMENTS - sizeof CUT - 8;

    ht_out_open(out, HT_OUT_MEMORY);
    ht_write_fields(out, (struct ht_value_style){0}, host, entry);
    if (exit)
        ht_write_fields(out, (struct ht_value_style){0}, host, exit);
    if (out->text)
        ht_out_flush(out);

    const char *at = out->text ? out->text : out->buffer;
    const char *stop = at + (out->text ? out->text_size : out->used);
    for (at += at < stop; at < stop && (end < limit || (*at & 0xC0) == 0x80); at++) {
        if (*at != '\\' || at + 1 == stop)
            *end++ = *at;
        else if (*++at == '"')
            *end++ = '\'';
        else
            end = mempcpy(stpcpy(end, *at == 'x' ? "\\\\" : "\\"), at, 1);
    }
    if (at < stop)
        end = stpcpy(end, CUT);
    free(out->text);
    return (struct text){text, (size_t)(end - text)};
}

static bool is_marker(const struct ht_event_class *class)
{
    return class->named_by && strcmp(class->api, "marker") == 0;
}

/* `exit` is NULL for a call that was not seen to return. */
static void end_call(struct ht_rpd_rows *rows, const struct ht_traced_thread *thread,
                     const struct ht_open_call *open, const struct ht_step *exit, uint64_t end_ns)
{
    const struct ht_record *entry = &open->entry;
    const struct ht_event_class *class = entry->class;
    struct call call = {thread,    open->time_ns,     end_ns,   whole(open->name),
                        whole(""), whole(class->api), whole("")};
    char arguments[LONGEST_ARGUMENTS];

    if (open->unselected) {
        /* It has no row. */
    } else if (class->named_by && ht_class_field(class, "args")) {
        call.arguments = field(entry, "args");
        if (ht_class_field(class, "domain"))
            call.domain = field(entry, "domain");
    } else if (is_marker(class)) {
        call.arguments = call.name;
        call.name = whole(HT_RPD_MARKER);
        call.category = field(entry, "domain");
        if (strcmp(class->name, "mark") == 0)
            call.end_ns = call.start_ns;
    } else {
        call.arguments =
            describe(rows, thread->process->host, entry, exit ? exit->record : NULL, arguments);
    }
    if (!exit || ht_record_failed(exit->record))
        call.category = whole(exit ? HT_RPD_FAILED : HT_RPD_UNFINISHED);

    int64_t id = open->unselected ? 0 : write_call(rows, &call);
    if (class->causes_device_work)
        ht_rpd_work_launched(rows, thread->process, open, exit, id);
}

static void add_interval(struct ht_rpd_rows *rows, const struct ht_step *step)
{
    const struct ht_event_class *class = step->record->class;
    uint64_t duration = ht_record_integer(step->record, class->duration);
    bool marker = is_marker(class);

    write_call(rows, &(struct call){step->thread, step->time_ns - HT_MIN(duration, step->time_ns),
                                    step->time_ns, whole(marker ? HT_RPD_MARKER : step->name),
                                    field(step->record, "domain"), whole(class->api),
                                    whole(marker ? step->name : "")});
}

void ht_rpd_rows_add(struct ht_rpd_rows *rows, const struct ht_step *step)
{
    const struct ht_event_class *class = step->record->class;

    for (size_t i = step->abandoned_count; i-- > 0;)
        end_call(rows, step->thread, &step->abandoned[i], NULL, step->time_ns);
    if (class->kind == HT_EVENT_EXIT && step->call && !ht_record_continues(step->record))
        end_call(rows, step->thread, step->call, step, step->time_ns);
    else if (class->kind == HT_EVENT_DEVICE)
        ht_rpd_work_add(rows, step);
    else if (class->duration)
        add_interval(rows, step);
    else if (class->is_own && step->correlation)
        ht_rpd_work_retire(rows, step->correlation);
    else if (class->is_own && strcmp(class->name, "counter") == 0)
        ht_rpd_monitor_add(rows, step);
}

/* A row must have an end, so a call that never returned lasts until its process was last seen. */
static void end_open_calls(struct ht_rpd_rows *rows)
{
    const struct ht_steps *steps = rows->steps;
    uint64_t *last_ns = ht_zalloc((steps->processes.count + 1) * sizeof *last_ns);

    HT_EACH (thread, steps->threads) {
        uint64_t *last = &last_ns[(*thread)->process->index];

        *last = HT_MAX(*last, (*thread)->last_ns);
    }
    HT_EACH (thread, steps->threads) {
        for (size_t i = (*thread)->calls.count; i-- > 0;)
            end_call(rows, *thread, &(*thread)->calls.items[i], NULL,
                     last_ns[(*thread)->process->index]);
    }
    free(last_ns);
}

void ht_rpd_rows_finish(struct ht_rpd_rows *rows)
{
    uint64_t lost = ht_trace_conclude(rows->steps->trace);

    if (lost)
        HT_RPD_INSERT(rows->rpd, HT_RPD_METADATA, HT_RPD_TEXT(HT_RPD_LOST), HT_RPD_NUMBER(lost));
    end_open_calls(rows);
    ht_rpd_work_finish(rows);
    ht_rpd_monitor_finish(rows);
    ht_dict_free(&rows->sessions);
    for (size_t i = 0; i < HT_COUNT(rows->texts); i++) {
        ht_map_free(&rows->texts[i].texts);
        free(rows->texts[i].ids.items);
    }
}
