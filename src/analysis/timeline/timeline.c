/* The one pass over the trace, and the file that it goes to. */
#include "analysis/timeline/timeline.h"

#include "analysis/mpi/job.h"
#include "analysis/timeline/drawing.h"
#include "session/text.h"
#include "util/output.h"
#include "util/report.h"
#include "util/table.h"

/* About what fills the 2 GB that a browser gives a tab. See docs/timeline.md. */
#define MOST_SLICES 3000000

const char *ht_drawing_text(struct ht_drawing *drawing, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);

    char *text = ht_format_list(format, arguments);
    const char *kept = ht_map_intern(&drawing->texts, text, strlen(text));
    va_end(arguments);
    free(text);
    return kept;
}

const char *ht_drawing_field_text(struct ht_drawing *drawing, const struct ht_record *record,
                                  const char *field)
{
    size_t length;
    const char *text = ht_record_text(record, field, &length);

    return length ? ht_map_intern(&drawing->texts, text, length) : NULL;
}

static void draw_edge(struct ht_drawing *drawing, struct ht_tip where, const char *category,
                      const char *name)
{
    ht_gather_done(drawing);
    drawing->canvas.format->edge(
        &drawing->canvas, &(struct ht_edge){where.track, where.time_ns, category, name,
                                            drawing->arguments.items, drawing->arguments.count});
    drawing->arguments.count = 0;
}

void ht_draw_begin(struct ht_drawing *drawing, const struct ht_track *track, uint64_t time_ns,
                   const char *category, const char *name)
{
    drawing->slices++;
    draw_edge(drawing, ht_drawing_tip(drawing, track, time_ns), category, name);
}

void ht_draw_end(struct ht_drawing *drawing, const struct ht_track *track, uint64_t time_ns)
{
    draw_edge(drawing, ht_drawing_tip(drawing, track, time_ns), NULL, NULL);
}

void ht_draw_arrow(struct ht_drawing *drawing, const char *name, struct ht_tip from,
                   struct ht_tip to)
{
    drawing->arrows++;
    drawing->canvas.format->tip(&drawing->canvas, name, drawing->arrows, false, from);
    drawing->canvas.format->tip(&drawing->canvas, name, drawing->arrows, true, to);
}

/* A process that hangs is silent, so only its host's last launcher knows how long that went on. */
uint64_t ht_drawing_process_end(const struct ht_drawing *drawing,
                                const struct ht_traced_process *process)
{
    const struct ht_drawn_process *drawn = &drawing->processes.items[process->index];
    const struct ht_session_page *page = process->host->session;
    uint64_t end =
        page && page->end.ticks ? ht_host_time(process->host, page->end.ticks) : drawing->last_ns;

    return process->exited || drawn->replaced ? drawn->last_ns : HT_MAX(drawn->last_ns, end);
}

/* Such an event gives meaning to others, and is nothing that the program did. */
static bool is_for_readers(const struct ht_event_class *class)
{
    return class->python_role || ht_class_has_role(class, "describes", NULL) ||
           ht_class_has_role(class, "mpi", NULL);
}

static void draw_instant(struct ht_drawing *drawing, const struct ht_step *step)
{
    const struct ht_event_class *class = step->record->class;

    if (class->is_own) {
        if (class->correlation)
            ht_work_forget(drawing, step->correlation);
        else if (strcmp(class->name, "counter") == 0)
            ht_counters_take_sample(drawing, step);
    } else if (!ht_ranges_step(drawing, step) && !ht_tracks_take_name(drawing, step) &&
               !is_for_readers(class) && ht_drawing_shows(drawing, step->time_ns, step->time_ns)) {
        const struct ht_track *track = ht_calls_track(drawing, step->thread);

        ht_gather_fields(drawing, step->record, NULL);
        ht_draw_begin(drawing, track, step->time_ns,
                      ht_drawing_text(drawing, "%s.event", class->api), step->name);
        ht_draw_end(drawing, track, step->time_ns);
    }
}

