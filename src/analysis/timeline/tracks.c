/* The rows of the picture, and their names. */
#include "analysis/timeline/drawing.h"
#include "session/text.h"

/* Perfetto drops slices that are nested 512 deep. */
#define DEPTH_PER_TRACK 500

/* Linux gives out no pid this high. */
#define FIRST_SPARE_ID 5000000

/* Room among the groups for each host's own, which comes before its processes. */
#define ORDER_OF_HOSTS (-1000000)
#define ORDER_OF_UNRANKED 1000000000

static void describe(struct ht_drawing *drawing, const struct ht_track *track)
{
    drawing->canvas.format->track(&drawing->canvas, track);
}

static void rename_track(struct ht_drawing *drawing, struct ht_track *track, char *name)
{
    bool differs = strcmp(track->name, name) != 0;

    free(track->name);
    track->name = name;
    if (differs)
        describe(drawing, track);
}

/* The viewers know one host, and no id that is used twice. A second user gets a spare one. */
static uint32_t claim_id(struct ht_drawing *drawing, int32_t wanted)
{
    size_t known = drawing->ids.keys.count;

    if (wanted > 0 && wanted < FIRST_SPARE_ID &&
        ht_map_add(&drawing->ids, &wanted, sizeof wanted) == known)
        return (uint32_t)wanted;
    return FIRST_SPARE_ID + drawing->spare_ids++;
}

static struct ht_track *add(struct ht_drawing *drawing, struct ht_track fresh)
{
    struct ht_track *track = ht_zalloc(sizeof *track);

    HT_PUSH(drawing->tracks, track);
    *track = fresh;
    track->number = (uint32_t)drawing->tracks.count;
    describe(drawing, track);
    return track;
}

struct ht_track *ht_track_add(struct ht_drawing *drawing, enum ht_track_kind kind,
                              const struct ht_track *group, char *name)
{
    return add(drawing,
               (struct ht_track){kind, .id = claim_id(drawing, 0), .group = group, .name = name});
}

/* The metadata has only the APIs that were used. */
static bool has_python(const struct ht_schema *schema)
{
    HT_EACH (class, schema->classes) {
        if ((*class)->python_role)
            return true;
    }
    return false;
}

void ht_tracks_note_step(struct ht_drawing *drawing, const struct ht_step *step)
{
    const struct ht_traced_process *process = step->thread->process;

    while (HT_UNLIKELY(drawing->threads.count <= step->thread->index))
        HT_PUSH(drawing->threads, (struct ht_drawn_thread){.last_ns = step->time_ns});
    if (HT_UNLIKELY(drawing->processes.count <= process->index)) {
        int64_t key[] = {(intptr_t)process->host, process->pid};
        size_t *earlier = ht_dict_add(&drawing->pids, key, sizeof key, sizeof *earlier);

        if (*earlier)
            drawing->processes.items[*earlier - 1].replaced = true;
        *earlier = process->index + 1;
        while (drawing->processes.count <= process->index)
            HT_PUSH(drawing->processes, (struct ht_drawn_process){0});
        drawing->processes.items[process->index].has_python = has_python(process->host->schema);
    }
    drawing->processes.items[process->index].last_ns = step->time_ns;
}

/* `kind` is a marker's, such as "thread", or else the API whose device it is. */
static const char **given_name(struct ht_drawing *drawing, const struct ht_traced_process *process,
                               const char *kind, uint64_t id)
{
    uint64_t key[] = {process->index, (uintptr_t)ht_drawing_text(drawing, "%s", kind), id};

    return ht_dict_add(&drawing->given_names, key, sizeof key, sizeof(const char *));
}

bool ht_tracks_take_name(struct ht_drawing *drawing, const struct ht_step *step)
{
    const struct ht_record *record = step->record;
    bool is_device = strcmp(record->class->name, "device_name") == 0;

    if (!is_device && strcmp(record->class->name, "name") != 0)
        return false;

    const char *kind =
        is_device ? record->class->api : ht_drawing_field_text(drawing, record, "kind");
    if (kind)
        *given_name(drawing, step->thread->process, kind,
                    ht_record_number(record, is_device ? "device" : "id")) =
            ht_drawing_field_text(drawing, record, "name");
    return true;
}

