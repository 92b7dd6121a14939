/* Tallying one stream: pairing entries with exits, one thread after another. */
#include "analysis/tally_samples.h"
#include "analysis/tally_subtotal.h"
#include "reader/python.h"
#include "reader/samples.h"
#include "reader/stops.h"
#include "schema/nesting.h"

#define NO_COUNTER UINT32_MAX

/* Counters of names are handed over once there are this many, so that they stay in the cache. */
#define MOST_NAMES 8192U

/* A row of the current thread. A call's times are in ticks until it is handed over. */
struct counter {
    struct ht_totals totals;
    const struct ht_event_class *class;
    const char *name;
    int64_t device;
    const char *range;
    const struct ht_python_function *function;
    bool is_open; /* set only while names are handed over */
};

struct frame {
    const struct ht_event_class *exit;
    uint64_t start, inner;
    uint64_t counted; /* its counter's total when it began */
    uint32_t counter;
};

struct walk {
    struct ht_tally *tally;
    struct ht_cursor cursor;
    struct ht_packet thread;      /* the latest header of the thread whose calls these are */
    bool took_part;               /* it did more than end its process */
    const struct ht_stops *stops; /* of its process, or NULL */
    HT_VECTOR(struct frame) frames;
    HT_VECTOR(struct counter) counters;
    uint32_t *by_class; /* one more than the counter of each event id, or 0 */
    struct ht_map names;
    ht_numbers by_name;
    ht_numbers unused; /* counters that have been handed over, and have no class */
    HT_VECTOR(char) key;
    struct ht_python python;
    ht_python_sites sites;
    HT_VECTOR(uint32_t) by_function; /* the same from 1; at 0, those that are not described */
};

static uint32_t add_counter(struct walk *walk, const struct ht_event_class *class, const char *name,
                            int64_t device)
{
    struct counter fresh = {{.min = UINT64_MAX}, class, name, .device = device};

    if (!walk->unused.count) {
        HT_PUSH(walk->unused, (uint32_t)walk->counters.count);
        HT_PUSH(walk->counters, fresh);
    }

    uint32_t counter = walk->unused.items[--walk->unused.count];
    walk->counters.items[counter] = fresh;
    return counter;
}

/* Adds a text field and a NUL to the key. Returns where it starts. */
static size_t extend_key(struct walk *walk, const struct ht_record *record,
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

/* For an event whose row is named by one of its fields. */
static uint32_t named_counter(struct walk *walk, const struct ht_record *record, int64_t device)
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

        HT_PUSH(walk->by_name, add_counter(walk, class, kept + sizeof prefix, device));
        walk->counters.items[walk->by_name.items[number]].range = kept[range] ? kept + range : NULL;
    }
    return walk->by_name.items[number];
}

/* The first call of a function, and every call of a Python function. */
static uint32_t first_counter(struct walk *walk, const struct ht_record *record)
{
    static const struct ht_python_function unknown = {.name = "(unknown)"};
    const struct ht_event_class *class = record->class;
    size_t site = ht_read_unsigned(record->fields - sizeof(uint16_t), sizeof(uint16_t));
    const struct ht_python_function *function =
        class->python_role ? ht_python_at(&walk->sites, site) : NULL;

    if (!class->python_role)
        return (walk->by_class[class->id] = add_counter(walk, class, class->name, -1) + 1) - 1;

    size_t place = function ? function->index + 1 : 0;
    function = function ? function : &unknown;
    while (walk->by_function.count <= place)
        HT_PUSH(walk->by_function, 0);

    uint32_t *known = &walk->by_function.items[place];
    if (!*known) {
        *known = add_counter(walk, class, function->name, -1) + 1;
        walk->counters.items[*known - 1].function = function;
    }
    return *known - 1;
}

static inline void add_time(struct ht_totals *totals, uint64_t time, uint64_t self)
{
    totals->returned++;
    totals->total += time;
    totals->self += self;
    totals->min = HT_MIN(totals->min, time);
    totals->max = HT_MAX(totals->max, time);
}

