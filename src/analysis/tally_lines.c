/*
 * Charging calls and device work to the source lines that they come from. Work may be reported in
 * another stream than its launch, so this takes the events in the order of time.
 */
#include "analysis/tally.h"
#include "reader/steps.h"

struct key {
    struct ht_origin *origin;
    const struct ht_event_class *class;
    const char *name;
};

struct pass {
    bool python_only;
    struct ht_dict totals;   /* by struct key */
    struct ht_dict launches; /* the origin of each correlation id that has not retired */
    struct ht_dict inner;    /* by an open call's id, the time of the calls inside it */
};

static struct ht_totals *totals_of(struct pass *pass, struct key key)
{
    return ht_dict_add(&pass->totals, &key, sizeof key, sizeof(struct ht_totals));
}

/* Python's own calls and marker ranges hold API calls, and are not charged to a line. */
static bool is_api_call(const struct ht_open_call *call)
{
    const struct ht_event_class *class = call->entry.class;

    return !call->unselected && !class->python_role && strcmp(class->api, "marker") != 0;
}

static struct key key_of(const struct pass *pass, const struct ht_open_call *call)
{
    return (struct key){pass->python_only ? call->python_line : call->origin, call->entry.class,
                        call->name};
}

static void enter(struct pass *pass, const struct ht_step *step)
{
    struct key key = key_of(pass, step->call);
    const uint64_t *id = &step->correlation;

    if (is_api_call(step->call))
        totals_of(pass, key)->calls++;
    if (*id && key.origin && step->thread->process->device)
        *(void **)ht_dict_add(&pass->launches, id, sizeof *id, sizeof(void *)) = key.origin;
}

static void leave(struct pass *pass, const struct ht_step *step)
{
    const struct ht_open_call *call = step->call;
    const struct ht_record *record = step->record;
    const uint64_t *inner = ht_dict_find(&pass->inner, &call->id, sizeof call->id);
    uint64_t time = step->time_ns - call->time_ns;

    ht_totals_add(
        totals_of(pass, key_of(pass, call)),
        &(struct ht_totals){
            .returned = 1,
            .failed = ht_record_failed(record),
            .total = time,
            .self = time - HT_MIN(inner ? *inner : 0, time),
            .min = time,
            .max = time,
            .bytes = record->class->bytes ? ht_record_integer(record, record->class->bytes) : 0,
            .sent = record->class->sent ? ht_record_integer(record, record->class->sent) : 0,
        });
    if (inner)
        ht_dict_remove(&pass->inner, &call->id, sizeof call->id);
    if (step->correlation && ht_record_failed(record))
        ht_dict_remove(&pass->launches, &step->correlation, sizeof step->correlation);

    const struct ht_open_call *outer =
        step->depth ? &step->thread->calls.items[step->depth - 1] : NULL;
    if (outer && is_api_call(outer))
        *(uint64_t *)ht_dict_add(&pass->inner, &outer->id, sizeof outer->id, sizeof time) += time;
}

static void add_device_work(struct pass *pass, const struct ht_step *step)
{
    const struct ht_record *record = step->record;
    void **origin = ht_dict_find(&pass->launches, &step->correlation, sizeof step->correlation);
    uint64_t time = step->end_ns - step->begin_ns;
    uint64_t bytes = record->class->bytes ? ht_record_integer(record, record->class->bytes) : 0;

    ht_totals_add(totals_of(pass, (struct key){origin ? *origin : NULL, record->class, step->name}),
                  &(struct ht_totals){1, 1, 0, time, time, time, time, bytes, 0});
}

/* Only the innermost call is open all the while, and its callers leave its whole time out. */
static void leave_out_unseen(struct pass *pass, const struct ht_step *step)
{
    const struct ht_open_call *call =
        step->record->class->kind == HT_EVENT_EXIT ? step->call : NULL;

    if (!call && step->depth)
        call = &step->thread->calls.items[step->depth - 1];
    if (call && is_api_call(call))
        *(uint64_t *)ht_dict_add(&pass->inner, &call->id, sizeof call->id, sizeof(uint64_t)) +=
            step->unseen_ns;
}

