/* Tallying one stream: pairing entries with exits, one thread after another. */
#include "analysis/tally_samples.h"
#include "analysis/tally_subtotal.h"
#include "analysis/tally_walk.h"
#include "reader/samples.h"
#include "reader/stops.h"
#include "schema/nesting.h"

/* Counters of names are handed over once there are this many, so that they stay in the cache. */
#define MOST_NAMES 8192U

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

static inline void enter(struct ht_walk *walk, const struct ht_record *record)
{
    const struct ht_event_class *class = record->class;
    uint32_t counter = walk->by_class[class->id] - 1;
    uint64_t counted = 0;

    if (HT_UNLIKELY(ht_record_unselected(record))) {
        counter = HT_NO_COUNTER;
    } else {
        if (HT_UNLIKELY(class->named_by))
            counter = ht_walk_named_counter(walk, record, -1);
        else if (HT_UNLIKELY(counter == HT_NO_COUNTER))
            counter = ht_walk_first_counter(walk, record);
        walk->counters.items[counter].totals.calls++;
        counted = walk->counters.items[counter].totals.total;
    }
    if (HT_UNLIKELY(walk->frames.count == HT_MAX_OPEN_CALLS))
        walk->frames.count = 0;
    HT_PUSH(walk->frames, (struct ht_walk_frame){class->exit, record->ticks, 0, counted, counter});
}

static bool outlives(const struct ht_walk *walk, const struct ht_walk_frame *inner,
                     const struct ht_walk_frame *frame)
{
    return inner->counter != HT_NO_COUNTER && frame->counter != HT_NO_COUNTER &&
           ht_python_outlives(walk->counters.items[inner->counter].class,
                              walk->counters.items[frame->counter].class);
}

/* Returns how long the outermost of those that stay has run, which is no self time of `frame`. */
static uint64_t keep_outliving(struct ht_walk *walk, const struct ht_walk_frame *frame,
                               size_t depth, uint64_t now)
{
    struct ht_walk_frame *frames = walk->frames.items;
    size_t kept = depth;

    for (size_t i = depth + 1; i < walk->frames.count; i++) {
        if (outlives(walk, &frames[i], frame))
            frames[kept++] = frames[i];
    }
    walk->frames.count = kept;
    return kept > depth ? now - frames[depth].start : 0;
}

/* Calls above the one that returns were left by an exception or a longjmp, and have no time. */
static inline void leave(struct ht_walk *walk, const struct ht_record *record)
{
    size_t depth = walk->frames.count;

    while (depth && HT_UNLIKELY(walk->frames.items[depth - 1].exit != record->class))
        depth--;
    if (HT_UNLIKELY(!depth))
        return;

    struct ht_walk_frame frame = walk->frames.items[--depth];
    uint64_t time = record->ticks - frame.start, own = time;
    if (HT_LIKELY(walk->frames.count == depth + 1))
        walk->frames.count = depth;
    else
        own -= keep_outliving(walk, &frame, depth, record->ticks);
    if (HT_UNLIKELY(walk->stops))
        own -= ht_stops_between(walk->stops, frame.start, frame.start + own);
    if (HT_LIKELY(frame.counter != HT_NO_COUNTER)) {
        struct ht_totals *totals = &walk->counters.items[frame.counter].totals;

        /* As in Python's own profilers, a recursive function's time is counted once. */
        if (record->class->python_role) {
            totals->total = frame.counted;
            totals->calls -= ht_python_is_resumed(record);
            totals->returned -= ht_python_is_resumed(record);
        }
        if (HT_UNLIKELY(ht_record_continues(record)))
            totals->self += own - HT_MIN(frame.inner, own);
        else
            add_time(totals, time, own - HT_MIN(frame.inner, own));
        add_bytes(totals, record);
        totals->failed += ht_record_failed(record);
    }
    if (depth)
        walk->frames.items[depth - 1].inner += frame.counter != HT_NO_COUNTER ? own : frame.inner;
}

static void add_device_work(struct ht_walk *walk, const struct ht_record *record)
{
    const struct ht_event_class *class = record->class;
    uint64_t begin = ht_record_integer(record, class->begin);
    uint64_t end = ht_record_integer(record, class->end);
    uint32_t counter = ht_walk_named_counter(
        walk, record, class->device ? (int64_t)ht_record_integer(record, class->device) : -1);
    struct ht_totals *totals = &walk->counters.items[counter].totals;

    totals->calls++;
    add_time(totals, end - HT_MIN(begin, end), end - HT_MIN(begin, end));
    add_bytes(totals, record);
}