static inline void add_field(uint64_t *sum, const struct ht_record *record,
                             const struct ht_field *field)
{
    if (__builtin_add_overflow(*sum, ht_record_integer(record, field), sum))
        *sum = UINT64_MAX;
}

static inline void add_bytes(struct ht_totals *totals, const struct ht_record *record)
{
    if (!record->class->bytes)
        return;
    add_field(&totals->bytes, record, record->class->bytes);
    if (record->class->sent)
        add_field(&totals->sent, record, record->class->sent);
}

static inline void enter(struct walk *walk, const struct ht_record *record)
{
    const struct ht_event_class *class = record->class;
    uint32_t counter = walk->by_class[class->id] - 1;
    uint64_t counted = 0;

    if (HT_UNLIKELY(ht_record_unselected(record))) {
        counter = NO_COUNTER;
    } else {
        if (HT_UNLIKELY(class->named_by))
            counter = named_counter(walk, record, -1);
        else if (HT_UNLIKELY(counter == NO_COUNTER))
            counter = first_counter(walk, record);
        walk->counters.items[counter].totals.calls++;
        counted = walk->counters.items[counter].totals.total;
    }
    if (HT_UNLIKELY(walk->frames.count == HT_MAX_OPEN_CALLS))
        walk->frames.count = 0;
    HT_PUSH(walk->frames, (struct frame){class->exit, record->ticks, 0, counted, counter});
}

static bool outlives(const struct walk *walk, const struct frame *inner, const struct frame *frame)
{
    return inner->counter != NO_COUNTER && frame->counter != NO_COUNTER &&
           ht_python_outlives(walk->counters.items[inner->counter].class,
                              walk->counters.items[frame->counter].class);
}

/* Returns how long the outermost of those that stay has run, which is no self time of `frame`. */
static uint64_t keep_outliving(struct walk *walk, const struct frame *frame, size_t depth,
                               uint64_t now)
{
    struct frame *frames = walk->frames.items;
    size_t kept = depth;

    for (size_t i = depth + 1; i < walk->frames.count; i++) {
        if (outlives(walk, &frames[i], frame))
            frames[kept++] = frames[i];
    }
    walk->frames.count = kept;
    return kept > depth ? now - frames[depth].start : 0;
}

/* Calls above the one that returns were left by an exception or a longjmp, and have no time. */
static inline void leave(struct walk *walk, const struct ht_record *record)
{
    size_t depth = walk->frames.count;

    while (depth && HT_UNLIKELY(walk->frames.items[depth - 1].exit != record->class))
        depth--;
    if (HT_UNLIKELY(!depth))
        return;

    struct frame frame = walk->frames.items[--depth];
    uint64_t time = record->ticks - frame.start, own = time;
    if (HT_LIKELY(walk->frames.count == depth + 1))
        walk->frames.count = depth;
    else
        own -= keep_outliving(walk, &frame, depth, record->ticks);
    if (HT_UNLIKELY(walk->stops))
        own -= ht_stops_between(walk->stops, frame.start, frame.start + own);
    if (HT_LIKELY(frame.counter != NO_COUNTER)) {
        struct ht_totals *totals = &walk->counters.items[frame.counter].totals;

        /* As in Python's own profilers, a recursive function's time is counted once. */
        if (record->class->python_role) {
            totals->total = frame.counted;
            totals->calls -= ht_python_is_resumed(record);
            totals->returned -= ht_python_is_resumed(record);
        }
        add_time(totals, time, own - HT_MIN(frame.inner, own));
        add_bytes(totals, record);
        totals->failed += ht_record_failed(record);
    }
    if (depth)
        walk->frames.items[depth - 1].inner += frame.counter != NO_COUNTER ? own : frame.inner;
}

static void add_device_work(struct walk *walk, const struct ht_record *record)
{
    const struct ht_event_class *class = record->class;
    uint64_t begin = ht_record_integer(record, class->begin);
    uint64_t end = ht_record_integer(record, class->end);
    uint32_t counter = named_counter(
        walk, record, class->device ? (int64_t)ht_record_integer(record, class->device) : -1);
    struct ht_totals *totals = &walk->counters.items[counter].totals;

    totals->calls++;
    add_time(totals, end - HT_MIN(begin, end), end - HT_MIN(begin, end));
    add_bytes(totals, record);
}