struct ht_track *ht_host_track(struct ht_drawing *drawing, const struct ht_host *host)
{
    uintptr_t key = (uintptr_t)host;
    struct ht_track **track = ht_dict_add(&drawing->hosts, &key, sizeof key, sizeof(void *));
    int32_t order = ORDER_OF_HOSTS;

    if (*track)
        return *track;
    for (struct ht_host **each = drawing->steps.trace->hosts.items; *each != host; each++)
        order++;
    return *track =
               add(drawing,
                   (struct ht_track){HT_TRACK_GROUP, .id = claim_id(drawing, 0), .order = order,
                                     .name = ht_format("host %s", host->preamble.hostname)});
}

/* The viewers put the id after a name. If that is a spare one, the true one must be in the name. */
static char *with_true_id(char *name, const char *what, int32_t id, uint32_t shown)
{
    char *longer = (uint32_t)id == shown ? NULL : ht_format("%s (%s %d)", name, what, id);

    if (longer)
        free(name);
    return longer ? longer : name;
}

static char *process_name(const struct ht_traced_process *process, uint32_t shown)
{
    const char *program = process->executable ? ht_base_name(process->executable) : "process";
    const char *host = process->host->preamble.hostname;

    return with_true_id(process->rank < 0
                            ? ht_format("%s on %s", program, host)
                            : ht_format("rank %d: %s on %s", process->rank, program, host),
                        "pid", process->pid, shown);
}

struct ht_track *ht_process_track(struct ht_drawing *drawing,
                                  const struct ht_traced_process *process)
{
    struct ht_drawn_process *drawn = &drawing->processes.items[process->index];

    if (!drawn->track) {
        uint32_t id = claim_id(drawing, process->pid);
        int32_t order =
            process->rank >= 0 ? process->rank : ORDER_OF_UNRANKED + (int32_t)process->index;

        drawn->track = add(drawing, (struct ht_track){HT_TRACK_GROUP, .id = id, .order = order,
                                                      .name = process_name(process, id)});
    }
    return drawn->track;
}

static char *thread_name(struct ht_drawing *drawing, const struct ht_traced_thread *thread,
                         uint32_t shown)
{
    const char *given = *given_name(drawing, thread->process, "thread", (uint64_t)thread->tid);
    const char *plain = thread->tid == thread->process->pid ? "main" : "thread";

    return with_true_id(ht_format("%s", given ? given : plain), "tid", thread->tid, shown);
}

/* A tid that comes back gets another row: its two streams' calls need not nest. */
static struct ht_track *first_track(struct ht_drawing *drawing,
                                    const struct ht_traced_thread *thread)
{
    const struct ht_track *group = ht_process_track(drawing, thread->process);
    struct ht_drawn_process *process = &drawing->processes.items[thread->process->index];
    bool is_main = thread->tid == thread->process->pid && !process->has_main;
    uint32_t id = is_main ? group->id : claim_id(drawing, thread->tid);

    process->has_main |= is_main;
    return add(drawing, (struct ht_track){HT_TRACK_THREAD, .id = id, .group = group,
                                          .name = thread_name(drawing, thread, id)});
}

static struct ht_track *further_track(struct ht_drawing *drawing,
                                      const struct ht_traced_thread *thread,
                                      enum ht_stack_kind kind, size_t depth)
{
    return ht_track_add(drawing, HT_TRACK_LANE, ht_process_track(drawing, thread->process),
                        ht_format("thread %d%s%s", thread->tid,
                                  kind == HT_STACK_RANGES ? " ranges" : "",
                                  depth ? ht_drawing_text(drawing, " from depth %zu", depth) : ""));
}

struct ht_track *ht_thread_track(struct ht_drawing *drawing, const struct ht_traced_thread *thread,
                                 enum ht_stack_kind kind, size_t depth)
{
    struct ht_stack *stack = &drawing->threads.items[thread->index].stacks[kind];

    for (size_t made; HT_UNLIKELY((made = stack->tracks.count) <= depth / DEPTH_PER_TRACK);)
        HT_PUSH(stack->tracks, kind == HT_STACK_CALLS && !made
                                   ? first_track(drawing, thread)
                                   : further_track(drawing, thread, kind, made * DEPTH_PER_TRACK));
    return stack->tracks.items[depth / DEPTH_PER_TRACK];
}

