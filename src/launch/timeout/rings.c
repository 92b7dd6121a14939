/* Following the newest events of each ring. While the job moves, a packet or two are enough. */
#include "launch/timeout/watch.h"

#include "session/clock.h"
#include "session/sweep.h"

#include <sys/stat.h>

/* A loop of polls shows itself four times a second, if it polls that often. */
#define POLL_SLACK (750 * HT_MILLISECOND)

#define MOST_SEGMENTS 4096

/* After the values of enum ht_blocking, which entries have. Each is stored plus one. */
enum { IGNORED = HT_BLOCKING_DEVICE + 1, ACTIVITY, NEWS, POLLING };

static unsigned learn(const struct ht_event_class *class)
{
    if (class->python_role || strcmp(class->api, "marker") == 0)
        return ACTIVITY;
    if (class->kind == HT_EVENT_ENTRY)
        return ht_blocking_of(class);
    if (class->kind == HT_EVENT_EXIT)
        return ACTIVITY;
    return ht_class_is_polling(class) ? POLLING : ht_class_is_news(class) ? NEWS : IGNORED;
}

static unsigned kind_of(const struct ht_watch *watch, const struct ht_event_class *class)
{
    uint8_t *known = &watch->kinds[class->serial];

    if (HT_UNLIKELY(!*known))
        *known = (uint8_t)(learn(class) + 1);
    return *known - 1U;
}

enum ht_blocking ht_watch_standing(const struct ht_watch *watch, const struct ht_watched_ring *ring)
{
    enum ht_blocking standing = HT_BLOCKING_REGION;

    for (size_t depth = ring ? ring->open.count : 0; depth--;) {
        enum ht_blocking kind = kind_of(watch, ring->open.items[depth]);

        if (kind == HT_BLOCKING_REGION)
            break;
        if (kind != HT_BLOCKING_POLL)
            standing = HT_MAX(standing, kind);
    }
    if (standing <= HT_BLOCKING_NO && ring && ring->poll_ns &&
        watch->now_ns < ring->poll_ns + 2 * ring->poll_period_ns + POLL_SLACK)
        return HT_BLOCKING_POLL;
    return standing;
}

static void note_ring(const char *folder, const char *name, void *context)
{
    struct ht_watch *watch = context;
    uint32_t number;

    if (!ht_ring_name_parse(name, &number))
        return;

    struct ht_watched_ring *ring = ht_dict_add(&watch->rings, &number, sizeof number, sizeof *ring);
    ring->listed = watch->looks;
    ring->stream.number = number;
    if (!ring->stream.ring)
        ring->stream.ring = ht_format("%s/%s", folder, name);
    if (!ring->ring)
        ring->ring = ht_ring_open(ring->stream.ring, false);
}

static void list_rings(struct ht_watch *watch)
{
    ht_list_rings(watch->session, note_ring, watch);
    for (size_t i = watch->rings.values.count; i--;) {
        struct ht_watched_ring *ring = watch->rings.values.items[i];
        uint32_t number = ring->stream.number;

        if (ring->listed == watch->looks)
            continue;
        if (ring->ring)
            ht_unmap(ring->ring, HT_RING_SIZE);
        free(ring->stream.ring);
        free(ring->stream.segments.items);
        free(ring->open.items);
        ht_dict_remove(&watch->rings, &number, sizeof number);
    }
}

/* The metadata grows when a process first uses an API. Classes keep their ids. */
static void learn_classes(struct ht_watch *watch)
{
    char path[PATH_MAX];
    struct stat status;

    if (stat(ht_path(path, "%s/metadata", watch->session->folder), &status) < 0 ||
        (watch->trace && (uint64_t)status.st_size == watch->metadata_size))
        return;

    struct ht_trace *trace = ht_trace_open_quietly(watch->session->folder);
    if (!trace)
        return;
    HT_EACH (each, watch->rings.values) {
        struct ht_watched_ring *ring = *each;

        HT_EACH (class, ring->open)
            *class = trace->hosts.items[0]->schema->by_id[(*class)->id];
    }
    if (watch->trace)
        ht_trace_close(watch->trace);
    free(watch->kinds);
    watch->trace = trace;
    watch->kinds = ht_zalloc(trace->class_count);
    watch->metadata_size = (uint64_t)status.st_size;
}

struct reading {
    struct ht_watch *watch;
    struct ht_watched_ring *ring;
    uint64_t now_ticks;
    uint64_t progress_ticks, activity_ticks;
};

static uint64_t time_of(const struct reading *reading, uint64_t ticks)
{
    uint64_t age = ht_host_duration(reading->ring->stream.host,
                                    reading->now_ticks - HT_MIN(ticks, reading->now_ticks));

    return reading->watch->now_ns - HT_MIN(age, reading->watch->now_ns);
}

static void take_polling(struct reading *reading, const struct ht_record *record)
{
    struct ht_watched_ring *ring = reading->ring;
    uint64_t time_ns = time_of(reading, record->ticks);
    size_t length;
    const char *name = ht_record_text(record, "function", &length);

    ring->poll_period_ns = ring->poll_ns ? time_ns - HT_MIN(time_ns, ring->poll_ns) : 0;
    ring->poll_ns = time_ns;
    ring->polled = reading->watch->looks;
    ring->polls_device = length > 4 && memcmp(name, "MPI_", 4) != 0 && memcmp(name, "omp_", 4) != 0;
    ring->event_ns = reading->activity_ticks = 0;
}

