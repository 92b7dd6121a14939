/* Chrome's trace event JSON, one event a line. It has no rows but threads, so a lane is one. */
#include "analysis/timeline/canvas.h"
#include "util/escape.h"

/* What a reader that holds numbers as doubles keeps exactly. */
#define MAX_EXACT (UINT64_C(1) << 53)

/* Perfetto 52 takes a quote that follows any backslash for an escaped one, and refuses the file. */
static void write_string(struct ht_out *out, const char *text, size_t size)
{
    bool ends_badly = size && text[size - 1] == '\\';

    ht_out_json(out, text, size - ends_badly);
    if (HT_UNLIKELY(ends_badly)) {
        out->used--;
        ht_out_text(out, "\\u005c\"");
    }
}

static inline void write_member(struct ht_out *out, const char *key, const char *text)
{
    ht_out_text(out, key);
    write_string(out, text, strlen(text));
}

static void open_event(struct ht_canvas *canvas, char phase, const struct ht_track *track)
{
    struct ht_out *out = &canvas->out;

    /* The state is only whether an event has come before. */
    ht_out_repeat(out, ',', canvas->state != NULL);
    canvas->state = canvas;
    ht_out_text(out, "\n{\"ph\":\"");
    ht_out_char(out, phase);
    ht_out_text(out, "\",\"pid\":");
    ht_out_unsigned(out, (track->group ? track->group : track)->id);
    ht_out_text(out, ",\"tid\":");
    ht_out_unsigned(out,
                    (track->kind == HT_TRACK_COUNTER && track->group ? track->group : track)->id);
}

static void open_timed_event(struct ht_canvas *canvas, char phase, struct ht_tip where)
{
    open_event(canvas, phase, where.track);
    ht_out_text(&canvas->out, ",\"ts\":");
    ht_out_unsigned(&canvas->out, where.time_ns / 1000);
    ht_out_char(&canvas->out, '.');
    ht_out_padded(&canvas->out, where.time_ns % 1000, 3);
}

static void start(struct ht_canvas *canvas, uint64_t start_ns)
{
    ht_out_text(&canvas->out, "{\"schema\":1,\"displayTimeUnit\":\"ns\",\"start_ns\":");
    ht_out_unsigned(&canvas->out, start_ns);
    ht_out_text(&canvas->out, ",\"traceEvents\":[");
}

static void write_track(struct ht_canvas *canvas, const struct ht_track *track)
{
    const char *what = track->kind == HT_TRACK_GROUP ? "process" : "thread";
    struct ht_out *out = &canvas->out;

    if (track->kind == HT_TRACK_COUNTER)
        return;
    open_event(canvas, 'M', track);
    ht_out_format(out, ",\"name\":\"%s_name\"", what);
    write_member(out, ",\"args\":{\"name\":", track->name);
    ht_out_text(out, "}}");
    if (track->kind == HT_TRACK_GROUP) {
        open_event(canvas, 'M', track);
        ht_out_format(out, ",\"name\":\"process_sort_index\",\"args\":{\"sort_index\":%d}}",
                      track->order);
    }
}

static void write_value(struct ht_out *out, const struct ht_argument *argument)
{
    bool negative = argument->kind == HT_ARGUMENT_SIGNED && (int64_t)argument->number < 0;
    bool quoted = argument->kind == HT_ARGUMENT_ADDRESS ||
                  (negative ? 0 - argument->number : argument->number) > MAX_EXACT;

    if (argument->kind == HT_ARGUMENT_LABEL || argument->kind == HT_ARGUMENT_TEXT) {
        write_member(out, "", argument->text);
        return;
    }
    ht_out_repeat(out, '"', quoted);
    if (argument->kind == HT_ARGUMENT_ADDRESS)
        ht_out_hex(out, argument->number);
    else if (negative)
        ht_out_signed(out, (int64_t)argument->number);
    else
        ht_out_unsigned(out, argument->number);
    ht_out_repeat(out, '"', quoted);
}

static void write_edge(struct ht_canvas *canvas, const struct ht_edge *edge)
{
    struct ht_out *out = &canvas->out;

    open_timed_event(canvas, edge->name ? 'B' : 'E', (struct ht_tip){edge->track, edge->time_ns});
    if (edge->name) {
        write_member(out, ",\"cat\":", edge->category);
        write_member(out, ",\"name\":", edge->name);
    }
    for (size_t i = 0; i < edge->argument_count; i++) {
        write_member(out, i ? "," : ",\"args\":{", edge->arguments[i].key);
        ht_out_char(out, ':');
        write_value(out, &edge->arguments[i]);
    }
    ht_out_repeat(out, '}', edge->argument_count ? 2 : 1);
}

static void write_tip(struct ht_canvas *canvas, const char *name, uint64_t id, bool is_head,
                      struct ht_tip tip)
{
    open_timed_event(canvas, is_head ? 'f' : 's', tip);
    write_member(&canvas->out, ",\"cat\":\"flow\",\"name\":", name);
    ht_out_text(&canvas->out, ",\"id\":");
    ht_out_unsigned(&canvas->out, id);
    ht_out_text(&canvas->out, is_head ? ",\"bp\":\"e\"}" : "}");
}

/* The viewers join the event's name and the value's key with a space, which gives the name back. */
static void write_counter(struct ht_canvas *canvas, const struct ht_track *track, uint64_t time_ns,
                          uint64_t value)
{
    const char *space = strrchr(track->name, ' '), *key = space ? space + 1 : track->name;

    open_timed_event(canvas, 'C', (struct ht_tip){track, time_ns});
    ht_out_text(&canvas->out, ",\"name\":");
    write_string(&canvas->out, track->name, space ? (size_t)(space - track->name) : 0);
    write_member(&canvas->out, ",\"args\":{", key);
    ht_out_char(&canvas->out, ':');
    ht_out_unsigned(&canvas->out, HT_MIN(value, (uint64_t)INT64_MAX));
    ht_out_text(&canvas->out, "}}");
}

static void finish(struct ht_canvas *canvas)
{
    ht_out_text(&canvas->out, "\n]}\n");
}

const struct ht_canvas_format ht_chrome_format = {start,     write_track,   write_edge,
                                                  write_tip, write_counter, finish};
