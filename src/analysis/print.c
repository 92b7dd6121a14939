/* The lines of `hetrace print`. */
#include "analysis/print.h"

#include "reader/steps.h"
#include "session/text.h"
#include "util/escape.h"

#define MAX_INDENT 16U

static const char *const kind_names[] = {"instant", "entry", "exit", "device"};
static const char *const kind_signs[] = {"* ", "> ", "< ", "= "};

static bool is_unselected(const struct ht_step *step)
{
    return step->call && step->call->unselected;
}

/* A Python call goes by its function's name, which is in none of its fields. */
static const char *shown_name(const struct ht_step *step)
{
    return step->call && step->call->function ? step->name : step->record->class->name;
}

/* Of an entry: where a Python function begins, or the Python line that made an API call. */
static const struct ht_origin *python_place(const struct ht_step *step)
{
    if (step->record->class->kind != HT_EVENT_ENTRY)
        return NULL;
    return step->call->function ? step->call->origin : step->call->python_line;
}

static void write_json_text(struct ht_out *out, const char *key, const char *text)
{
    ht_out_text(out, key);
    ht_out_json(out, text, strlen(text));
}

/* Device work goes by its own name, as in the tally. */
static void write_json_name(struct ht_out *out, const struct ht_step *step, bool raw)
{
    const struct ht_event_class *class = step->record->class;

    write_json_text(out, ",\"api\":", class->api);
    if (class->kind == HT_EVENT_DEVICE && !raw) {
        ht_out_text(out, ",\"name\":");
        ht_write_device_name(out, (struct ht_value_style){.json = true}, step->record);
        write_json_text(out, ",\"event\":", class->name);
    } else {
        write_json_text(out, ",\"name\":", raw ? class->name : shown_name(step));
    }
}

static void write_json(struct ht_out *out, const struct ht_step *step, struct ht_value_style style)
{
    const struct ht_packet *packet = step->cursor->packet;

    ht_out_text(out, "{\"schema\":1,\"time_ns\":");
    ht_out_unsigned(out, step->time_ns);
    if (style.raw) {
        ht_out_text(out, ",\"ticks\":");
        ht_out_unsigned(out, step->record->ticks);
    }
    write_json_text(out, ",\"host\":", step->cursor->stream->host->preamble.hostname);
    ht_out_text(out, ",\"pid\":");
    ht_out_signed(out, packet->pid);
    ht_out_text(out, ",\"tid\":");
    ht_out_signed(out, packet->tid);
    ht_out_text(out, ",\"rank\":");
    if (packet->rank < 0)
        ht_out_text(out, "null");
    else
        ht_out_signed(out, packet->rank);
    write_json_name(out, step, style.raw);
    write_json_text(out, ",\"kind\":", kind_names[step->record->class->kind]);
    if (step->correlation && !step->record->class->is_own) {
        ht_out_text(out, ",\"correlation_id\":");
        ht_out_unsigned(out, step->correlation);
    }
    if (python_place(step)) {
        write_json_text(out, ",\"file\":", python_place(step)->file);
        ht_out_text(out, ",\"line\":");
        ht_out_signed(out, python_place(step)->line);
    }
    if (is_unselected(step))
        ht_out_text(out, ",\"bookkeeping\":true");
    ht_out_text(out, ",\"fields\":");
    ht_write_fields(out, style, step->cursor->stream->host, step->record);
    ht_out_text(out, "}\n");
}

static void write_visible(struct ht_out *out, const char *text, char after)
{
    ht_out_visible(out, text, strlen(text));
    if (after)
        ht_out_char(out, after);
}

static void write_text(struct ht_out *out, const struct ht_step *step, struct ht_value_style style)
{
    const struct ht_trace *trace = step->cursor->trace;
    const struct ht_packet *packet = step->cursor->packet;
    const struct ht_event_class *class = step->record->class;

    ht_out_unsigned(out, (step->time_ns - trace->start_ns) / HT_SECOND);
    ht_out_char(out, '.');
    ht_out_padded(out, (step->time_ns - trace->start_ns) % HT_SECOND, 9);
    ht_out_char(out, ' ');
    if (trace->hosts.count > 1)
        write_visible(out, step->cursor->stream->host->preamble.hostname, ' ');
    if (packet->rank >= 0) {
        ht_out_text(out, "rank ");
        ht_out_signed(out, packet->rank);
        ht_out_char(out, ' ');
    }
    ht_out_signed(out, packet->pid);
    ht_out_char(out, '/');
    ht_out_signed(out, packet->tid);
    ht_out_repeat(out, ' ', 1 + 2 * HT_MIN(step->depth, MAX_INDENT));
    ht_out_text(out, kind_signs[class->kind]);
    write_visible(out, class->api, ':');
    write_visible(out, shown_name(step), '\0');
    ht_write_fields(out, style, step->cursor->stream->host, step->record);
    if (python_place(step)) {
        ht_out_text(out, " at ");
        write_visible(out, python_place(step)->file, ':');
        ht_out_signed(out, python_place(step)->line);
    }
    if (step->correlation && class->kind == HT_EVENT_ENTRY) {
        ht_out_text(out, " correlation_id=");
        ht_out_unsigned(out, step->correlation);
    }
    ht_out_text(out, is_unselected(step) ? " (bookkeeping)\n" : "\n");
}

static bool is_clutter(const struct ht_step *step)
{
    const struct ht_event_class *class = step->record->class;

    return is_unselected(step) || class->python_role == HT_PYTHON_FUNCTION ||
           class->python_role == HT_PYTHON_LINE ||
           (class->is_own && !ht_starts_with(class->name, "counter"));
}

void ht_print(struct ht_trace *trace, const struct ht_print_options *options, struct ht_out *out)
{
    const struct ht_step *step;
    struct ht_steps steps;

    ht_steps_open(&steps, trace);
    while ((step = ht_steps_next(&steps)) && !out->error) {
        if (step->time_ns < options->from_ns || step->time_ns > options->to_ns)
            continue;
        if (options->style.json)
            write_json(out, step, options->style);
        else if (options->all || !is_clutter(step))
            write_text(out, step, options->style);
    }
    ht_steps_close(&steps);
    ht_out_flush(out);
    if (!step)
        ht_trace_conclude(trace);
}
