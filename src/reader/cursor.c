/* Finding a stream's next whole packet. */
#include "reader/cursor.h"

#include "reader/packing.h"
#include "reader/progress.h"
#include "util/table.h"

#include <inttypes.h>

#define SCAN_SIZE 16384

/* Each false header costs the size that it claims, so a file of them would take days. */
#define MOST_TRIED (UINT64_C(4) * HT_PACKET_MAX)

static bool is_ring(const struct ht_stream *stream)
{
    return stream->host->session && stream->host->session->ring_size;
}

void ht_cursor_open(struct ht_cursor *cursor, struct ht_trace *trace,
                    const struct ht_stream *stream)
{
    *cursor = (struct ht_cursor){
        .classes = stream->host->schema->by_id,
        .trace = trace,
        .stream = stream,
        .ring = stream->ring ? ht_ring_open(stream->ring, false) : NULL,
        .last_sequence = UINT64_MAX,
        .among_survivors = is_ring(stream),
    };

    /* A stream that is still being written is read up to where it is now. */
    if (cursor->ring)
        cursor->last_sequence = cursor->ring->head;
    ht_progress_open(trace, stream);
}

void ht_cursor_close(struct ht_cursor *cursor)
{
    struct ht_host *host = cursor->stream->host;

    host->events_missing += cursor->missing;
    host->events_dropped += cursor->dropped;
    host->events_discarded += cursor->discarded;
    if (cursor->ring)
        ht_unmap(cursor->ring, HT_RING_SIZE);
    free(cursor->packet);
    cursor->packet = NULL;
}

static void reserve(struct ht_cursor *cursor, size_t size)
{
    if (size > cursor->capacity) {
        free(cursor->packet);
        cursor->packet = ht_zalloc(size + HT_READ_SLACK);
        cursor->capacity = size;
    }
}

static bool take_from_ring(struct ht_cursor *cursor)
{
    struct ht_place place;
    int fd = cursor->ring && cursor->wanted >= cursor->ring->tail
                 ? ht_open(cursor->stream->ring, O_RDONLY)
                 : -1;

    if (fd < 0)
        return false;
    reserve(cursor, HT_SLOT_SIZE);

    /* Under --ring, segment 0 is the survivors', and a packet taken for one would come again. */
    bool found = ht_ring_copy(cursor->ring, fd, cursor->wanted, cursor->packet, &place) &&
                 (place.segment || !is_ring(cursor->stream)) &&
                 ht_packet_plausible(cursor->packet) &&
                 ht_packet_size(cursor->packet) <= HT_SLOT_SIZE && ht_packet_intact(cursor->packet);
    ht_close(fd);
    if (found) {
        cursor->place = place;
        cursor->stored_size = ht_packet_size(cursor->packet);
    }
    return found;
}

static bool read_packet(struct ht_cursor *cursor, int fd, uint64_t offset)
{
    struct ht_packet header;

    if (ht_read_at(fd, &header, sizeof header, offset) != sizeof header ||
        !(ht_packet_plausible(&header) || ht_packed_plausible(&header)) ||
        header.stream != cursor->stream->number || header.sequence < cursor->wanted)
        return false;

    uint32_t size = cursor->stored_size = ht_packet_size(&header);
    cursor->tried += header.content_bits / 8;
    reserve(cursor, header.content_bits / 8);
    if (header.magic == HT_PACKED_MAGIC) {
        struct ht_packet *packed = ht_resize(NULL, size);
        bool whole = ht_read_at(fd, packed, size, offset) == size &&
                     memcmp(packed, &header, sizeof header) == 0 &&
                     ht_unpack(packed, cursor->packet);

        free(packed);
        return whole;
    }
    return ht_read_at(fd, cursor->packet, size, offset) == size &&
           ht_packet_size(cursor->packet) == size && ht_packet_intact(cursor->packet);
}

/* Looks for a whole packet after a damaged one, and leaves `place` at it. */
static bool resynchronise(struct ht_cursor *cursor, int fd)
{
    /* All but the first byte, which differs in a compressed packet. */
    static const char magic[] = {0x1F, (char)0xFC, (char)0xC1};
    char window[SCAN_SIZE];

    for (uint64_t start = cursor->place.offset + 2;; start += sizeof window - sizeof magic + 1) {
        long size = ht_read_at(fd, window, sizeof window, start);

        for (const char *at = window;
             size > 0 && (at = memmem(at, (size_t)(window + size - at), magic, sizeof magic));
             at++) {
            if (cursor->tried > MOST_TRIED)
                return false;
            if (read_packet(cursor, fd, start + (uint64_t)(at - window) - 1)) {
                cursor->place.offset = start + (uint64_t)(at - window) - 1;
                return true;
            }
        }
        if (size < (long)sizeof window)
            return false;
    }
}

static bool is_listed(const struct ht_stream *stream, uint64_t segment)
{
    HT_EACH (listed, stream->segments) {
        if (*listed == segment)
            return true;
    }
    return false;
}

