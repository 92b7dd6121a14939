/* Reading a checked packet again, in pieces that end where events do. */
#include "reader/window.h"

#define PIECE 8192U

static uint8_t *make_room(struct ht_cursor *cursor, size_t size)
{
    size += sizeof *cursor->packet;
    if (cursor->capacity != size) {
        struct ht_packet *packet = ht_zalloc(size + HT_READ_SLACK);

        *packet = *cursor->packet;
        free(cursor->packet);
        cursor->packet = packet;
        cursor->capacity = size;
    }
    return (uint8_t *)(cursor->packet + 1);
}

void ht_window_open(struct ht_window *window, struct ht_cursor *cursor)
{
    const struct ht_session_page *page = cursor->stream->host->session;
    uint32_t size = (uint32_t)(cursor->end - cursor->at);

    /* A running host may yet compress or trim the file. A segment's last packet has no place left.
     */
    if (size <= PIECE || cursor->ring || (page && !page->finished) || !cursor->place.offset ||
        cursor->stored_size != ht_packet_size(cursor->packet))
        return;
    *window = (struct ht_window){cursor->place.offset - size, size};
    cursor->at = cursor->end = make_room(cursor, PIECE);
}

static bool read_piece(const struct ht_window *window, struct ht_cursor *cursor, uint32_t size)
{
    const struct ht_stream *stream = cursor->stream;
    uint8_t *room = make_room(cursor, HT_MAX(size, PIECE));
    char path[PATH_MAX];
    int fd =
        ht_open(ht_segment_path(path, stream->host->folder, stream->number, cursor->place.segment),
                O_RDONLY | O_NONBLOCK);
    bool whole = fd >= 0 && ht_read_at(fd, room, size, window->offset) == size;

    if (fd >= 0)
        ht_close(fd);
    if (!whole)
        ht_trace_problem(cursor->trace, "%s changed while it was read", path);
    cursor->at = room;
    cursor->end = room + (whole ? size : 0);
    return whole;
}

/* NULL if it does not end before the cursor's events do. */
static const uint8_t *after_event(const struct ht_cursor *cursor, const uint8_t *at)
{
    uint64_t header = ht_read_unsigned(at, sizeof(uint16_t));
    const struct ht_event_class *class = cursor->classes[header >> 1];
    size_t size = header & HT_EVENT_FAR ? HT_EVENT_FAR_SIZE : HT_EVENT_NEAR_SIZE;

    if (!class || size + class->fixed_size > (size_t)(cursor->end - at))
        return NULL;
    return ht_skip_sequences(class->payload, at + size + class->site_size, cursor->end,
                             class->payload->after_sequences);
}

bool ht_window_slide(struct ht_window *window, struct ht_cursor *cursor)
{
    bool ok = window->size && read_piece(window, cursor, HT_MIN(window->size, PIECE));
    const uint8_t *whole = cursor->at;

    for (const uint8_t *next; ok && (next = after_event(cursor, whole));)
        whole = next;
    cursor->end = whole;

    /* The next event is larger than a piece, or is one for the cursor to reject. */
    if (ok && cursor->end == cursor->at)
        ok = read_piece(window, cursor, window->size);

    uint32_t taken = ok ? (uint32_t)(cursor->end - cursor->at) : window->size;
    window->offset += taken;
    window->size -= taken;
    return ok;
}
