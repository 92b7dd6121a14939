/*
 * Times are noise, and all else repeats. So events are taken apart into planes of like bytes, with
 * each event's fields as their difference from the last of its kind, and zstd does the rest.
 */
#include "reader/packing.h"

#include "util/report.h"

#include <dlfcn.h>
#include <pthread.h>

#define LEVEL 3
#define KINDS 1024U /* ids share slots, which only costs a little size */

/* An event's row: its first two bytes, its size after the header, and the step in its time. */
enum { ID_PLANES = 2, SIZE_PLANES = 4, STEP_PLANES = 6, PLANES = 12 };

/* Loaded when first needed, so that no build and no start of the command depends on it. */
static struct {
    size_t (*compress)(void *to, size_t room, const void *from, size_t size, int level);
    size_t (*decompress)(void *to, size_t room, const void *from, size_t size);
    unsigned (*is_error)(size_t result);
} zstd;

static void load(void)
{
    void *library = dlopen("libzstd.so.1", RTLD_NOW);

    if (!library) {
        ht_report("a compressed trace needs zstd: %s", dlerror());
        return;
    }
    *(void **)&zstd.compress = dlsym(library, "ZSTD_compress");
    *(void **)&zstd.decompress = dlsym(library, "ZSTD_decompress");
    *(void **)&zstd.is_error = dlsym(library, "ZSTD_isError");
}

bool ht_packing_available(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load);
    return zstd.compress && zstd.decompress && zstd.is_error;
}

struct earlier {
    const uint8_t *bytes;
    size_t size;
};

/* `plain` is whichever of `to` and `from` has the event as it is. */
static void differ(struct earlier *kinds, uint64_t id, uint8_t *to, const uint8_t *from,
                   size_t size, const uint8_t *plain)
{
    struct earlier *earlier = &kinds[(id >> 1) % KINDS];
    size_t common = HT_MIN(size, earlier->size);

    for (size_t i = 0; i < common; i++)
        to[i] =
            (uint8_t)(plain == from ? from[i] - earlier->bytes[i] : from[i] + earlier->bytes[i]);
    memcpy(to + common, from + common, size - common);
    *earlier = (struct earlier){plain, size};
}

static void scatter(uint8_t *at, size_t stride, uint64_t value, int planes)
{
    for (int i = 0; i < planes; i++)
        at[(size_t)i * stride] = (uint8_t)(value >> 8 * i);
}

static uint64_t gather(const uint8_t *at, size_t stride, int planes)
{
    uint64_t value = 0;

    for (int i = 0; i < planes; i++)
        value |= (uint64_t)at[(size_t)i * stride] << 8 * i;
    return value;
}

/* Each part has a frame of its own, as their bytes have nothing in common. */
static bool add_frame(uint8_t **at, const uint8_t *end, const uint8_t *bytes, size_t size)
{
    size_t made = zstd.compress(*at, (size_t)(end - *at), bytes, size, LEVEL);

    *at += zstd.is_error(made) ? 0 : made;
    return !zstd.is_error(made);
}

struct ht_packet *ht_pack(struct ht_cursor *cursor)
{
    const struct ht_packet *plain = cursor->packet;
    size_t size = ht_packet_size(plain), count = HT_MIN(plain->events, size), row = 0;
    uint8_t *planes = ht_zalloc(count * PLANES + size), *fields = planes + count * PLANES;
    struct earlier kinds[KINDS] = {{0}};
    const uint8_t *start = cursor->at;
    uint64_t ticks = cursor->ticks;

    for (struct ht_record record; row < count && ht_cursor_next_in_packet(cursor, &record); row++) {
        const uint8_t *body = record.fields - record.class->site_size;
        uint64_t id = ht_read_unsigned(start, ID_PLANES);

        scatter(planes + row, count, id, ID_PLANES);
        scatter(planes + row + count * ID_PLANES, count, (size_t)(record.end - body), SIZE_PLANES);
        scatter(planes + row + count * (PLANES - STEP_PLANES), count, record.ticks - ticks,
                STEP_PLANES);
        differ(kinds, id, fields, body, (size_t)(record.end - body), body);
        fields += record.end - body;
        start = record.end;
        ticks = record.ticks;
    }

    struct ht_packet *packed = memcpy(ht_zalloc(size), plain, sizeof *plain);
    uint8_t *at = (uint8_t *)(packed + 1), *end = (uint8_t *)packed + size - 1;
    const uint8_t *cuts[] = {planes, planes + count * (PLANES - STEP_PLANES),
                             planes + count * (PLANES - STEP_PLANES + 1), planes + count * PLANES,
                             fields};
    bool ok = count && row == plain->events && start == cursor->end && ht_packing_available();
    for (size_t i = 1; i < HT_COUNT(cuts) && ok; i++)
        ok = add_frame(&at, end, cuts[i - 1], (size_t)(cuts[i] - cuts[i - 1]));
    free(planes);
    packed->magic = HT_PACKED_MAGIC;
    packed->packet_bits = (uint32_t)(at - (uint8_t *)packed) * 8;
    if (ok)
        return packed;
    free(packed);
    return NULL;
}

static bool put_together(struct ht_packet *plain, const uint8_t *planes, const uint8_t *end)
{
    size_t count = plain->events;
    const uint8_t *fields = planes + count * PLANES;
    uint8_t *at = (uint8_t *)(plain + 1), *limit = (uint8_t *)plain + ht_packet_size(plain);
    struct earlier kinds[KINDS] = {{0}};
    uint64_t ticks = plain->begin_ticks;

    for (size_t row = 0; row < count; row++) {
        uint64_t id = gather(planes + row, count, ID_PLANES);
        size_t size = gather(planes + row + count * ID_PLANES, count, SIZE_PLANES);
        size_t header_size = id & HT_EVENT_FAR ? HT_EVENT_FAR_SIZE : HT_EVENT_NEAR_SIZE;

        if (size > (size_t)(end - fields) || header_size + size > (size_t)(limit - at))
            return false;
        ticks += gather(planes + row + count * (PLANES - STEP_PLANES), count, STEP_PLANES);
        at = mempcpy(at, &(uint64_t){id | ticks << 16}, header_size);
        differ(kinds, id, at, fields, size, at);
        at += size;
        fields += size;
    }
    return at == limit;
}

bool ht_unpack(const struct ht_packet *packed, struct ht_packet *plain)
{
    size_t size = packed->content_bits / 8, rows = (size_t)packed->events * PLANES;

    if (packed->events > size / HT_EVENT_NEAR_SIZE || !ht_packing_available())
        return false;

    uint8_t *planes = ht_resize(NULL, rows + size);
    size_t got =
        zstd.decompress(planes, rows + size, packed + 1, ht_packet_size(packed) - sizeof *packed);

    *plain = *packed;
    plain->magic = HT_PACKET_MAGIC;
    plain->packet_bits = plain->content_bits;

    bool whole = !zstd.is_error(got) && got >= rows && put_together(plain, planes, planes + got);
    free(planes);
    return whole && ht_packet_intact(plain);
}
