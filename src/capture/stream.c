/* The owner's side of a ring: making it, growing it, and opening, sealing and writing packets. */
#include "capture/stream.h"

#include "capture/quota.h"
#include "capture/tap.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/mman.h>

#define FIRST_ALLOCATION (HT_RING_HEADER_SIZE + 12 * 1024)
#define RETRY_AFTER (20 * HT_MILLISECOND)
#define EXIT_PATIENCE_MS 2000

static char *ring_path(char path[PATH_MAX], const struct ht_writer *writer)
{
    const struct ht_session *session = &ht_process.session;

    return ht_session_ring_path(path, writer->in_spool ? session->spool : session->folder,
                                writer->in_spool, writer->stream);
}

/* While the file system refuses, asking it again for every event would slow the program down. */
static bool may_try(const struct ht_writer *writer)
{
    return !writer->retry_ns || ht_monotonic_ns() >= writer->retry_ns;
}

static int note_outcome(struct ht_writer *writer, int error)
{
    writer->retry_ns = error ? ht_monotonic_ns() + RETRY_AFTER : 0;
    if (error)
        writer->error = error;
    return error;
}

static int create_ring(struct ht_writer *writer)
{
    char path[PATH_MAX];

    if (!writer->in_spool)
        ht_mkdir(ht_path(path, "%s/" HT_RINGS_FOLDER, ht_process.session.folder));

    int fd = ht_open(ring_path(path, writer), O_RDWR | O_CREAT | O_EXCL);
    if (fd < 0)
        return fd;
    HT_SYS(flock, fd, LOCK_EX | LOCK_NB);

    /* Only allocated pages are ever touched, so a full disk cannot raise SIGBUS. */
    int error = ht_allocate(fd, 0, FIRST_ALLOCATION);
    struct ht_ring *ring = error ? NULL : ht_map_file(fd, HT_RING_SIZE, true);
    ht_close(fd);
    if (!ring) {
        ht_unlink(path);
        return error ? error : -ENOMEM;
    }
    HT_SYS(madvise, ring, HT_RING_SIZE, MADV_DONTFORK);
    ring->slots = HT_RING_SLOTS;
    ring->magic = HT_RING_MAGIC;
    writer->allocated = FIRST_ALLOCATION;
    writer->ring = ring;
    return 0;
}

static int open_stream(struct ht_writer *writer)
{
    struct ht_session *session = &ht_process.session;
    int error = 0;

    while (!writer->stream) {
        uint32_t number = ++session->page->streams;

        /* The launcher has left, and has put the page in the trace. */
        if (number & HT_SESSION_MOVED) {
            if ((error = ht_session_attach(session, session->folder, session->page->job)))
                return error;
            ht_process_pause(!*ht_process.tracing);
        } else {
            writer->stream = number;
        }
    }
    if (!ht_process.storing)
        return 0;

    /* With --ring, the first segment is for what outlives the events that are dropped. */
    writer->place.segment = session->page->ring_size != 0;
    writer->in_spool = session->spool[0];
    error = create_ring(writer);
    if (error && writer->in_spool) {
        writer->in_spool = false;
        error = create_ring(writer);
    }
    return error;
}

int ht_stream_open(struct ht_writer *writer, unsigned unit)
{
    if (!may_try(writer))
        return writer->error;

    int error = writer->ring ? 0 : open_stream(writer);
    if (!error && writer->ring)
        error = ht_unit_declare(unit);
    if (!error)
        writer->units |= UINT64_C(1) << unit;
    return note_outcome(writer, error);
}

void ht_stream_lose(struct ht_writer *writer, uint64_t events)
{
    if (writer)
        writer->discarded += events;
    if (ht_process.session.page)
        ht_session_lose(ht_process.session.page, events, writer ? writer->error : -ENOMEM);
}

