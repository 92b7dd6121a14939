/* What is drawn whole once it is over, on lanes: device work, and ranges that need not nest. */
#include "analysis/timeline/drawing.h"

/* Launches that never retire must not pile up, so one is forgotten after this many to twice it. */
#define GENERATION 250000

struct open_range {
    const struct ht_traced_process *process;
    const char *api, *name, *domain;
    uint64_t time_ns;
};

void ht_work_launched(struct ht_drawing *drawing, const struct ht_open_call *call,
                      const struct ht_track *track)
{
    if (drawing->launches[0].values.count == GENERATION) {
        ht_dict_free(&drawing->launches[1]);
        drawing->launches[1] = drawing->launches[0];
        drawing->launches[0] = (struct ht_dict){0};
    }

    struct ht_tip *tip =
        ht_dict_add(&drawing->launches[0], &call->id, sizeof call->id, sizeof *tip);
    *tip = ht_drawing_tip(drawing, track, call->time_ns);
}

void ht_work_forget(struct ht_drawing *drawing, uint64_t correlation)
{
    for (size_t i = 0; i < HT_COUNT(drawing->launches); i++)
        ht_dict_remove(&drawing->launches[i], &correlation, sizeof correlation);
}

static const struct ht_tip *launch_of(const struct ht_drawing *drawing, uint64_t correlation)
{
    const struct ht_tip *tip = NULL;

    for (size_t i = 0; i < HT_COUNT(drawing->launches) && !tip; i++)
        tip = ht_dict_find(&drawing->launches[i], &correlation, sizeof correlation);
    return tip;
}

static const struct ht_track *place(struct ht_drawing *drawing,
                                    const struct ht_traced_process *process,
                                    const struct ht_record *work, uint64_t begin, uint64_t end)
{
    struct ht_stretch shown = {ht_drawing_tip(drawing, NULL, begin).time_ns,
                               ht_drawing_tip(drawing, NULL, end).time_ns};

    ht_gather_cut(drawing, begin, end);
    return ht_band_track(drawing, process, work, shown);
}

void ht_work_draw(struct ht_drawing *drawing, const struct ht_step *step)
{
    const struct ht_record *record = step->record;
    uint64_t end = HT_MAX(step->begin_ns, step->end_ns);

    if (!ht_drawing_shows(drawing, step->begin_ns, end))
        return;
    if (drawing->device_api != record->class->api) {
        drawing->device_api = record->class->api;
        drawing->device_category = ht_drawing_text(drawing, "%s.device", record->class->api);
    }
    ht_gather_fields(drawing, record, NULL);
    if (step->correlation)
        ht_gather_number(drawing, "correlation_id", step->correlation);

    const struct ht_track *track =
        place(drawing, step->thread->process, record, step->begin_ns, end);
    const struct ht_tip *launch = launch_of(drawing, step->correlation);
    struct ht_tip head = ht_drawing_tip(drawing, track, step->begin_ns);
    ht_draw_begin(drawing, track, step->begin_ns, drawing->device_category, step->name);

    /* Another tool's trace may have work before its launch, and Perfetto would turn that arrow. */
    if (launch && launch->time_ns <= head.time_ns)
        ht_draw_arrow(drawing, "launch", *launch, head);
    else if (launch)
        drawing->work_too_early++;
    ht_draw_end(drawing, track, end);
}

static void draw_range(struct ht_drawing *drawing, const struct open_range *range, uint64_t end)
{
    if (range->domain)
        ht_gather_label(drawing, "domain", range->domain);

    const struct ht_track *track = place(drawing, range->process, NULL, range->time_ns, end);
    ht_draw_begin(drawing, track, range->time_ns, range->api, range->name);
    ht_draw_end(drawing, track, end);
}

bool ht_ranges_step(struct ht_drawing *drawing, const struct ht_step *step)
{
    const struct ht_record *record = step->record;
    const struct ht_event_class *class = record->class;
    uint64_t key[] = {step->thread->process->index, ht_record_number(record, "id")};
    struct open_range range = {step->thread->process, class->api, step->name, NULL, step->time_ns};

    if (class->duration) {
        const struct open_range *start = ht_dict_find(&drawing->open_ranges, key, sizeof key);

        /* The duration is the one that the tally has, and is there even if the start is not. */
        range.time_ns -= HT_MIN(ht_record_integer(record, class->duration), range.time_ns);
        range.domain = start ? start->domain : NULL;
        ht_dict_remove(&drawing->open_ranges, key, sizeof key);
        if (ht_drawing_shows(drawing, range.time_ns, step->time_ns)) {
            ht_gather_fields(drawing, record, NULL);
            draw_range(drawing, &range, step->time_ns);
        }
        return true;
    }
    if (strcmp(class->name, "range_start") != 0)
        return false;
    range.name = ht_drawing_field_text(drawing, record, "name");
    range.name = range.name ? range.name : "";
    range.domain = ht_drawing_field_text(drawing, record, "domain");
    *(struct open_range *)ht_dict_add(&drawing->open_ranges, key, sizeof key, sizeof range) = range;
    return true;
}

void ht_work_finish(struct ht_drawing *drawing)
{
    HT_EACH (each, drawing->open_ranges.values) {
        const struct open_range *range = *each;
        uint64_t end = ht_drawing_process_end(drawing, range->process);

        if (ht_drawing_shows(drawing, range->time_ns, end)) {
            ht_gather_label(drawing, "unfinished", "it never ended");
            draw_range(drawing, range, end);
        }
    }
    ht_dict_free(&drawing->open_ranges);
    ht_dict_free(&drawing->launches[0]);
    ht_dict_free(&drawing->launches[1]);
}