/* It overlaps other rows in no orderly way, so none of it is self time. */
static void add_interval(struct ht_walk *walk, const struct ht_record *record)
{
    uint32_t counter = ht_walk_named_counter(walk, record, -1);
    struct ht_totals *totals = &walk->counters.items[counter].totals;

    totals->calls += !ht_record_continues(record);
    add_time(totals, ht_record_integer(record, record->class->duration), 0);
}

/*
 * Takes calls for as long as each is to a function already seen and has nothing inside it. Most
 * are, and they need no frame. The cursor's place stays in registers meanwhile.
 */
static void add_plain_calls(struct ht_walk *walk)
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

static void add_packet(struct ht_walk *walk)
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
static void leave_out_dropped(struct ht_walk *walk, uint64_t last_ticks)
{
    struct ht_walk_frame *frame = &walk->frames.items[walk->frames.count - 1];
    uint64_t now = HT_MAX(walk->cursor.ticks, last_ticks);

    frame->inner += now - last_ticks;

    /* Time that was also stopped is taken off when the call ends. */
    if (walk->stops)
        frame->inner -= ht_stops_between(walk->stops, frame->start, now) -
                        ht_stops_between(walk->stops, frame->start, last_ticks);
}

/* An open call has been counted. Its time goes to a counter of its own, and so to the same row. */
static void resume(struct ht_walk *walk, const struct ht_bookmark *bookmark)
{
    walk->cursor.place = bookmark->at.place;
    walk->cursor.wanted = bookmark->at.wanted;
    walk->cursor.index = bookmark->at.index;
    walk->cursor.discarded = bookmark->at.discarded;
    walk->thread = bookmark->at.thread;
    HT_EACH (call, bookmark->calls) {
        uint32_t counter =
            call->entry ? ht_walk_add_counter(walk, call->entry, call->name, -1) : HT_NO_COUNTER;

        HT_PUSH(walk->frames,
                (struct ht_walk_frame){call->exit, call->start, call->inner, 0, counter});
    }
}

static void pause_at(struct ht_walk *walk, struct ht_bookmark *bookmark)
{
    bookmark->at.place = walk->cursor.place;
    bookmark->at.wanted = walk->cursor.wanted;
    bookmark->at.index = walk->cursor.index;
    bookmark->at.discarded = walk->cursor.discarded;
    bookmark->at.thread = walk->thread;
    bookmark->calls.count = 0;
    HT_EACH (frame, walk->frames) {
        struct ht_open_call call = {NULL, frame->exit, NULL, frame->start, frame->inner};

        if (frame->counter != HT_NO_COUNTER) {
            call.entry = walk->counters.items[frame->counter].class;
            call.name = ht_tally_keep(walk->tally, walk->counters.items[frame->counter].name);
        }
        HT_PUSH(bookmark->calls, call);
    }
}

void ht_tally_add_stream(struct ht_tally *tally, struct ht_trace *trace,
                         const struct ht_stream *stream, struct ht_bookmark *bookmark)
{
    struct ht_walk walk = {.tally = tally, .by_class = ht_zalloc(HT_EVENT_IDS * sizeof(uint32_t))};

    ht_cursor_open(&walk.cursor, trace, stream);
    resume(&walk, bookmark);
    for (uint64_t last_ticks = 0; ht_cursor_next_packet(&walk.cursor);
         last_ticks = walk.cursor.ticks) {
        if (ht_cursor_is_at_sampler(&walk.cursor) && ht_trace_has_samples(trace)) {
            ht_tally_add_sampler(tally, &walk.cursor);
            break;
        }
        if (walk.cursor.packet->tid != walk.thread.tid)
            ht_walk_end_thread(&walk);
        if (walk.cursor.after_gap)
            walk.frames.count = 0;
        walk.thread = *walk.cursor.packet;
        walk.stops = ht_stops_of(stream->host, walk.thread.process, walk.thread.tid);
        if (walk.cursor.after_drop && walk.frames.count)
            leave_out_dropped(&walk, last_ticks);
        add_packet(&walk);
        if (walk.by_name.count >= MOST_NAMES + 2 * walk.frames.count)
            ht_walk_hand_over_names(&walk);
    }
    tally->span_ns = HT_MAX(tally->span_ns, ht_host_age(stream->host, walk.cursor.ticks));
    pause_at(&walk, bookmark);
    ht_walk_end_thread(&walk);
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
