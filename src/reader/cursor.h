/* Reading one stream's events in order, from its files and then its ring, in constant memory. */
#ifndef HT_READER_CURSOR_H
#define HT_READER_CURSOR_H

#include "reader/trace.h"
#include "session/ring.h"

#include <string.h>

/* One event. It lasts until its cursor moves. */
struct ht_record {
    const struct ht_event_class *class;
    const uint8_t *fields, *end;
    uint64_t ticks;
};

/* Events are held with this much room behind them, so that any integer may be read as 8 bytes. */
#define HT_READ_SLACK 8

/* A cursor holds no descriptor, and belongs to one thread at a time. */
struct ht_cursor {
    const uint8_t *at, *end;
    uint64_t ticks;
    uint64_t index; /* in the stream, of the next event */
    const struct ht_event_class *const *classes;
    struct ht_packet *packet;
    uint32_t stored_size; /* of the packet in its file, where it may be compressed */
    bool after_gap;       /* events are missing between the previous packet and this one */
    bool after_drop;      /* --ring has dropped events there, and has kept the calls still open */

    struct ht_trace *trace;
    const struct ht_stream *stream;
    struct ht_ring *ring;
    struct ht_place place; /* of the next packet */
    uint64_t sequence;     /* how many packets have been read */
    uint64_t wanted, last_sequence, discarded, missing, dropped;
    uint64_t tried;       /* bytes of packets that proved damaged */
    bool among_survivors; /* of --ring, where events are missing by design */
    size_t capacity;
};

void ht_cursor_open(struct ht_cursor *cursor, struct ht_trace *trace,
                    const struct ht_stream *stream);
void ht_cursor_close(struct ht_cursor *cursor);

/* Moves to the next whole packet, past any damage. Returns false at the end of the stream. */
bool ht_cursor_next_packet(struct ht_cursor *cursor);

/* Gives up on the rest of a packet that the metadata does not describe. */
void ht_cursor_reject(struct ht_cursor *cursor);

static inline uint64_t ht_read_unsigned(const uint8_t *at, uint32_t size)
{
    uint64_t value;

    memcpy(&value, at, sizeof value);
    return value & UINT64_MAX >> (64 - 8 * size);
}

/* A signed integer comes back extended to 64 bits. */
static inline uint64_t ht_read_integer(const uint8_t *at, const struct ht_type *type)
{
    uint64_t value = ht_read_unsigned(at, type->size);
    uint64_t sign = (uint64_t)type->is_signed << (8 * type->size - 1);

    return (value ^ sign) - sign;
}

/* Where `count` strings end, or NULL if that is past `end`. */
const uint8_t *ht_skip_strings(const uint8_t *at, const uint8_t *end, uint64_t count);

/* Where the contents of the sequences before the field numbered `stop` end. NULL if past `end`. */
static inline const uint8_t *ht_skip_sequences(const struct ht_type *payload, const uint8_t *fields,
                                               const uint8_t *end, size_t stop)
{
    const uint8_t *at = fields + payload->size;

    for (size_t i = payload->first_sequence; i < stop && at; i++) {
        const struct ht_field *field = &payload->fields.items[i];

        if (field->shape != HT_SHAPE_SEQUENCE)
            continue;

        uint64_t count = ht_read_unsigned(fields + field->offset, field->count);
        uint64_t size = count * field->type->size;
        if (HT_UNLIKELY(field->type->kind == HT_TYPE_STRING))
            at = ht_skip_strings(at, end, count);
        else
            at = size <= (size_t)(end - at) ? at + size : NULL;
    }
    return at;
}

/*
 * Decodes the event at `at`, which is before `end`. `record->ticks` must be the time of the one
 * before. Returns false if the metadata does not describe it.
 */
HT_INLINE bool ht_decode(const struct ht_event_class *const *classes, const uint8_t *at,
                         const uint8_t *end, struct ht_record *record)
{
    uint64_t header;

    memcpy(&header, at, sizeof header);

    const struct ht_event_class *class = classes[(header >> 1) % HT_EVENT_IDS];
    size_t header_size = HT_EVENT_NEAR_SIZE;
    uint64_t time_mask = UINT16_MAX;
    if (HT_UNLIKELY(header & HT_EVENT_FAR)) {
        header_size = HT_EVENT_FAR_SIZE;
        time_mask = UINT64_MAX >> 16;
    }
    if (HT_UNLIKELY(!class || header_size + class->fixed_size > (size_t)(end - at)))
        return false;

    const struct ht_type *payload = class->payload;
    const uint8_t *fields = at + header_size + class->site_size;
    const uint8_t *next = payload->first_sequence < payload->after_sequences
                              ? ht_skip_sequences(payload, fields, end, payload->after_sequences)
                              : at + header_size + class->fixed_size;
    if (HT_UNLIKELY(!next))
        return false;
    *record = (struct ht_record){class, fields, next,
                                 record->ticks + (((header >> 16) - record->ticks) & time_mask)};
    return true;
}

/* The next event of the current packet. Returns false at the packet's end. */
static inline bool ht_cursor_next_in_packet(struct ht_cursor *cursor, struct ht_record *record)
{
    if (cursor->at == cursor->end)
        return false;

    struct ht_record next = {.ticks = cursor->ticks};
    if (HT_UNLIKELY(!ht_decode(cursor->classes, cursor->at, cursor->end, &next))) {
        ht_cursor_reject(cursor);
        return false;
    }
    cursor->ticks = next.ticks;
    cursor->at = next.end;
    cursor->index++;
    *record = next;
    return true;
}

static inline uint64_t ht_record_integer(const struct ht_record *record,
                                         const struct ht_field *field)
{
    return ht_read_integer(record->fields + field->offset, field->type);
}

/* Whether an entry is in the trace only for bookkeeping. */
static inline bool ht_record_unselected(const struct ht_record *record)
{
    return ht_read_unsigned(record->fields - sizeof(uint16_t), sizeof(uint16_t)) &
           HT_SITE_UNSELECTED;
}

static inline bool ht_record_failed(const struct ht_record *record)
{
    const struct ht_event_class *class = record->class;
    bool listed = false;

    if (!class->status)
        return false;
    for (uint8_t i = 0; i < class->code_count; i++)
        listed |= ht_record_integer(record, class->status) == class->codes[i];
    return listed == class->codes_fail;
}

/* Of a range in two pieces: true of the first's exit, and of the instant that ends the whole. */
static inline bool ht_record_continues(const struct ht_record *record)
{
    return record->class->continues && ht_record_integer(record, record->class->continues);
}

static inline const uint8_t *ht_record_sequence(const struct ht_record *record,
                                                const struct ht_field *field, size_t *count)
{
    *count = ht_read_unsigned(record->fields + field->offset, field->count);
    return ht_skip_sequences(record->class->payload, record->fields, record->end,
                             (size_t)(field - record->class->payload->fields.items));
}

#endif