/* Only an exiting thread ever contends, and then for no longer than its writes take. */
static bool take_flushing(struct ht_writer *writer)
{
    for (int ms = 0; atomic_exchange(&writer->flushing, true); ms++) {
        if (ms == EXIT_PATIENCE_MS)
            return false;
        ht_sleep(HT_MILLISECOND);
    }
    return true;
}

static int write_sealed(struct ht_ring *ring)
{
    char path[PATH_MAX];
    uint64_t segment = 0;
    int fd = -1, error = 0;

    for (uint64_t next; !error && (next = ring->tail) < ring->head;) {
        uint32_t index = ht_ring_index(ring, next);
        const struct ht_packet *packet = ht_ring_packet(ring, index);
        struct ht_place place = ring->slot[index].place;

        if (fd < 0 || place.segment != segment) {
            if (fd >= 0)
                ht_close(fd);
            segment = place.segment;
            ht_segment_path(path, ht_process.session.folder, packet->stream, segment);
            fd = ht_open(path, O_WRONLY | O_CREAT);
            if (!place.offset)
                ht_quota_drop_oldest(packet->stream, segment);
        }
        error = fd < 0 ? fd : ht_write_at(fd, packet, ht_packet_size(packet), place.offset);
        if (!error)
            ht_ring_retire(ring, next);
    }
    if (fd >= 0)
        ht_close(fd);
    return error;
}

static int flush(struct ht_writer *writer)
{
    if (!may_try(writer))
        return writer->error;
    if (!take_flushing(writer))
        return note_outcome(writer, -EBUSY);

    int error = write_sealed(writer->ring);
    writer->flushing = false;
    return note_outcome(writer, error);
}

static bool grow(struct ht_writer *writer, uint64_t size)
{
    char path[PATH_MAX];

    if (size <= writer->allocated)
        return true;
    if (!may_try(writer))
        return false;

    int fd = ht_open(ring_path(path, writer), O_RDWR);
    int error = fd < 0 ? fd : ht_allocate(fd, writer->allocated, size);
    if (fd >= 0)
        ht_close(fd);
    if (!error)
        writer->allocated = size;
    return !error;
}

static size_t slot_capacity(const struct ht_writer *writer, uint32_t index)
{
    return HT_MIN(writer->allocated - ht_slot_offset(index), HT_SLOT_SIZE);
}

static void begin_packet(struct ht_writer *writer, struct ht_packet *packet, size_t capacity)
{
    *packet = (struct ht_packet){
        .magic = HT_PACKET_MAGIC,
        .stream = writer->stream,
        .begin_ticks = writer->last_ticks,
        .sequence = writer->ring->head,
        .discarded = writer->discarded,
        .first_event = writer->first_event,
        .clock = ht_clock_sample(ht_process.uses_counter),
        .process = writer->process,
        .pid = (int32_t)HT_SYS(getpid, 0),
        .tid = writer->tid,
        .rank = ht_process.rank,
    };
    writer->kept_ticks = writer->last_ticks;
    writer->packet = packet;
    writer->cursor = (uint8_t *)(packet + 1);
    writer->limit = (uint8_t *)packet + capacity;
}

/* An event too big for a slot goes straight to the file, behind all that came before it. */
static int open_oversized(struct ht_writer *writer, size_t size)
{
    static _Atomic uint64_t unseen;
    int error = size > HT_PACKET_MAX ? -E2BIG : flush(writer);
    if (!error && !ht_quota_take(writer, size, size))
        error = -HT_REACHED_MAX_SIZE;

    struct ht_packet *packet = error ? NULL : ht_map_memory(size);
    if (!packet)
        return error ? error : -ENOMEM;
    begin_packet(writer, packet, size);
    writer->fill = &unseen;
    writer->oversized = true;
    return 0;
}