/* What tells rows apart is at the two ends, as Perfetto shortens a name in the middle. */
static char *lane_name(struct ht_drawing *drawing, const struct ht_band *band, size_t lane)
{
    const char *more = lane ? ht_drawing_text(drawing, " #%zu", lane + 1) : "";

    if (!band->api)
        return ht_format("ranges%s", more);

    const char *device = *given_name(drawing, band->process, "device", band->device);
    const char *stream = *given_name(drawing, band->process, "stream", band->queue);
    const char *queue =
        band->queue_number ? ht_drawing_text(drawing, ", queue %u", band->queue_number) : "";
    const struct ht_device *known =
        ht_device_find(band->process->host, band->process->number, band->api, band->device);
    char *label = ht_device_label(known);
    if (!device)
        device = label ? ht_drawing_text(drawing, "%s", label)
                       : *given_name(drawing, band->process, band->api, band->device);
    free(label);
    if (stream && band->queue_number)
        queue = ht_drawing_text(drawing, "%s \"%s\"", queue, stream);
    return ht_format("%s device %llu%s%s%s", band->api,
                     (unsigned long long)(known ? known->number : band->device),
                     device ? ht_drawing_text(drawing, " (%s)", device) : "", queue, more);
}

static struct ht_band *band_of(struct ht_drawing *drawing, const struct ht_traced_process *process,
                               const struct ht_record *work)
{
    const struct ht_field *queue = work ? ht_class_field(work->class, "queue") : NULL;
    uint64_t key[] = {process->index, work ? (uintptr_t)work->class->api : 0,
                      work && work->class->device ? ht_record_integer(work, work->class->device)
                                                  : 0,
                      queue != NULL, queue ? ht_record_number(work, "queue") : 0};
    struct ht_band *band = ht_dict_add(&drawing->bands, key, sizeof key, sizeof *band);

    if (!band->process) {
        unsigned *count = ht_dict_add(&drawing->queue_counts, key, 3 * sizeof *key, sizeof *count);

        *band = (struct ht_band){process, work ? work->class->api : NULL, key[2], key[4],
                                 .queue_number = queue ? ++*count : 0};
    }
    return band;
}

struct ht_track *ht_band_track(struct ht_drawing *drawing, const struct ht_traced_process *process,
                               const struct ht_record *work, struct ht_stretch stretch)
{
    struct ht_band *band = band_of(drawing, process, work);
    size_t lane = ht_lanes_place(&band->lanes, stretch);

    if (lane == band->tracks.count)
        HT_PUSH(band->tracks,
                ht_track_add(drawing, HT_TRACK_LANE, ht_process_track(drawing, process),
                             lane_name(drawing, band, lane)));
    return band->tracks.items[lane];
}

/* A program may name a thread or a stream after it has used it. */
void ht_tracks_finish(struct ht_drawing *drawing)
{
    for (size_t i = 0; i < drawing->processes.count; i++) {
        struct ht_track *track = drawing->processes.items[i].track;

        if (track)
            rename_track(drawing, track,
                         process_name(drawing->steps.processes.items[i], track->id));
    }
    for (size_t i = 0; i < drawing->threads.count; i++) {
        struct ht_stack *stacks = drawing->threads.items[i].stacks;
        struct ht_track **first = stacks[HT_STACK_CALLS].tracks.items;

        if (first)
            rename_track(drawing, *first,
                         thread_name(drawing, drawing->steps.threads.items[i], (*first)->id));
        for (size_t kind = 0; kind < HT_STACK_KINDS; kind++)
            free(stacks[kind].tracks.items);
    }
    HT_EACH (each, drawing->bands.values) {
        struct ht_band *band = *each;

        for (size_t i = 0; i < band->tracks.count; i++)
            rename_track(drawing, band->tracks.items[i], lane_name(drawing, band, i));
        free(band->tracks.items);
        ht_lanes_free(&band->lanes);
    }
    HT_EACH (track, drawing->tracks) {
        free((*track)->name);
        free(*track);
    }
    free(drawing->tracks.items);
    free(drawing->processes.items);
    free(drawing->threads.items);
    ht_dict_free(&drawing->hosts);
    ht_dict_free(&drawing->pids);
    ht_dict_free(&drawing->bands);
    ht_dict_free(&drawing->queue_counts);
    ht_dict_free(&drawing->given_names);
    ht_map_free(&drawing->ids);
}
