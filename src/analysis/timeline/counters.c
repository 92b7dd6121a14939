/* Values over time: the memory that each process holds through each API, and --telemetry's samples.
 */
#include "analysis/timeline/drawing.h"

struct counter {
    const struct ht_host *host;
    const struct ht_traced_process *process; /* NULL for one of the host's */
    const char *name;
    const struct ht_track *track;
    uint64_t value;
    bool owed; /* it got its value before the window, and has not been drawn since */
};

struct allocation {
    struct counter *counter;
    uint64_t bytes, references, since_ns;
};

/* Each may be NULL. */
struct ht_memory_roles {
    const struct ht_field *creates, *retains, *releases;
};

static void draw(struct ht_drawing *drawing, struct counter *counter, uint64_t time_ns)
{
    if (!counter->track)
        counter->track = ht_track_add(drawing, HT_TRACK_COUNTER,
                                      counter->process ? ht_process_track(drawing, counter->process)
                                                       : ht_host_track(drawing, counter->host),
                                      ht_format("%s", counter->name));
    drawing->canvas.format->counter(&drawing->canvas, counter->track,
                                    ht_drawing_tip(drawing, NULL, time_ns).time_ns, counter->value);
    counter->owed = false;
}

static void set(struct ht_drawing *drawing, struct counter *counter, uint64_t time_ns,
                uint64_t value)
{
    if (counter->owed && time_ns > drawing->from_ns)
        draw(drawing, counter, drawing->from_ns);
    counter->value = value;
    if (time_ns < drawing->from_ns)
        counter->owed = true;
    else if (time_ns <= drawing->to_ns)
        draw(drawing, counter, time_ns);
}

static struct counter *counter_of(struct ht_drawing *drawing, const struct ht_host *host,
                                  const struct ht_traced_process *process, const char *name)
{
    uintptr_t key[] = {(uintptr_t)host, (uintptr_t)process, (uintptr_t)name};
    struct counter *counter = ht_dict_add(&drawing->counters, key, sizeof key, sizeof *counter);

    if (!counter->name)
        *counter = (struct counter){.host = host, .process = process, .name = name};
    return counter;
}

static const struct ht_field *handle_field(const struct ht_event_class *entry, const char *role,
                                           const struct ht_event_class *holder)
{
    const struct ht_field *field = ht_type_field(holder->payload, ht_uri_role(entry->uri, role));

    return field && field->shape == HT_SHAPE_SINGLE && field->type->kind == HT_TYPE_INTEGER ? field
                                                                                            : NULL;
}

/* Events and requests are also made by calls that have bytes, but those are bytes moved. */
static const struct ht_memory_roles *roles_of(struct ht_drawing *drawing,
                                              const struct ht_event_class *entry)
{
    while (HT_UNLIKELY(drawing->memory_roles.count <= entry->serial))
        HT_PUSH(drawing->memory_roles, NULL);
    if (HT_LIKELY(drawing->memory_roles.items[entry->serial]))
        return drawing->memory_roles.items[entry->serial];

    struct ht_memory_roles *roles = ht_zalloc(sizeof *roles);
    if (entry->exit->bytes && entry->call_class == HT_CLASS_OTHER &&
        !ht_class_has_role(entry->exit, "planned", NULL))
        roles->creates = handle_field(entry, "creates", entry->exit);
    roles->retains = handle_field(entry, "retains", entry);
    roles->releases = handle_field(entry, "releases", entry);
    return drawing->memory_roles.items[entry->serial] = roles;
}

void ht_counters_take_exit(struct ht_drawing *drawing, const struct ht_step *step)
{
    const struct ht_record *entry = &step->call->entry, *exit = step->record;
    const struct ht_memory_roles *roles = roles_of(drawing, entry->class);
    const struct ht_field *given = roles->releases ? roles->releases : roles->retains;
    const struct ht_traced_process *process = step->thread->process;

    if ((!roles->creates && !given) || ht_record_failed(exit))
        return;

    uint64_t key[] = {process->index, (uintptr_t)entry->class->api,
                      roles->creates ? ht_record_integer(exit, roles->creates)
                                     : ht_record_integer(entry, given)};
    struct allocation *known = ht_dict_find(&drawing->allocations, key, sizeof key);
    if (roles->creates && key[2]) {
        /* If the address is known, its release was one that no role describes. */
        uint64_t stale = known ? known->bytes : 0,
                 bytes = ht_record_integer(exit, exit->class->bytes);
        struct counter *counter =
            counter_of(drawing, process->host, process,
                       ht_drawing_text(drawing, "%s allocated_bytes", entry->class->api));

        known = ht_dict_add(&drawing->allocations, key, sizeof key, sizeof *known);
        *known = (struct allocation){counter, bytes, 1, step->time_ns};
        set(drawing, counter, step->time_ns, counter->value - stale + bytes);
    } else if (!known || known->since_ns > step->call->time_ns) {
        /* It is no memory; or another thread was given the address while this call freed it. */
    } else if (!roles->releases) {
        known->references++;
    } else if (--known->references == 0) {
        set(drawing, known->counter, step->time_ns, known->counter->value - known->bytes);
        ht_dict_remove(&drawing->allocations, key, sizeof key);
    }
}

void ht_counters_take_sample(struct ht_drawing *drawing, const struct ht_step *step)
{
    const char *source = ht_drawing_field_text(drawing, step->record, "source");
    const char *name = ht_drawing_field_text(drawing, step->record, "name");

    if (source && name)
        set(drawing,
            counter_of(drawing, step->thread->process->host, NULL,
                       ht_drawing_text(drawing, "%s %s", source, name)),
            step->time_ns, ht_record_number(step->record, "value"));
}

void ht_counters_finish(struct ht_drawing *drawing)
{
    HT_EACH (each, drawing->counters.values) {
        struct counter *counter = *each;

        if (counter->owed && counter->process &&
            ht_drawing_process_end(drawing, counter->process) >= drawing->from_ns)
            draw(drawing, counter, drawing->from_ns);
    }
    HT_EACH (roles, drawing->memory_roles)
        free(*roles);
    free(drawing->memory_roles.items);
    ht_dict_free(&drawing->counters);
    ht_dict_free(&drawing->allocations);
}