static int open_packet(struct ht_writer *writer, size_t event_size)
{
    struct ht_ring *ring = writer->ring;
    size_t size = sizeof(struct ht_packet) + event_size;
    uint64_t head = ring->head;
    uint32_t index = ht_ring_index(ring, head);

    if (index > 0 && !grow(writer, ht_slot_offset(index + 1))) {
        /* The ring shrinks to the slots it has. That moves every index, so it must be empty. */
        int error = flush(writer);

        if (error)
            return error;
        ring->slots = (uint32_t)HT_MAX((writer->allocated - ht_slot_offset(0)) / HT_SLOT_SIZE, 1U);
        index = ht_ring_index(ring, head);
    }
    if (size > slot_capacity(writer, index) &&
        (size > HT_SLOT_SIZE || !grow(writer, ht_slot_offset(1))))
        return open_oversized(writer, size);
    if (head - ring->tail >= ring->slots && flush(writer) && head - ring->tail >= ring->slots)
        return writer->error;

    size_t capacity = ht_quota_take(writer, size, slot_capacity(writer, index));
    if (!capacity)
        return -HT_REACHED_MAX_SIZE;

    struct ht_slot *slot = &ring->slot[index];
    begin_packet(writer, ht_ring_packet(ring, index), capacity);
    slot->place = writer->place;
    slot->fill = sizeof(struct ht_packet);
    slot->turn = head + 1;
    writer->fill = &slot->fill;
    return 0;
}

static bool write_oversized(struct ht_writer *writer)
{
    char path[PATH_MAX];
    const char *folder = ht_process.session.folder;
    int error = note_outcome(writer, ht_packet_write(folder, writer->packet, writer->place));

    if (error) {
        ht_segment_path(path, folder, writer->stream, writer->place.segment);
        HT_SYS(truncate, path, writer->place.offset);
        ht_stream_lose(writer, writer->packet_events);
    } else {
        /* It had no slot, so `tail` must never be found behind it. */
        writer->ring->tail = writer->ring->head + 1;
    }
    return !error;
}

static void close_packet(struct ht_writer *writer)
{
    writer->oversized = false;
    writer->packet = NULL;
    writer->cursor = writer->limit = NULL;
    writer->packet_events = 0;
}

void ht_stream_seal(struct ht_writer *writer)
{
    struct ht_packet *packet = writer->packet;

    if (!packet || packet == writer->aside) {
        close_packet(writer);
        return;
    }

    /* Not up to the cursor: a thread cancelled or killed by a handler may have left half an event.
     */
    uint32_t size = writer->oversized ? (uint32_t)(writer->cursor - (uint8_t *)packet)
                                      : (uint32_t)*writer->fill;
    packet->clock = ht_clock_sample(ht_process.uses_counter);
    packet->rank = ht_process.rank;
    ht_packet_seal(packet, size, (uint32_t)writer->packet_events);
    if (writer->packet_events && (!writer->oversized || write_oversized(writer))) {
        writer->place = ht_quota_place_after(writer->place, size);
        writer->first_event += writer->packet_events;
        writer->ring->head++;
        writer->ring->events = writer->first_event;
    }
    if (writer->oversized)
        ht_unmap(packet, (size_t)(writer->limit - (uint8_t *)packet));
    ht_quota_settle(writer, writer->packet_events ? size : 0);
    close_packet(writer);
}

uint64_t ht_stream_position(const struct ht_writer *writer)
{
    return (uint64_t)writer->stream << HT_CORRELATION_SHIFT |
           (writer->withheld ? HT_CORRELATION_WITHHELD | writer->withheld_count
                             : writer->first_event + writer->packet_events);
}

