/* Perfetto's protobuf. The field numbers are those of protos/perfetto/trace in its source. */
#include "analysis/timeline/canvas.h"
#include "util/escape.h"
#include "util/map.h"

enum { VARINT = 0, SIZED = 2 };
enum { TRACE_PACKET = 1 };
enum {
    PACKET_TIME = 8,
    PACKET_SEQUENCE = 10,
    PACKET_EVENT = 11,
    PACKET_INTERNED = 12,
    PACKET_FLAGS = 13,
    PACKET_TRACK = 60,
};
enum { FLAG_STATE_CLEARED = 1, FLAG_NEEDS_STATE = 2 };
enum {
    TRACK_UUID = 1,
    TRACK_NAME = 2,
    TRACK_PROCESS = 3,
    TRACK_THREAD = 4,
    TRACK_PARENT = 5,
    TRACK_COUNTER = 8,
    TRACK_RANK = 12,
    TRACK_MERGING = 15,
    TRACK_PROCESS_ORDERING = 19,
};
enum { MERGING_NONE = 2, ORDERING_EXPLICIT = 1 };
enum { OWNER_PID = 1, OWNER_TID = 2, THREAD_NAME = 5, PROCESS_NAME = 6 };
enum {
    EVENT_CATEGORY = 3,
    EVENT_ANNOTATION = 4,
    EVENT_LEGACY = 6,
    EVENT_TYPE = 9,
    EVENT_NAME = 10,
    EVENT_TRACK = 11,
    EVENT_VALUE = 30,
};
enum { TYPE_BEGIN = 1, TYPE_END = 2, TYPE_COUNTER = 4 };
enum { LEGACY_PHASE = 2, LEGACY_ID = 6, LEGACY_ENCLOSING = 12 };
enum { NOTE_KEY = 1, NOTE_UNSIGNED = 3, NOTE_SIGNED = 4, NOTE_TEXT = 6, NOTE_ADDRESS = 7 };
enum { NOTE_LABEL = 17 };
enum { TABLE_CATEGORIES = 1, TABLE_NAMES = 2, TABLE_KEYS = 3, TABLE_LABELS = 29 };
enum { INTERNED_ID = 1, INTERNED_TEXT = 2 };

#define MAX_VARINT 10
#define RECENT_BITS 10

struct interned {
    const char *text;
    uint32_t table, id;
};

struct encoder {
    HT_VECTOR(uint8_t) packet;
    struct ht_map ids;
    HT_VECTOR(struct interned) fresh; /* used by this packet, and not yet in the file */
    struct interned recent[1 << RECENT_BITS];
};

static inline uint8_t *room(struct encoder *encoder, size_t size)
{
    while (HT_UNLIKELY(encoder->packet.capacity - encoder->packet.count < size))
        encoder->packet.items = ht_vector_grow(encoder->packet.items, &encoder->packet.capacity, 1);
    return encoder->packet.items + encoder->packet.count;
}

static inline uint8_t *varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static inline void put(struct encoder *encoder, unsigned field, unsigned wire, uint64_t value)
{
    uint8_t *at = varint(varint(room(encoder, 2 * (size_t)MAX_VARINT), field << 3 | wire), value);

    encoder->packet.count = (size_t)(at - encoder->packet.items);
}

static inline void put_number(struct encoder *encoder, unsigned field, uint64_t value)
{
    put(encoder, field, VARINT, value);
}

/* Returns where the contents start. Most are short, so one byte is kept for their size. */
static inline size_t open_field(struct encoder *encoder, unsigned field)
{
    put(encoder, field, SIZED, 0);
    return encoder->packet.count;
}

static inline void close_field(struct encoder *encoder, size_t start)
{
    size_t size = encoder->packet.count - start;

    if (HT_UNLIKELY(size >= 0x80)) {
        uint8_t prefix[MAX_VARINT];
        size_t more = (size_t)(varint(prefix, size) - prefix) - 1;

        room(encoder, more);
        memmove(encoder->packet.items + start + more, encoder->packet.items + start, size);
        encoder->packet.count += more;
    }
    varint(encoder->packet.items + start - 1, size);
}

