/* Damage to packets and their events. Each is sealed again, so that readers believe it. */
#include "fuzz.h"
#include "reader/packing.h"
#include "session/text.h"
#include "util/out.h"

#define LARGEST_PACKET (UINT32_C(1) << 20)

size_t ZSTD_compress(void *to, size_t room, const void *from, size_t size, int level);
size_t ZSTD_decompress(void *to, size_t room, const void *from, size_t size);

struct event {
    const struct ht_event_class *class;
    uint64_t ticks;
    struct bytes body; /* the site and the fields */
};

static struct ht_schema schema;
static HT_VECTOR(struct event) events;

static struct ht_cursor cursor_on(struct bytes packet)
{
    static struct ht_trace trace = {.quiet = true};
    static struct ht_host host = {.folder = ""};
    static const struct ht_stream stream = {.host = &host};
    struct ht_packet *header = (struct ht_packet *)packet.at;

    return (struct ht_cursor){.at = (uint8_t *)(header + 1),
                              .end = packet.at + packet.size,
                              .ticks = header->begin_ticks,
                              .classes = schema.by_id,
                              .packet = header,
                              .trace = &trace,
                              .stream = &stream};
}

static struct event *any_event(void)
{
    return &events.items[below(events.count)];
}

/* Small numbers and those of other events make handles, ranks and ids meet. */
static uint64_t value_for(const struct ht_type *type)
{
    const struct event *other = any_event();
    const struct ht_type *payload = other->class->payload;

    if (type->labels.count && below(4))
        return type->labels.items[below(type->labels.count)].value;
    if (payload->fields.count && !below(3))
        return ht_read_unsigned(other->body.at + other->class->site_size +
                                    payload->fields.items[below(payload->fields.count)].offset,
                                sizeof(uint64_t));
    return below(2) ? below(4) : odd_number();
}

static void set_value(uint8_t *at, const struct ht_type *type)
{
    HT_EACH (member, type->fields) {
        if (member->count && below(2))
            set_value(at + member->offset + below(member->count) * member->type->size,
                      member->type);
    }
    if (type->kind != HT_TYPE_STRUCT)
        memcpy(at, &(uint64_t){value_for(type)}, type->size);
}

static void set_sequence(struct event *event, const struct ht_field *field)
{
    static const uint32_t counts[] = {0, 1, 1, 2, 2, 3, 4, 17, 255};
    const struct ht_type *payload = event->class->payload;
    uint8_t *body = event->body.at, *fields = body + event->class->site_size;
    size_t index = (size_t)(field - payload->fields.items), size = field->type->size;
    size_t start =
        (size_t)(ht_skip_sequences(payload, fields, body + event->body.size, index) - body);
    size_t end =
        (size_t)(ht_skip_sequences(payload, fields, body + event->body.size, index + 1) - body);
    uint32_t count = size > 1024 ? 0 : ONE_OF(counts);

    if (size && end > start && below(2)) {
        set_value(body + start + below((end - start) / size) * size, field->type);
        return;
    }

    struct bytes items = bytes_copy(NULL, count * HT_MAX(size, 1U));
    for (size_t i = 0; size && i < count; i++)
        set_value(items.at + i * size, field->type);
    memcpy(fields + field->offset, &count, field->count);
    splice_bytes(&event->body, start, end - start, items.at, items.size);
    free(items.at);
}

static void set_field(struct event *event, const struct ht_field *field)
{
    if (field->shape == HT_SHAPE_SEQUENCE)
        set_sequence(event, field);
    else if (field->count)
        set_value(event->body.at + event->class->site_size + field->offset +
                      below(field->count) * field->type->size,
                  field->type);
}

/* A call that has failed, or whose arguments are marked as absent, is soon passed over. */
static void scramble(struct event *event, uint64_t one_in)
{
    HT_EACH (field, event->class->payload->fields) {
        bool matters = field == event->class->status || field == event->class->marks;

        if (!below(matters ? 8 : one_in))
            set_field(event, field);
        else if (field == event->class->marks && one_in == 1)
            memset(event->body.at + event->class->site_size + field->offset, 0, field->type->size);
    }
}