void ht_stream_commit_unusual(struct ht_writer *writer)
{
    bool aside = writer->packet == writer->aside;
    uint8_t *start =
        (uint8_t *)writer->packet +
        (aside || writer->oversized ? sizeof *writer->packet : (uint32_t)*writer->fill);
    bool kept = !writer->tapped || ht_taps_show(writer, start);

    if (kept && !aside) {
        ht_stream_publish(writer);
        writer->kept_ticks = writer->last_ticks;
    } else if (!aside) {
        /* The next event's time is written as a step from that of the last one in the packet. */
        writer->cursor = start;
        writer->last_ticks = writer->kept_ticks;
    }
    writer->first_event += kept && aside && !ht_process.storing;
    writer->withheld_count += writer->withheld || aside;
    writer->withheld = false;
    if (aside || writer->oversized)
        ht_stream_seal(writer);
}

/* Room for one event that only taps will see. One that the trace has lost is numbered apart. */
static bool open_aside(struct ht_writer *writer, size_t event_size)
{
    size_t size = sizeof *writer->aside + event_size;

    if (size > writer->aside_size) {
        if (writer->aside)
            ht_unmap(writer->aside, writer->aside_size);
        writer->aside = ht_map_memory(size = HT_MAX(size, HT_SLOT_SIZE));
        writer->aside_size = writer->aside ? size : 0;
    }
    if (!writer->aside)
        return false;
    writer->packet = writer->aside;
    writer->cursor = (uint8_t *)(writer->aside + 1);
    writer->limit = writer->cursor + event_size;
    writer->withheld |= ht_process.storing;
    if (writer->withheld)
        writer->packet_events =
            (HT_CORRELATION_WITHHELD | writer->withheld_count) - writer->first_event;
    return true;
}

/* The first slot starts small, for the many threads that make only a few calls. */
static void widen_first_slot(struct ht_writer *writer)
{
    if (writer->packet && writer->allocated < ht_slot_offset(1) &&
        !ht_process.session.page->max_size && !ht_process.session.page->ring_size &&
        grow(writer, ht_slot_offset(1)))
        writer->limit = (uint8_t *)writer->packet + HT_SLOT_SIZE;
}

bool ht_stream_make_room(struct ht_writer *writer, size_t size, uint64_t ticks)
{
    /* A counter that steps back, as on a move to another core, needs no more than clamping. */
    bool long_silence = ticks > writer->last_ticks && (ticks - writer->last_ticks) >> 47;

    if (size > (size_t)(writer->limit - writer->cursor))
        widen_first_slot(writer);
    if (size <= (size_t)(writer->limit - writer->cursor) && !long_silence)
        return true;

    ht_stream_seal(writer);
    writer->last_ticks = HT_MAX(ticks, writer->last_ticks);

    /* A call that was open across a fork ends on a writer that has no stream, and no entry. */
    if (ht_process.storing ? !writer->ring : !writer->stream)
        return writer->withheld = false;

    int error = ht_process.storing ? open_packet(writer, size) : 0;
    if (error && !writer->withheld) {
        writer->error = error;
        ht_stream_lose(writer, 1);
    }
    if (!writer->packet && !(writer->tapped && open_aside(writer, size)))
        writer->withheld = false;
    return writer->packet;
}

void ht_stream_finish(struct ht_writer *writer)
{
    char path[PATH_MAX];

    writer->retry_ns = 0;
    if (writer->ring && flush(writer) == 0 && ht_unlink(ring_path(path, writer)) == 0)
        ht_session_end_stream(ht_process.session.folder, writer->stream, writer->first_event);
}

/* The thread runs on, so its ring stays for readers to prefer. This is for other CTF readers. */
void ht_stream_copy_out(struct ht_writer *writer)
{
    struct ht_ring *ring = writer->ring;
    struct ht_packet *copy = ring ? ht_map_memory(HT_SLOT_SIZE) : NULL;
    struct ht_place place;

    if (!copy || !take_flushing(writer))
        return;
    ring->exited =
        write_sealed(ring) == 0 && (!ht_ring_copy(ring, -1, ring->tail, copy, &place) ||
                                    ht_packet_write(ht_process.session.folder, copy, place) == 0);
    writer->flushing = false;
    ht_unmap(copy, HT_SLOT_SIZE);
}