/* It overlaps other rows in no orderly way, so none of it is self time. */
static void add_interval(struct walk *walk, const struct ht_record *record)
{
    uint32_t counter = named_counter(walk, record, -1);
    struct ht_totals *totals = &walk->counters.items[counter].totals;

    totals->calls++;
    add_time(totals, ht_record_integer(record, record->class->duration), 0);
}

static struct ht_group group_of(const struct walk *walk, const struct counter *counter)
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
        return (struct ht_group){.host = counter->device < 0 ? NULL : host,
                                 .value = counter->device};
    case HT_BY_RANGE:
        return (struct ht_group){.value = counter->range ? 0 : -1, .range = counter->range};
    default:
        return (struct ht_group){0};
    }
}

static void hand_over(struct walk *walk, const struct counter *counter)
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
static void hand_over_names(struct walk *walk)
{
    struct ht_map names = {0};

    HT_EACH (frame, walk->frames) {
        if (frame->counter != NO_COUNTER)
            walk->counters.items[frame->counter].is_open = true;
    }
    for (size_t i = 0; i < walk->by_name.count; i++) {
        const struct ht_map_key *key = &walk->names.keys.items[i];
        struct counter *counter = &walk->counters.items[walk->by_name.items[i]];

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

static void end_thread(struct walk *walk)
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

/*
 * Takes calls for as long as each is to a function already seen and has nothing inside it. Most
 * are, and they need no frame. The cursor's place stays in registers meanwhile.
 */
static void add_plain_calls(struct walk *walk)
{
    struct ht_cursor *cursor = &walk->cursor;
    const struct ht_event_class *const *classes = cursor->classes;
    const uint8_t *at = cursor->at, *end = cursor->end;
    uint64_t ticks = cursor->ticks, calls = 0, inner = 0;

    for (struct ht_record entry, exit; at != end; at = exit.end, ticks = exit.ticks, calls++) {
        entry.ticks = ticks;
        if (!ht_decode(classes, at, end, &entry))
            break;

        uint32_t known = walk->by_class[entry.class->id];
        exit.ticks = entry.ticks;
        if (!known || ht_record_unselected(&entry) || entry.end == end ||
            !ht_decode(classes, entry.end, end, &exit) || exit.class != entry.class->exit)
            break;

        struct ht_totals *totals = &walk->counters.items[known - 1].totals;
        totals->calls++;
        add_time(totals, exit.ticks - entry.ticks, exit.ticks - entry.ticks);
        add_bytes(totals, &exit);
        totals->failed += ht_record_failed(&exit);
        inner += exit.ticks - entry.ticks;
    }
    if (walk->frames.count)
        walk->frames.items[walk->frames.count - 1].inner += inner;
    cursor->at = at;
    cursor->ticks = ticks;
    cursor->index += 2 * calls;
}

static void add_packet(struct walk *walk)
{
    struct ht_record record;

    while (ht_cursor_next_in_packet(&walk->cursor, &record)) {
        walk->took_part |= !record.class->is_own;
        if (record.class->kind == HT_EVENT_ENTRY)
            enter(walk, &record);
        else if (record.class->kind == HT_EVENT_EXIT)
            leave(walk, &record);
        else if (record.class->kind == HT_EVENT_DEVICE)
            add_device_work(walk, &record);
        else if (record.class->duration)
            add_interval(walk, &record);
        else if (record.class->python_role == HT_PYTHON_FUNCTION)
            ht_python_describe(&walk->python, &walk->sites, &record);
        else if (record.class->python_role == HT_PYTHON_LINE)
            walk->tally->has_python_lines = true;
        if (record.class->kind == HT_EVENT_EXIT && !record.class->python_role && !walk->stops)
            add_plain_calls(walk);
    }
    walk->tally->events += walk->cursor.index - walk->cursor.packet->first_event;
}

/* The calls that --ring has dropped since `last_ticks` are no self time of those around them. */
static void leave_out_dropped(struct walk *walk, uint64_t last_ticks)
{
    struct frame *frame = &walk->frames.items[walk->frames.count - 1];
    uint64_t now = HT_MAX(walk->cursor.ticks, last_ticks);

    frame->inner += now - last_ticks;

    /* Time that was also stopped is taken off when the call ends. */
    if (walk->stops)
        frame->inner -= ht_stops_between(walk->stops, frame->start, now) -
                        ht_stops_between(walk->stops, frame->start, last_ticks);
}

/* An open call has been counted. Its time goes to a counter of its own, and so to the same row. */
static void resume(struct walk *walk, const struct ht_bookmark *bookmark)
{
    walk->cursor.place = bookmark->at.place;
    walk->cursor.wanted = bookmark->at.wanted;
    walk->cursor.index = bookmark->at.index;
    walk->cursor.discarded = bookmark->at.discarded;
    walk->thread = bookmark->at.thread;
    HT_EACH (call, bookmark->calls) {
        uint32_t counter =
            call->entry ? add_counter(walk, call->entry, call->name, -1) : NO_COUNTER;

        HT_PUSH(walk->frames, (struct frame){call->exit, call->start, call->inner, 0, counter});
    }
}

static void pause_at(struct walk *walk, struct ht_bookmark *bookmark)
{
    bookmark->at.place = walk->cursor.place;
    bookmark->at.wanted = walk->cursor.wanted;
    bookmark->at.index = walk->cursor.index;
    bookmark->at.discarded = walk->cursor.discarded;
    bookmark->at.thread = walk->thread;
    bookmark->calls.count = 0;
    HT_EACH (frame, walk->frames) {
        struct ht_open_call call = {NULL, frame->exit, NULL, frame->start, frame->inner};

        if (frame->counter != NO_COUNTER) {
            call.entry = walk->counters.items[frame->counter].class;
            call.name = ht_tally_keep(walk->tally, walk->counters.items[frame->counter].name);
        }
        HT_PUSH(bookmark->calls, call);
    }
}

void ht_tally_add_stream(struct ht_tally *tally, struct ht_trace *trace,
                         const struct ht_stream *stream, struct ht_bookmark *bookmark)
{
    struct walk walk = {.tally = tally, .by_class = ht_zalloc(HT_EVENT_IDS * sizeof(uint32_t))};

    ht_cursor_open(&walk.cursor, trace, stream);
    resume(&walk, bookmark);
    for (uint64_t last_ticks = 0; ht_cursor_next_packet(&walk.cursor);
         last_ticks = walk.cursor.ticks) {
        if (ht_cursor_is_at_sampler(&walk.cursor) && ht_trace_has_samples(trace)) {
            ht_tally_add_sampler(tally, &walk.cursor);
            break;
        }
        if (walk.cursor.packet->tid != walk.thread.tid)
            end_thread(&walk);
        if (walk.cursor.after_gap)
            walk.frames.count = 0;
        walk.thread = *walk.cursor.packet;
        walk.stops = ht_stops_of(stream->host, walk.thread.process);
        if (walk.cursor.after_drop && walk.frames.count)
            leave_out_dropped(&walk, last_ticks);
        add_packet(&walk);
        if (walk.by_name.count >= MOST_NAMES + 2 * walk.frames.count)
            hand_over_names(&walk);
    }
    tally->span_ns = HT_MAX(tally->span_ns, ht_host_age(stream->host, walk.cursor.ticks));
    pause_at(&walk, bookmark);
    end_thread(&walk);
    ht_cursor_close(&walk.cursor);
    free(walk.frames.items);
    free(walk.counters.items);
    free(walk.by_class);
    free(walk.by_name.items);
    free(walk.unused.items);
    free(walk.key.items);
    free(walk.sites.items);
    free(walk.by_function.items);
    ht_python_free(&walk.python);
}