static void take(struct pass *pass, const struct ht_step *step)
{
    const struct ht_event_class *class = step->record->class;

    if (step->unseen_ns)
        leave_out_unseen(pass, step);
    if (class->python_role)
        return;
    if (class->kind == HT_EVENT_ENTRY)
        enter(pass, step);
    else if (class->kind == HT_EVENT_EXIT && step->call && is_api_call(step->call))
        leave(pass, step);
    else if (class->kind == HT_EVENT_DEVICE)
        add_device_work(pass, step);
    else if (class->is_own && step->correlation)
        ht_dict_remove(&pass->launches, &step->correlation, sizeof step->correlation);
}

static void add_rows(struct ht_tally *tally, struct key key, const struct ht_totals *totals)
{
    const struct ht_origin *origin = ht_origin_resolve(key.origin);
    bool device = key.class->kind == HT_EVENT_DEVICE;
    struct ht_row row = {device ? HT_SECTION_DEVICE : HT_SECTION_HOST,
                         {.value = -1},
                         key.class->api,
                         key.name,
                         .totals = *totals};

    if (origin && (origin->file || origin->binary)) {
        char *place = ht_origin_place(origin);

        row.group.value = origin->line;
        row.group.file = ht_tally_keep(tally, place);
        free(place);
        row.group.function = origin->function;
    }
    ht_rows_add(&tally->rows, &row);
    if (key.class->exit && key.class->exit->bytes) {
        row.section = ht_section_for_bytes(key.class->exit);
        ht_rows_add(&tally->rows, &row);
    }
}

static void add_cost(struct ht_tally *tally, struct ht_map *places, struct key key,
                     const struct ht_totals *totals)
{
    size_t index = ht_map_add(places, (void *)&key.origin, sizeof(void *));

    if (index == tally->lines.count)
        HT_PUSH(tally->lines, (struct ht_line_cost){ht_tally_keep(tally, key.origin->file),
                                                    ht_tally_keep(tally, key.origin->function),
                                                    .line = key.origin->line});

    struct ht_line_cost *cost = &tally->lines.items[index];
    ht_totals_add(key.class->kind == HT_EVENT_DEVICE ? &cost->device : &cost->calls, totals);
}

static int compare_costs(const void *left, const void *right)
{
    const struct ht_line_cost *a = left, *b = right;
    int order = HT_ORDER(b->device.total, a->device.total);

    order = order ? order : HT_ORDER(b->calls.self, a->calls.self);
    order = order ? order : strcmp(a->file, b->file);
    return order ? order : HT_ORDER(a->line, b->line);
}

void ht_tally_add_lines(struct ht_tally *tally, struct ht_trace *trace)
{
    struct pass pass = {.python_only = tally->options.by != HT_BY_LINE};
    struct ht_map places = {0};
    struct ht_steps steps;
    bool quiet = trace->quiet;

    /* The first reading has said what is wrong with the trace. */
    trace->quiet = true;
    ht_steps_open(&steps, trace);
    for (const struct ht_step *step; (step = ht_steps_next(&steps));)
        take(&pass, step);

    if (!pass.python_only)
        ht_rows_free(&tally->rows);
    for (size_t i = 0; i < pass.totals.values.count; i++) {
        struct key key = *(const struct key *)pass.totals.map.keys.items[i].bytes;

        if (!ht_tally_wants(tally, key.class->api))
            continue;
        if (!pass.python_only)
            add_rows(tally, key, pass.totals.values.items[i]);
        else if (key.origin)
            add_cost(tally, &places, key, pass.totals.values.items[i]);
    }
    HT_SORT(tally->lines, compare_costs);
    ht_steps_close(&steps);
    trace->quiet = quiet;
    ht_map_free(&places);
    ht_dict_free(&pass.totals);
    ht_dict_free(&pass.launches);
    ht_dict_free(&pass.inner);
}