/* A protobuf string must be UTF-8, so a stray byte becomes U+FFFD, as it does in JSON. */
static void put_text(struct encoder *encoder, unsigned field, const char *text)
{
    size_t start = open_field(encoder, field), size = strlen(text);
    uint8_t *at = room(encoder, 3 * size);

    for (size_t done = 0, length; done < size; done += HT_MAX(length, 1U)) {
        uint32_t character;

        length =
            (uint8_t)text[done] < 0x80 ? 1 : ht_utf8_decode(text + done, size - done, &character);
        if (length == 1)
            *at++ = (uint8_t)text[done];
        else
            at = length ? mempcpy(at, text + done, length) : mempcpy(at, "\xEF\xBF\xBD", 3);
    }
    encoder->packet.count = (size_t)(at - encoder->packet.items);
    close_field(encoder, start);
}

static inline uint32_t intern(struct encoder *encoder, uint32_t table, const char *text)
{
    uintptr_t key[] = {(uintptr_t)text, table};
    struct interned *recent =
        &encoder->recent[(key[0] + table) * UINT64_C(0x9E3779B97F4A7C15) >> (64 - RECENT_BITS)];

    if (HT_UNLIKELY(recent->text != text || recent->table != table)) {
        size_t known = encoder->ids.keys.count, number = ht_map_add(&encoder->ids, key, sizeof key);

        *recent = (struct interned){text, table, (uint32_t)number + 1};
        if (number == known)
            HT_PUSH(encoder->fresh, *recent);
    }
    return recent->id;
}

static struct encoder *open_packet(struct ht_canvas *canvas)
{
    struct encoder *encoder = canvas->state;

    encoder->packet.count = 0;
    put_number(encoder, PACKET_SEQUENCE, 1);
    return encoder;
}

static void close_packet(struct ht_canvas *canvas)
{
    struct encoder *encoder = canvas->state;
    uint8_t head[1 + MAX_VARINT] = {TRACE_PACKET << 3 | SIZED};

    if (HT_UNLIKELY(encoder->fresh.count)) {
        size_t tables = open_field(encoder, PACKET_INTERNED);

        HT_EACH (each, encoder->fresh) {
            size_t entry = open_field(encoder, each->table);

            put_number(encoder, INTERNED_ID, each->id);
            put_text(encoder, INTERNED_TEXT, each->text);
            close_field(encoder, entry);
        }
        close_field(encoder, tables);
        encoder->fresh.count = 0;
    }
    ht_out_bytes(&canvas->out, head, (size_t)(varint(head + 1, encoder->packet.count) - head));
    ht_out_bytes(&canvas->out, encoder->packet.items, encoder->packet.count);
}

static size_t open_event(struct ht_canvas *canvas, struct ht_tip where)
{
    struct encoder *encoder = open_packet(canvas);

    put_number(encoder, PACKET_TIME, where.time_ns);
    put_number(encoder, PACKET_FLAGS, FLAG_NEEDS_STATE);

    size_t event = open_field(encoder, PACKET_EVENT);
    put_number(encoder, EVENT_TRACK, where.track->number);
    return event;
}

static void close_event(struct ht_canvas *canvas, size_t event)
{
    close_field(canvas->state, event);
    close_packet(canvas);
}

static void start(struct ht_canvas *canvas, uint64_t start_ns)
{
    struct encoder *encoder = canvas->state = ht_zalloc(sizeof *encoder);

    (void)start_ns;
    size_t root = open_field(open_packet(canvas), PACKET_TRACK);
    put_number(encoder, TRACK_UUID, 0);
    put_number(encoder, TRACK_PROCESS_ORDERING, ORDERING_EXPLICIT);
    close_field(encoder, root);
    put_number(encoder, PACKET_FLAGS, FLAG_STATE_CLEARED);
    close_packet(canvas);
}

