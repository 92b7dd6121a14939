/* Opening and sealing the packets of a stream, and finding room in them for events. */
#include "capture/stream.h"

#include "capture/quota.h"
#include "capture/spare_stack.h"
#include "capture/store.h"
#include "capture/tap.h"

void ht_stream_lose(struct ht_writer *writer, uint64_t events)
{
    if (writer)
        writer->discarded += events;
    if (ht_process.session.page)
        ht_session_lose(ht_process.session.page, events, writer ? writer->error : -ENOMEM);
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
    int error = size > HT_PACKET_MAX ? -E2BIG : ht_store_flush(writer);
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

    if (index > 0 && !ht_store_grow(writer, ht_slot_offset(index + 1))) {
        /* The ring shrinks to the slots it has. That moves every index, so it must be empty. */
        int error = ht_store_flush(writer);

        if (error)
            return error;
        ring->slots = (uint32_t)HT_MAX((writer->allocated - ht_slot_offset(0)) / HT_SLOT_SIZE, 1U);
        index = ht_ring_index(ring, head);
    }
    if (size > slot_capacity(writer, index) &&
        (size > HT_SLOT_SIZE || !ht_store_grow(writer, ht_slot_offset(1))))
        return open_oversized(writer, size);
    if (head - ring->tail >= ring->slots) {
        ht_quota_keep_pace();
        if (ht_store_flush(writer) && head - ring->tail >= ring->slots)
            return writer->error;
    }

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
    if (writer->packet_events && (!writer->oversized || ht_store_oversized(writer))) {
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

bool ht_stream_take_back(struct ht_writer *writer, uint16_t *id)
{
    *id = 0;
    if (writer->refused || writer->unusual)
        return false;
    if (writer->packet) {
        const uint8_t *start = (uint8_t *)writer->packet + (uint32_t)*writer->fill;

        if (writer->cursor != start)
            memcpy(id, start, sizeof *id);
        *id >>= 1;
        writer->packet_events = *writer->fill >> 32;
    }

    /* The next event's time would be a step from that of the one that is taken back. */
    ht_stream_seal(writer);
    writer->idle = true;
    return true;
}

uint64_t ht_stream_position(const struct ht_writer *writer)
{
    return (uint64_t)writer->stream << HT_CORRELATION_SHIFT |
           (writer->withheld ? HT_CORRELATION_WITHHELD | writer->withheld_count
                             : writer->first_event + writer->packet_events);
}

static void seal(void *writer)
{
    ht_stream_seal(writer);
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
    if (aside)
        close_packet(writer);
    else if (writer->oversized)
        ht_on_spare_stack(seal, writer);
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
static bool has_narrow_slot(const struct ht_writer *writer)
{
    return writer->packet && writer->allocated < ht_slot_offset(1) &&
           !ht_process.session.page->max_size && !ht_process.session.page->ring_size;
}

static void widen_first_slot(void *pointer)
{
    struct ht_writer *writer = pointer;

    if (ht_store_grow(writer, ht_slot_offset(1)))
        writer->limit = (uint8_t *)writer->packet + HT_SLOT_SIZE;
}

struct need {
    struct ht_writer *writer;
    size_t size;
    uint64_t ticks;
};

static void change_packets(void *pointer)
{
    const struct need *need = pointer;
    struct ht_writer *writer = need->writer;

    ht_stream_seal(writer);
    writer->last_ticks = HT_MAX(need->ticks, writer->last_ticks);

    /* A call that was open across a fork ends on a writer that has no stream, and no entry. */
    if (ht_process.storing ? !writer->ring : !writer->stream) {
        writer->withheld = false;
        return;
    }

    int error = ht_process.storing ? open_packet(writer, need->size) : 0;
    writer->refused = error;
    if (error && !writer->withheld) {
        writer->error = error;
        ht_stream_lose(writer, 1);
    }
    if (!writer->packet && !(writer->tapped && open_aside(writer, need->size)))
        writer->withheld = false;
}

/* Finds room for an event, in a new packet if need be. Otherwise counts it as lost. */
static bool make_room(struct ht_writer *writer, size_t size, uint64_t ticks)
{
    /* A counter that steps back, as on a move to another core, needs no more than clamping. */
    bool long_silence = ticks > writer->last_ticks && (ticks - writer->last_ticks) >> 47;

    if (size > (size_t)(writer->limit - writer->cursor) && has_narrow_slot(writer))
        ht_on_spare_stack(widen_first_slot, writer);
    if (size <= (size_t)(writer->limit - writer->cursor) && !long_silence)
        return true;

    /*
     * No signal handler may jump out from between two packets. But while nothing is stored, every
     * event comes this way, and blocking signals would cost too much.
     */
    if (ht_process.storing && !writer->refused)
        ht_on_spare_stack(change_packets, &(struct need){writer, size, ticks});
    else
        ht_on_ample_stack(change_packets, &(struct need){writer, size, ticks});
    return writer->packet;
}

void *ht_reserve(struct ht_writer *writer, uint16_t id, size_t size, uint64_t ticks)
{
    writer->idle = false;
    atomic_signal_fence(memory_order_seq_cst);

    uint64_t now = ticks ? ticks : ht_now();
    uint64_t gap = now - writer->last_ticks;
    if (HT_UNLIKELY(size + HT_EVENT_FAR_SIZE > (size_t)(writer->limit - writer->cursor) ||
                    gap >> 47)) {
        if (!make_room(writer, size + HT_EVENT_FAR_SIZE, now)) {
            writer->idle = true;
            return NULL;
        }
        now = ticks ? ticks : ht_now();
        now = HT_MAX(now, writer->last_ticks);
        gap = now - writer->last_ticks;
    }

    /* One store serves both forms of header: a near event's fields overwrite the upper half. */
    uint64_t far = gap > UINT16_MAX;
    uint64_t header = far | (uint64_t)id << 1 | now << 16;
    uint8_t *fields = writer->cursor + HT_EVENT_NEAR_SIZE * (1 + far);

    ht_prefetch_to_write(fields + 1024);
    memcpy(writer->cursor, &header, sizeof header);
    writer->last_ticks = now;
    writer->cursor = fields + size;
    return fields;
}