static void draw_step(struct ht_drawing *drawing, const struct ht_step *step)
{
    enum ht_event_kind kind = step->record->class->kind;

    drawing->last_ns = HT_MAX(drawing->last_ns, step->time_ns);
    ht_tracks_note_step(drawing, step);
    ht_calls_step(drawing, step);
    if (kind == HT_EVENT_EXIT && step->call)
        ht_counters_take_exit(drawing, step);
    else if (kind == HT_EVENT_DEVICE)
        ht_work_draw(drawing, step);
    else if (kind == HT_EVENT_INSTANT)
        draw_instant(drawing, step);
}

static void draw(struct ht_drawing *drawing, struct ht_trace *trace)
{
    const struct ht_step *step;

    ht_out_open(&drawing->values, HT_OUT_MEMORY);
    ht_steps_open(&drawing->steps, trace);
    drawing->canvas.format->start(&drawing->canvas, trace->start_ns);

    struct ht_mpi_job *job = ht_messages_open(drawing);
    while (!drawing->canvas.out.error && (step = ht_steps_next(&drawing->steps))) {
        draw_step(drawing, step);
        ht_mpi_step(job, step);
    }
    ht_mpi_finish(job);
    ht_mpi_close(job);
    for (size_t i = 0; i < drawing->threads.count; i++) {
        const struct ht_traced_thread *thread = drawing->steps.threads.items[i];

        ht_calls_finish(drawing, thread, ht_drawing_process_end(drawing, thread->process));
    }
    ht_work_finish(drawing);
    ht_counters_finish(drawing);
    ht_tracks_finish(drawing);
    drawing->canvas.format->finish(&drawing->canvas);
    ht_out_flush(&drawing->canvas.out);
    ht_gather_free(drawing);
    ht_map_free(&drawing->texts);
    ht_steps_close(&drawing->steps);
}

static void warn_of_size(const struct ht_drawing *drawing, const struct ht_trace *trace,
                         const char *path)
{
    uint64_t end = HT_MIN(drawing->last_ns, drawing->to_ns);

    if (drawing->slices > MOST_SLICES)
        ht_report(
            "%s has %s slices, and a browser's viewer may run out of memory past %s; choose a "
            "part of its %s with --from and --to",
            path, ht_count(drawing->slices).text, ht_count(MOST_SLICES).text,
            ht_duration(end - HT_MIN(drawing->from_ns, end)).text);
    else if (!drawing->slices && (drawing->from_ns > trace->start_ns || end < drawing->last_ns))
        ht_report("no call or device work lies between --from and --to; the trace lasts %s",
                  ht_duration(drawing->last_ns - HT_MIN(trace->start_ns, drawing->last_ns)).text);
}

bool ht_timeline_format_of(const char *path, enum ht_timeline_format *format)
{
    *format = ht_has_extension(path, ".json") ? HT_TIMELINE_CHROME : HT_TIMELINE_PERFETTO;
    return *format == HT_TIMELINE_CHROME || ht_has_extension(path, ".pftrace") ||
           ht_has_extension(path, ".perfetto-trace");
}

bool ht_timeline_write(struct ht_trace *trace, const struct ht_timeline_options *options,
                       const char *path)
{
    struct ht_drawing *drawing = ht_zalloc(sizeof *drawing);

    if (!ht_output_open(&drawing->canvas.out, path)) {
        free(drawing);
        return false;
    }
    drawing->from_ns = HT_MAX(options->from_ns, trace->start_ns);
    drawing->to_ns = options->to_ns ? options->to_ns : UINT64_MAX;
    drawing->canvas.format =
        options->format == HT_TIMELINE_CHROME ? &ht_chrome_format : &ht_perfetto_format;
    draw(drawing, trace);

    bool ok = ht_output_close(&drawing->canvas.out, path);
    if (ok) {
        ht_trace_conclude(trace);
        ht_messages_report(drawing);
        if (drawing->work_too_early)
            ht_report("device work with no arrow, as by the trace it begins before its launch: %s",
                      ht_count(drawing->work_too_early).text);
        warn_of_size(drawing, trace, path);
    }
    free(drawing);
    return ok;
}
