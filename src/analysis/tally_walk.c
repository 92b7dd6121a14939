/* Finding the counter of an event, and handing counters over to the tally as rows. */
#include "analysis/tally_walk.h"

#include "reader/devices.h"

uint32_t ht_walk_add_counter(struct ht_walk *walk, const struct ht_event_class *class,
                             const char *name, int64_t device)
{
    struct ht_walk_counter fresh = {{.min = UINT64_MAX}, class, name, .device = device};

    if (!walk->unused.count) {
        HT_PUSH(walk->unused, (uint32_t)walk->counters.count);
        HT_PUSH(walk->counters, fresh);
    }

    uint32_t counter = walk->unused.items[--walk->unused.count];
    walk->counters.items[counter] = fresh;
    return counter;
}

/* Adds a text field and a NUL to the key. Returns where it starts. */
static size_t extend_key(struct ht_walk *walk, const struct ht_record *record,
                         const struct ht_field *field)
{
    size_t start = walk->key.count, length;
    const uint8_t *text = ht_record_sequence(record, field, &length);

    walk->key.count += length + 1;
    while (walk->key.capacity < walk->key.count)
        walk->key.items = ht_vector_grow(walk->key.items, &walk->key.capacity, 1);
    *(char *)mempcpy(walk->key.items + start, text, length) = '\0';
    return start;
}

uint32_t ht_walk_named_counter(struct ht_walk *walk, const struct ht_record *record, int64_t device)
{
    const struct ht_event_class *class = record->class;
    int64_t prefix[2] = {class->id, device};
    bool by_range = class->range && walk->tally->options.by == HT_BY_RANGE;

    walk->key.count = sizeof prefix;
    extend_key(walk, record, class->named_by);

    size_t range = by_range ? extend_key(walk, record, class->range) : walk->key.count;
    memcpy(walk->key.items, prefix, sizeof prefix);

    size_t number = ht_map_add(&walk->names, walk->key.items, walk->key.count);
    if (number == walk->by_name.count) {
        const char *kept = walk->names.keys.items[number].bytes;

        HT_PUSH(walk->by_name, ht_walk_add_counter(walk, class, kept + sizeof prefix, device));
        walk->counters.items[walk->by_name.items[number]].range = kept[range] ? kept + range : NULL;
    }
    return walk->by_name.items[number];
}

uint32_t ht_walk_first_counter(struct ht_walk *walk, const struct ht_record *record)
{
    static const struct ht_python_function unknown = {.name = "(unknown)"};
    const struct ht_event_class *class = record->class;
    size_t site = ht_read_unsigned(record->fields - sizeof(uint16_t), sizeof(uint16_t));
    const struct ht_python_function *function =
        class->python_role ? ht_python_at(&walk->sites, site) : NULL;

    if (!class->python_role) {
        uint32_t counter = ht_walk_add_counter(walk, class, class->name, -1);

        walk->by_class[class->id] = counter + 1;
        return counter;
    }

    size_t place = function ? function->index + 1 : 0;
    function = function ? function : &unknown;
    while (walk->by_function.count <= place)
        HT_PUSH(walk->by_function, 0);

    uint32_t *known = &walk->by_function.items[place];
    if (!*known) {
        *known = ht_walk_add_counter(walk, class, function->name, -1) + 1;
        walk->counters.items[*known - 1].function = function;
    }
    return *known - 1;
}

static struct ht_group group_of(const struct ht_walk *walk, const struct ht_walk_counter *counter)
{
    const struct ht_host *host = walk->cursor.stream->host;
    const struct ht_packet *thread = &walk->thread;

    switch (walk->tally->options.by) {
    case HT_BY_NOTHING: /* until the ranks are folded into their spread */
    case HT_BY_RANK:
        return (struct ht_group){.value = HT_MAX(thread->rank, -1)};
    case HT_BY_PROCESS:
        return (struct ht_group){host, thread->process, thread->pid, .value = thread->pid};
    case HT_BY_THREAD:
        /* Device work is written by whichever thread saw it finish, which means nothing. */
        return (struct ht_group){host, thread->process, thread->pid,
                                 .value =
                                     counter->class->kind == HT_EVENT_DEVICE ? -1 : thread->tid};
    case HT_BY_DEVICE:
        if (counter->device < 0)
            return (struct ht_group){.value = -1};
        return (struct ht_group){
            host, .value = (int64_t)ht_device_number(host, thread->process, counter->class->api,
                                                     (uint64_t)counter->device)};
    case HT_BY_RANGE:
        return (struct ht_group){.value = counter->range ? 0 : -1, .range = counter->range};
    default:
        return (struct ht_group){0};
    }
}