static void insert(size_t at, struct event event)
{
    HT_PUSH(events, event);
    memmove(events.items + at + 1, events.items + at, (events.count - 1 - at) * sizeof event);
    event.ticks = events.items[at + (at + 1 < events.count)].ticks;
    events.items[at] = event;
}

static void invent(size_t at)
{
    const struct ht_event_class *class = schema.classes.items[below(schema.classes.count)];

    for (; class; class = class->exit, at++) {
        insert(at, (struct event){class, 0, bytes_copy(NULL, class->fixed_size)});
        scramble(&events.items[at], 1);
    }
}

static void copy_run(size_t from, size_t count, size_t to)
{
    for (size_t i = 0; i < count; i++) {
        struct event copy = events.items[from + i + (to <= from ? i : 0)];

        copy.body = bytes_copy(copy.body.at, copy.body.size);
        insert(to + i, copy);
    }
}

static void mutate_events(void)
{
    size_t at = below(events.count), run = 1 + below(HT_MIN(events.count - at, 6U));
    struct event *event = &events.items[at];
    uint64_t amount = odd_number();

    switch (below(10)) {
    case 0:
        for (size_t i = 0; i < run; i++)
            free(event[i].body.at);
        memmove(event, event + run, (events.count - at - run) * sizeof *event);
        events.count -= run;
        break;
    case 1:
        for (size_t times = below(4) ? 1 : 20, to = below(events.count + 1); times--;)
            copy_run(at, run, to > at ? to : at + run);
        break;
    case 2:
        invent(at);
        break;
    case 3:
        for (; event < events.items + events.count; event++)
            event->ticks += amount;
        break;
    case 4:
        memcpy(event->body.at, &amount, event->class->site_size);
        break;
    case 5:
        HT_EACH (each, events)
            scramble(each, 1 + amount % 2 * 7);
        break;
    default:
        scramble(event, 1 + below(event->class->payload->fields.count + 1));
    }
}

static void rewrite_events(struct bytes *packet)
{
    struct ht_cursor cursor = cursor_on(*packet);
    struct ht_out out;

    for (struct ht_record record; ht_cursor_next_in_packet(&cursor, &record);) {
        const uint8_t *body = record.fields - record.class->site_size;

        HT_PUSH(events, (struct event){record.class, record.ticks,
                                       bytes_copy(body, (size_t)(record.end - body))});
    }
    if (events.count)
        mutate_events();
    else if (schema.classes.count)
        invent(0);
    ht_out_open(&out, HT_OUT_MEMORY);
    ht_out_bytes(&out, packet->at, sizeof(struct ht_packet));
    HT_EACH (event, events) {
        uint64_t header = HT_EVENT_FAR | (uint64_t)event->class->id << 1 | event->ticks << 16;

        ht_out_bytes(&out, &header, HT_EVENT_FAR_SIZE);
        ht_out_bytes(&out, event->body.at, event->body.size);
        free(event->body.at);
    }
    ht_out_flush(&out);
    splice_bytes(packet, 0, packet->size, out.text, out.text_size);
    ((struct ht_packet *)packet->at)->events = (uint32_t)events.count;
    events.count = 0;
    free(out.text);
}

static void compress(struct bytes *packet)
{
    struct ht_cursor cursor = cursor_on(*packet);
    struct ht_packet *packed = ht_pack(&cursor);

    if (packed)
        splice_bytes(packet, 0, packet->size, packed, ht_packet_size(packed));
    free(packed);
}

