/* The lines of `hetrace print`. */
#include "analysis/print.h"

#include "reader/merge.h"
#include "session/text.h"
#include "util/escape.h"

#define MAX_INDENT 16U
#define MAX_DEPTH 65536

static const char *const kind_names[] = {"instant", "entry", "exit", "device"};
static const char *const kind_signs[] = {"* ", "> ", "< ", "= "};

struct open_call {
    const struct ht_event_class *exit;
    uint64_t correlation; /* 0 unless it causes device work */
    bool unselected;
};

/* What is known of a stream's current thread. */
struct thread {
    int32_t tid;
    uint64_t sequence;
    HT_VECTOR(struct open_call) calls;
};

struct line {
    const struct ht_merge_head *head;
    struct open_call call;
    size_t depth;
};

static struct line follow(struct thread *thread, const struct ht_merge_head *head)
{
    const struct ht_cursor *cursor = &head->cursor;
    const struct ht_event_class *class = head->record.class;
    uint64_t base = cursor->stream->host->correlation_base;

    if (thread->tid != cursor->packet->tid || thread->calls.count == MAX_DEPTH ||
        (thread->sequence != cursor->sequence && cursor->after_gap))
        thread->calls.count = 0;
    thread->tid = cursor->packet->tid;
    thread->sequence = cursor->sequence;

    struct line line = {.head = head, .depth = thread->calls.count};
    if (class->kind == HT_EVENT_ENTRY) {
        uint64_t id =
            (uint64_t)cursor->stream->number << HT_CORRELATION_SHIFT | (cursor->index - 1);

        line.call = (struct open_call){class->exit, class->causes_device_work ? base + id : 0,
                                       ht_record_unselected(&head->record)};
        HT_PUSH(thread->calls, line.call);
    } else if (class->kind == HT_EVENT_EXIT) {
        size_t depth = thread->calls.count;

        while (depth && thread->calls.items[depth - 1].exit != class)
            depth--;
        if (depth) {
            line.call = thread->calls.items[depth - 1];
            line.depth = thread->calls.count = depth - 1;
        }
    } else if (class->correlation && ht_record_integer(&head->record, class->correlation)) {
        line.call.correlation = base + ht_record_integer(&head->record, class->correlation);
    }
    return line;
}

static void write_json_text(struct ht_out *out, const char *key, const char *text)
{
    ht_out_text(out, key);
    ht_out_json(out, text, strlen(text));
}

/* Device work goes by its own name, as in the tally. */
static void write_json_name(struct ht_out *out, const struct ht_merge_head *head, bool raw)
{
    const struct ht_event_class *class = head->record.class;

    write_json_text(out, ",\"api\":", class->api);
    if (class->kind == HT_EVENT_DEVICE && !raw) {
        ht_out_text(out, ",\"name\":");
        ht_write_device_name(out, (struct ht_value_style){.json = true}, &head->cursor,
                             &head->record);
        write_json_text(out, ",\"event\":", class->name);
    } else {
        write_json_text(out, ",\"name\":", class->name);
    }
}

static void write_json(struct ht_out *out, const struct line *line, struct ht_value_style style)
{
    const struct ht_merge_head *head = line->head;
    const struct ht_packet *packet = head->cursor.packet;

    ht_out_text(out, "{\"schema\":1,\"time_ns\":");
    ht_out_unsigned(out, head->time_ns);
    if (style.raw) {
        ht_out_text(out, ",\"ticks\":");
        ht_out_unsigned(out, head->record.ticks);
    }
    write_json_text(out, ",\"host\":", head->cursor.stream->host->preamble.hostname);
    ht_out_text(out, ",\"pid\":");
    ht_out_signed(out, packet->pid);
    ht_out_text(out, ",\"tid\":");
    ht_out_signed(out, packet->tid);
    ht_out_text(out, ",\"rank\":");
    if (packet->rank < 0)
        ht_out_text(out, "null");
    else
        ht_out_signed(out, packet->rank);
    write_json_name(out, head, style.raw);
    write_json_text(out, ",\"kind\":", kind_names[head->record.class->kind]);
    if (line->call.correlation) {
        ht_out_text(out, ",\"correlation_id\":");
        ht_out_unsigned(out, line->call.correlation);
    }
    if (line->call.unselected)
        ht_out_text(out, ",\"bookkeeping\":true");
    ht_out_text(out, ",\"fields\":");
    ht_write_fields(out, style, &head->cursor, &head->record);
    ht_out_text(out, "}\n");
}

static void write_visible(struct ht_out *out, const char *text, char after)
{
    ht_out_visible(out, text, strlen(text));
    if (after)
        ht_out_char(out, after);
}

static void write_text(struct ht_out *out, const struct line *line, struct ht_value_style style)
{
    const struct ht_merge_head *head = line->head;
    const struct ht_trace *trace = head->cursor.trace;
    const struct ht_packet *packet = head->cursor.packet;
    const struct ht_event_class *class = head->record.class;

    ht_out_unsigned(out, (head->time_ns - trace->start_ns) / HT_SECOND);
    ht_out_char(out, '.');
    ht_out_padded(out, (head->time_ns - trace->start_ns) % HT_SECOND, 9);
    ht_out_char(out, ' ');
    if (trace->hosts.count > 1)
        write_visible(out, head->cursor.stream->host->preamble.hostname, ' ');
    if (packet->rank >= 0) {
        ht_out_text(out, "rank ");
        ht_out_signed(out, packet->rank);
        ht_out_char(out, ' ');
    }
    ht_out_signed(out, packet->pid);
    ht_out_char(out, '/');
    ht_out_signed(out, packet->tid);
    ht_out_repeat(out, ' ', 1 + 2 * HT_MIN(line->depth, MAX_INDENT));
    ht_out_text(out, kind_signs[class->kind]);
    write_visible(out, class->api, ':');
    write_visible(out, class->name, '\0');
    ht_write_fields(out, style, &head->cursor, &head->record);
    if (line->call.correlation && class->kind == HT_EVENT_ENTRY) {
        ht_out_text(out, " correlation_id=");
        ht_out_unsigned(out, line->call.correlation);
    }
    ht_out_text(out, line->call.unselected ? " (bookkeeping)\n" : "\n");
}

static bool is_clutter(const struct line *line)
{
    const struct ht_event_class *class = line->head->record.class;

    return line->call.unselected ||
           (class->kind == HT_EVENT_INSTANT && strcmp(class->api, "hetrace") == 0 &&
            !ht_starts_with(class->name, "counter"));
}

void ht_print(struct ht_trace *trace, const struct ht_print_options *options, struct ht_out *out)
{
    struct thread *threads = ht_zalloc(trace->streams.count * sizeof *threads);
    const struct ht_merge_head *head;
    struct ht_merge merge;

    ht_merge_open(&merge, trace);
    while ((head = ht_merge_next(&merge)) && !out->error) {
        struct line line = follow(&threads[head - merge.heads], head);

        if (head->time_ns < options->from_ns || head->time_ns > options->to_ns)
            continue;
        if (options->style.json)
            write_json(out, &line, options->style);
        else if (options->all || !is_clutter(&line))
            write_text(out, &line, options->style);
    }
    ht_merge_close(&merge);
    ht_out_flush(out);
    if (!head)
        ht_trace_conclude(trace);
    for (size_t i = 0; i < trace->streams.count; i++)
        free(threads[i].calls.items);
    free(threads);
}