static bool take_from_segment(struct ht_cursor *cursor)
{
    const struct ht_stream *stream = cursor->stream;
    uint64_t offset = cursor->place.offset;
    char path[PATH_MAX], byte;
    int fd =
        ht_open(ht_segment_path(path, stream->host->folder, stream->number, cursor->place.segment),
                O_RDONLY | O_NONBLOCK);

    if (fd < 0) {
        if (is_listed(stream, cursor->place.segment) && !(fd == -ENOENT && is_ring(stream)))
            ht_trace_problem(cursor->trace, "cannot read %s: %s", path, strerror(-fd));
        return false;
    }

    bool found = read_packet(cursor, fd, offset);
    if (!found && ht_read_at(fd, &byte, 1, offset) != 0) {
        found = resynchronise(cursor, fd);

        /* In a live run, a file's last packet may be on its way in. */
        if (found || !stream->host->live)
            ht_trace_problem(cursor->trace, "%s is %s at byte %" PRIu64, path,
                             found ? "damaged" : "cut off or damaged", offset);
    }
    cursor->tried = found ? cursor->tried - cursor->packet->content_bits / 8 : 0;
    ht_close(fd);
    return found;
}

static bool skip_to_next_segment(struct ht_cursor *cursor)
{
    HT_EACH (segment, cursor->stream->segments) {
        if (*segment > cursor->place.segment) {
            cursor->place = (struct ht_place){*segment, 0};
            return true;
        }
    }
    return false;
}

/* The ring comes first: a file may hold an earlier, shorter copy of a packet that was open. */
static bool take_packet(struct ht_cursor *cursor)
{
    if (cursor->wanted > cursor->last_sequence)
        return false;
    do {
        if (take_from_ring(cursor) || take_from_segment(cursor))
            return true;
    } while (skip_to_next_segment(cursor));

    if (!cursor->ring)
        return false;
    for (uint32_t slot = 0; slot < HT_RING_SLOTS; slot++) {
        cursor->wanted = HT_MAX(cursor->wanted + 1, cursor->ring->tail);
        if (cursor->wanted <= cursor->last_sequence && take_from_ring(cursor))
            return true;
    }
    return false;
}

/* Counts the events before `index` that were not read. `place` is where they should have been. */
static void count_missing(struct ht_cursor *cursor, uint64_t index, struct ht_place place)
{
    const struct ht_stream *stream = cursor->stream;
    char path[PATH_MAX];

    if (index <= cursor->index)
        return;
    if (cursor->among_survivors) {
        cursor->dropped += index - cursor->index;
        cursor->index = index;
        return;
    }
    ht_trace_problem(cursor->trace, "%s lacks %s events that were recorded",
                     ht_segment_path(path, stream->host->folder, stream->number, place.segment),
                     ht_count(index - cursor->index).text);
    cursor->missing += index - cursor->index;
    cursor->index = index;
}

bool ht_cursor_next_packet(struct ht_cursor *cursor)
{
    struct ht_place place = cursor->place;
    uint64_t expected = cursor->index;
    bool survivor;

    cursor->at = cursor->end = NULL;

    /* A trim that was cut short leaves a segment whose survivors have already been read. */
    do {
        if (!take_packet(cursor)) {
            cursor->among_survivors = false;
            count_missing(cursor, cursor->stream->events, place);
            return false;
        }
        survivor = cursor->among_survivors && cursor->place.segment == 0;
        if (!survivor) {
            cursor->wanted = HT_MAX(cursor->packet->sequence, cursor->wanted) + 1;
            cursor->place = ht_place_after(cursor->place, cursor->stored_size);
        } else {
            cursor->place.offset += cursor->stored_size;
        }
    } while (cursor->among_survivors && cursor->packet->first_event < expected);

    const struct ht_packet *packet = cursor->packet;
    cursor->after_gap = (packet->first_event != expected && !cursor->among_survivors) ||
                        packet->discarded != cursor->discarded;

    /* A trace of the first release keeps the figures that it was released with. */
    cursor->after_drop = packet->first_event != expected && cursor->among_survivors &&
                         cursor->stream->host->preamble.format > 1;
    count_missing(cursor, packet->first_event, place);
    cursor->among_survivors = survivor;
    cursor->discarded = packet->discarded;
    cursor->sequence++;
    ht_progress_add(cursor->trace, cursor->stored_size);
    cursor->index = packet->first_event;
    cursor->ticks = packet->begin_ticks;
    cursor->at = (const uint8_t *)(packet + 1);
    cursor->end = (const uint8_t *)packet + ht_packet_size(packet);
    return true;
}

void ht_cursor_reject(struct ht_cursor *cursor)
{
    char path[PATH_MAX];

    /* A live run may have begun to use another API since its metadata was read. */
    if (cursor->stream->host->live)
        cursor->index = cursor->packet->first_event + cursor->packet->events;
    else
        ht_trace_problem(cursor->trace, "%s has events that its metadata does not describe",
                         ht_segment_path(path, cursor->stream->host->folder, cursor->stream->number,
                                         cursor->place.segment - (cursor->place.offset == 0)));
    cursor->at = cursor->end;
}

const uint8_t *ht_skip_strings(const uint8_t *at, const uint8_t *end, uint64_t count)
{
    while (at && count--) {
        at = memchr(at, '\0', (size_t)(end - at));
        at = at ? at + 1 : NULL;
    }
    return at;
}