/* Damage to the frames themselves would only test zstd. */
static void mutate_planes(struct bytes *packet)
{
    struct bytes planes = bytes_copy(NULL, LARGEST_PACKET), frame = bytes_copy(NULL, planes.size);
    size_t head = sizeof(struct ht_packet);

    planes.size = ZSTD_decompress(planes.at, planes.size, packet->at + head, packet->size - head);
    if (planes.size <= LARGEST_PACKET / 2) {
        mutate_bytes(&planes);
        splice_bytes(packet, head, packet->size - head, frame.at,
                     ZSTD_compress(frame.at, frame.size, planes.at, planes.size, 1));
        ((struct ht_packet *)packet->at)->packet_bits = (uint32_t)packet->size * 8;
    }
    free(planes.at);
    free(frame.at);
}

/* As a process that was killed leaves it. */
static void move_to_ring(input *files, const char *folder, struct bytes *packet, size_t offset)
{
    const struct ht_packet *header = (struct ht_packet *)packet->at;
    struct ht_ring ring = {HT_RING_MAGIC, .slots = 1, .head = header->sequence + below(2),
                           .tail = header->sequence, .events = header->first_event};
    struct file file = {
        ht_format("%s/" HT_RINGS_FOLDER "/" HT_RING_PREFIX "%u", folder, header->stream),
        bytes_copy(NULL, ht_slot_offset(0))};

    ring.slot[0].fill = (uint64_t)header->events << 32 | packet->size;
    ring.slot[0].turn = header->sequence + 1;
    ring.slot[0].place.offset = offset;
    memcpy(file.bytes.at, &ring, sizeof ring);
    splice_bytes(&file.bytes, file.bytes.size, 0, packet->at, packet->size);
    HT_PUSH(*files, file);
    packet->size = 0;
}

static void mutate_packet(input *files, const char *folder, struct bytes *packet, size_t offset)
{
    uint64_t choice = below(32);

    if (((struct ht_packet *)packet->at)->magic == HT_PACKED_MAGIC) {
        choice % 2 ? mutate_planes(packet) : mutate_number(packet->at, sizeof(struct ht_packet));
        return;
    }
    if (choice < 2)
        mutate_number(packet->at, sizeof(struct ht_packet));
    else if (choice == 2)
        mutate_number(packet->at, packet->size);
    else
        rewrite_events(packet);

    struct ht_packet *header = (struct ht_packet *)packet->at;
    ht_packet_seal(header, (uint32_t)packet->size, header->events);
    if (choice == 3)
        compress(packet);
    else if (choice == 4)
        move_to_ring(files, folder, packet, offset);
}

/* Its size is 0 if there is none. */
static size_t choose_packet(struct bytes stream, size_t *size)
{
    size_t chosen = *size = 0;

    for (size_t at = 0, seen = 1; stream.size - at >= sizeof(struct ht_packet); seen++) {
        const struct ht_packet *header = (struct ht_packet *)(stream.at + at);

        if (!(ht_packet_plausible(header) || ht_packed_plausible(header)) ||
            ht_packet_size(header) > stream.size - at)
            break;
        if (!below(seen)) {
            chosen = at;
            *size = ht_packet_size(header);
        }
        at += ht_packet_size(header);
    }
    return chosen;
}

void mutate_stream(input *files, size_t stream)
{
    const struct file *file = &files->items[stream];
    char folder[PATH_MAX], path[PATH_MAX], problem[HT_METADATA_PROBLEM];
    size_t size, at = choose_packet(file->bytes, &size);

    ht_path(folder, "%.*s", (int)(ht_base_name(file->name) - file->name) - 1, file->name);

    const struct file *metadata = input_find(files, ht_path(path, "%s/metadata", folder));
    if (!metadata || !size)
        return;

    struct bytes packet = bytes_copy(file->bytes.at + at, size);
    schema = (struct ht_schema){0};
    ht_metadata_parse((char *)metadata->bytes.at, metadata->bytes.size, &schema,
                      &(struct ht_preamble){0}, problem);
    mutate_packet(files, folder, &packet, at);
    splice_bytes(&files->items[stream].bytes, at, size, packet.at, packet.size);
    ht_schema_free(&schema);
    free(packet.at);
}