static void write_track(struct ht_canvas *canvas, const struct ht_track *track)
{
    struct encoder *encoder = open_packet(canvas);
    size_t descriptor = open_field(encoder, PACKET_TRACK), owner;

    put_number(encoder, TRACK_UUID, track->number);
    if (track->kind == HT_TRACK_GROUP) {
        put_number(encoder, TRACK_RANK, (uint64_t)(int64_t)track->order);
        owner = open_field(encoder, TRACK_PROCESS);
        put_number(encoder, OWNER_PID, track->id);
        put_text(encoder, PROCESS_NAME, track->name);
        close_field(encoder, owner);
    } else if (track->kind == HT_TRACK_THREAD) {
        owner = open_field(encoder, TRACK_THREAD);
        put_number(encoder, OWNER_PID, track->group->id);
        put_number(encoder, OWNER_TID, track->id);
        put_text(encoder, THREAD_NAME, track->name);
        close_field(encoder, owner);
    } else {
        put_number(encoder, TRACK_PARENT, track->group->number);
        put_text(encoder, TRACK_NAME, track->name);
        /* A track that may be merged with others can be neither renamed nor reached by an arrow. */
        put_number(encoder, TRACK_MERGING, MERGING_NONE);
        if (track->kind == HT_TRACK_COUNTER)
            open_field(encoder, TRACK_COUNTER);
    }
    close_field(encoder, descriptor);
    close_packet(canvas);
}

static void put_argument(struct encoder *encoder, const struct ht_argument *argument)
{
    static const unsigned fields[] = {[HT_ARGUMENT_UNSIGNED] = NOTE_UNSIGNED,
                                      [HT_ARGUMENT_SIGNED] = NOTE_SIGNED,
                                      [HT_ARGUMENT_ADDRESS] = NOTE_ADDRESS};
    size_t note = open_field(encoder, EVENT_ANNOTATION);

    put_number(encoder, NOTE_KEY, intern(encoder, TABLE_KEYS, argument->key));
    if (argument->kind == HT_ARGUMENT_LABEL)
        put_number(encoder, NOTE_LABEL, intern(encoder, TABLE_LABELS, argument->text));
    else if (argument->kind == HT_ARGUMENT_TEXT)
        put_text(encoder, NOTE_TEXT, argument->text);
    else
        put_number(encoder, fields[argument->kind], argument->number);
    close_field(encoder, note);
}

static void write_edge(struct ht_canvas *canvas, const struct ht_edge *edge)
{
    struct encoder *encoder = canvas->state;
    size_t event = open_event(canvas, (struct ht_tip){edge->track, edge->time_ns});

    put_number(encoder, EVENT_TYPE, edge->name ? TYPE_BEGIN : TYPE_END);
    if (edge->name) {
        put_number(encoder, EVENT_CATEGORY, intern(encoder, TABLE_CATEGORIES, edge->category));
        put_number(encoder, EVENT_NAME, intern(encoder, TABLE_NAMES, edge->name));
    }
    for (size_t i = 0; i < edge->argument_count; i++)
        put_argument(encoder, &edge->arguments[i]);
    close_event(canvas, event);
}

/*
 * The newer `flow_ids` ride on the slices themselves. A launch is written long before it is known
 * how many kernels it ran, and these older events can be added to it afterwards.
 */
static void write_tip(struct ht_canvas *canvas, const char *name, uint64_t id, bool is_head,
                      struct ht_tip tip)
{
    struct encoder *encoder = canvas->state;
    size_t event = open_event(canvas, tip);

    put_number(encoder, EVENT_NAME, intern(encoder, TABLE_NAMES, name));

    size_t legacy = open_field(encoder, EVENT_LEGACY);
    put_number(encoder, LEGACY_PHASE, is_head ? 'f' : 's');
    put_number(encoder, LEGACY_ID, id);
    if (is_head)
        put_number(encoder, LEGACY_ENCLOSING, true);
    close_field(encoder, legacy);
    close_event(canvas, event);
}

static void write_counter(struct ht_canvas *canvas, const struct ht_track *track, uint64_t time_ns,
                          uint64_t value)
{
    size_t event = open_event(canvas, (struct ht_tip){track, time_ns});

    put_number(canvas->state, EVENT_TYPE, TYPE_COUNTER);
    put_number(canvas->state, EVENT_VALUE, HT_MIN(value, (uint64_t)INT64_MAX));
    close_event(canvas, event);
}

static void finish(struct ht_canvas *canvas)
{
    struct encoder *encoder = canvas->state;

    free(encoder->packet.items);
    free(encoder->fresh.items);
    ht_map_free(&encoder->ids);
    free(encoder);
}

const struct ht_canvas_format ht_perfetto_format = {start,     write_track,   write_edge,
                                                    write_tip, write_counter, finish};