static void hand_over(struct ht_walk *walk, const struct ht_walk_counter *counter)
{
    const struct ht_host *host = walk->cursor.stream->host;
    struct ht_row row = {HT_SECTION_DEVICE, group_of(walk, counter), counter->class->api,
                         counter->name, .totals = counter->totals};

    if (counter->function) {
        row.file = counter->function->origin.file ? counter->function->origin.file : "";
        row.line = (uint32_t)counter->function->origin.line;
        walk->tally->has_python = true;
    }
    if (counter->class->kind != HT_EVENT_DEVICE)
        row.section = HT_SECTION_HOST;
    if (counter->class->kind == HT_EVENT_ENTRY) {
        row.totals.total = ht_host_duration(host, row.totals.total);
        row.totals.self = ht_host_duration(host, row.totals.self);
        row.totals.min = ht_host_duration(host, row.totals.min);
        row.totals.max = ht_host_duration(host, row.totals.max);
    }
    ht_rows_add(&walk->tally->rows, &row);
    if (row.section == HT_SECTION_HOST && counter->class->exit && counter->class->exit->bytes) {
        row.section = ht_section_for_bytes(counter->class->exit);
        ht_rows_add(&walk->tally->rows, &row);
    }
}

/* The counter of a call that is still open starts again from nothing, under the same name. */
void ht_walk_hand_over_names(struct ht_walk *walk)
{
    struct ht_map names = {0};

    HT_EACH (frame, walk->frames) {
        if (frame->counter != HT_NO_COUNTER)
            walk->counters.items[frame->counter].is_open = true;
    }
    for (size_t i = 0; i < walk->by_name.count; i++) {
        const struct ht_map_key *key = &walk->names.keys.items[i];
        struct ht_walk_counter *counter = &walk->counters.items[walk->by_name.items[i]];

        hand_over(walk, counter);
        if (counter->is_open) {
            size_t number = ht_map_add(&names, key->bytes, key->size);
            const char *kept = names.keys.items[number].bytes;

            counter->totals = (struct ht_totals){.min = UINT64_MAX};
            counter->name = kept + (counter->name - key->bytes);
            counter->range = counter->range ? kept + (counter->range - key->bytes) : NULL;
            counter->is_open = false;
            walk->by_name.items[number] = walk->by_name.items[i];
        } else {
            counter->class = NULL;
            HT_PUSH(walk->unused, walk->by_name.items[i]);
        }
    }
    walk->by_name.count = names.keys.count;
    ht_map_free(&walk->names);
    walk->names = names;
    ht_tally_pass_on(walk->tally);
}

void ht_walk_end_thread(struct ht_walk *walk)
{
    int64_t key[] = {(intptr_t)walk->cursor.stream->host, walk->thread.process, walk->thread.tid};
    int32_t rank = walk->thread.rank;

    /* Process 0 is a sampler, which is no part of the program. */
    if (walk->thread.process && walk->took_part) {
        ht_map_add(&walk->tally->seen_processes, key, 2 * sizeof *key);
        ht_map_add(&walk->tally->seen_threads, key, sizeof key);
    }
    if (walk->thread.process && rank >= 0)
        ht_map_add(&walk->tally->seen_ranks, &rank, sizeof rank);
    HT_EACH (counter, walk->counters) {
        if (counter->class) {
            hand_over(walk, counter);
            walk->by_class[counter->class->id] = 0;
        }
    }
    ht_tally_pass_on(walk->tally);
    walk->unused.count = 0;
    walk->took_part = false;
    walk->counters.count = walk->frames.count = walk->by_name.count = walk->by_function.count = 0;
    ht_map_free(&walk->names);
}