static void take(struct reading *reading, const struct ht_record *record)
{
    struct ht_watched_ring *ring = reading->ring;
    unsigned kind = kind_of(reading->watch, record->class);

    if (kind <= HT_BLOCKING_DEVICE) {
        HT_PUSH(ring->open, record->class);
        ring->has_called = true;
    } else if (record->class->kind == HT_EVENT_EXIT) {
        size_t depth = ring->open.count;

        while (depth && ring->open.items[depth - 1]->exit != record->class)
            depth--;
        if (depth)
            kind = kind_of(reading->watch, ring->open.items[ring->open.count = depth - 1]);
    }
    if (kind == POLLING) {
        take_polling(reading, record);
    } else if (kind == NEWS || (kind >= HT_BLOCKING_JOIN && kind <= HT_BLOCKING_DEVICE)) {
        reading->progress_ticks = record->ticks;
        ring->poll_ns = 0;
    } else if (kind != IGNORED) {
        reading->activity_ticks = record->ticks;
    }
}

static void take_packet(struct reading *reading, struct ht_cursor *cursor)
{
    struct ht_watched_ring *ring = reading->ring;
    const struct ht_packet *packet = cursor->packet;
    struct ht_record record;

    /* Whatever was passed over may have been progress. */
    if (packet->first_event > ring->index && packet->process)
        reading->watch->progress_ns =
            HT_MAX(reading->watch->progress_ns, time_of(reading, packet->begin_ticks));
    if (packet->first_event > ring->index || packet->tid != ring->tid) {
        ring->open.count = ring->poll_ns = 0;
        ring->has_called &= packet->tid == ring->tid;
    }
    ring->tid = packet->process ? packet->tid : 0;
    while (ht_cursor_next_in_packet(cursor, &record)) {
        if (cursor->index > ring->index && packet->process)
            take(reading, &record);
    }
    ring->index = cursor->index;
}

/* Returns the time of the latest progress in what was new, or 0. */
static uint64_t follow(struct ht_watch *watch, struct ht_watched_ring *ring)
{
    const struct ht_ring *shared = ring->ring;
    uint64_t head = shared->head;
    const struct ht_slot *slot = &shared->slot[ht_ring_index(shared, head)];
    struct reading reading = {watch, ring,
                              .now_ticks = ht_clock_ticks(watch->session->page->uses_counter)};
    bool skips =
        (watch->was_moving || ring->followed + 1 < watch->looks) && head > ring->sequence + 1;
    struct ht_cursor cursor;

    ring->followed = watch->looks;
    watch->is_flooded |= head > ring->sequence + 1;
    if (shared->events + (slot->turn == head + 1 ? slot->fill >> 32 : 0) == ring->index)
        return 0;
    watch->now_ns = ht_monotonic_ns();
    if (skips) {
        ring->sequence = head - 1;
        ring->place = shared->slot[ht_ring_index(shared, head - 1)].place;
    } else if (!ring->index) {
        ring->place.segment = watch->session->page->ring_size != 0;
    }

    /* Under --ring a segment may end early, and a cursor goes on only to one that is listed. */
    ring->stream.segments.count = 0;
    for (uint64_t segment = ring->place.segment + 1;
         segment <= slot->place.segment && ring->stream.segments.count < MOST_SEGMENTS; segment++)
        HT_PUSH(ring->stream.segments, segment);
    ring->stream.host = watch->trace->hosts.items[0];
    ht_cursor_open(&cursor, watch->trace, &ring->stream);
    cursor.wanted = ring->sequence;
    cursor.place = ring->place;
    cursor.among_survivors = false;
    for (struct ht_place place = cursor.place; ht_cursor_next_packet(&cursor);
         place = cursor.place) {
        ring->sequence = cursor.packet->sequence;
        ring->place = place;
        take_packet(&reading, &cursor);
    }
    ht_cursor_close(&cursor);
    if (reading.activity_ticks)
        ring->event_ns = time_of(&reading, reading.activity_ticks);
    return reading.progress_ticks ? time_of(&reading, reading.progress_ticks) : 0;
}

bool ht_watch_rings(struct ht_watch *watch)
{
    uint64_t last_look_ns = watch->now_ns;
    bool moves = false;

    watch->looks++;
    watch->is_flooded = false;
    watch->certain_ns = watch->now_ns = ht_monotonic_ns();
    list_rings(watch);
    if (watch->rings.values.count)
        learn_classes(watch);
    ht_dict_free(&watch->ring_of_thread);
    for (size_t i = 0; watch->trace && !moves && i < watch->rings.values.count; i++) {
        struct ht_watched_ring *ring = watch->rings.values.items[i];
        uint64_t progress_ns = ring->ring ? follow(watch, ring) : 0;
        enum ht_blocking standing = ht_watch_standing(watch, ring);

        /* Whoever makes calls outside a wait is using the CPU, however little. */
        uint64_t work_ns = standing <= HT_BLOCKING_NO ? ring->event_ns : 0;
        watch->progress_ns = HT_MAX(watch->progress_ns, HT_MAX(progress_ns, work_ns));
        moves = progress_ns > last_look_ns || (work_ns > last_look_ns && !watch->studies);

        /* A signal handler's calls have a ring of their own. */
        struct ht_watched_ring **known =
            ht_dict_add(&watch->ring_of_thread, &ring->tid, sizeof ring->tid, sizeof(void *));
        if (!*known || standing > ht_watch_standing(watch, *known))
            *known = ring;
    }
    watch->is_flooded &= !moves;
    return watch->was_moving = moves;
}
