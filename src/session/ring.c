/* What owners, launchers and readers all do to a ring. */
#include "session/ring.h"

#include "schema/packed.h"
#include "session/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

_Static_assert(sizeof(struct ht_ring) <= HT_RING_HEADER_SIZE, "the header fits its page");

struct ht_place ht_place_after(struct ht_place place, uint32_t size)
{
    if (place.offset + size >= HT_SEGMENT_SIZE)
        return (struct ht_place){place.segment + 1, 0};
    return (struct ht_place){place.segment, place.offset + size};
}

char *ht_segment_path(char path[PATH_MAX], const char *folder, uint32_t stream, uint64_t segment)
{
    return ht_path(path, "%s/stream-%" PRIu32 "-%" PRIu64, folder, stream, segment);
}

int ht_packet_write(const char *folder, const struct ht_packet *packet, struct ht_place place)
{
    char path[PATH_MAX];

    ht_segment_path(path, folder, packet->stream, place.segment);
    return ht_write_file(path, packet, ht_packet_size(packet), place.offset);
}

bool ht_ring_retire(struct ht_ring *ring, uint64_t sequence)
{
    return atomic_compare_exchange_strong(&ring->tail, &sequence, sequence + 1);
}

struct ht_ring *ht_ring_open(const char *path, bool writable)
{
    uint32_t page[HT_RING_HEADER_SIZE / sizeof(uint32_t)];
    int fd = ht_open(path, (writable ? O_RDWR : O_RDONLY) | O_NONBLOCK);
    struct ht_ring *ring = NULL;

    if (fd < 0)
        return NULL;
    if (ht_read_at(fd, page, sizeof page, 0) == sizeof page && page[0] == HT_RING_MAGIC)
        ring = ht_map_file(fd, HT_RING_SIZE, writable);
    ht_close(fd);
    return ring;
}

bool ht_ring_name_parse(const char *name, uint32_t *stream)
{
    char *end;

    if (!ht_starts_with(name, HT_RING_PREFIX))
        return false;
    *stream = (uint32_t)strtoul(name + strlen(HT_RING_PREFIX), &end, 10);
    return *stream && !*end;
}

struct ht_ring *ht_ring_open_listed(const char *folder, const char *name, bool writable,
                                    uint32_t *stream)
{
    char path[PATH_MAX];

    return ht_ring_name_parse(name, stream)
               ? ht_ring_open(ht_path(path, "%s/%s", folder, name), writable)
               : NULL;
}

uint64_t ht_segment_walk(const char *path,
                         void (*visit)(const struct ht_packet *header, void *context),
                         void *context)
{
    int fd = ht_open(path, O_RDONLY | O_NONBLOCK);
    struct ht_packet header;
    struct stat status = {0};
    uint64_t offset = 0;

    if (fd < 0)
        return 0;
    HT_SYS(fstat, fd, &status);
    while (ht_read_at(fd, &header, sizeof header, offset) == sizeof header &&
           (ht_packet_plausible(&header) || ht_packed_plausible(&header)) &&
           offset + ht_packet_size(&header) <= (uint64_t)status.st_size) {
        if (visit)
            visit(&header, context);
        offset += ht_packet_size(&header);
    }
    ht_close(fd);
    return offset;
}

bool ht_ring_copy(const struct ht_ring *ring, int fd, uint64_t sequence, struct ht_packet *copy,
                  struct ht_place *place)
{
    uint32_t index = ht_ring_index(ring, sequence);
    const struct ht_slot *slot = &ring->slot[index];
    bool sealed = sequence < atomic_load(&ring->head);

    if (atomic_load(&slot->turn) != sequence + 1)
        return false;

    uint64_t fill = atomic_load(&slot->fill);
    uint32_t size = (uint32_t)fill;
    const struct ht_packet *packet = ht_ring_packet(ring, index);

    *place = slot->place;
    if (size <= sizeof *copy || size > HT_SLOT_SIZE || place->offset >= HT_SEGMENT_SIZE)
        return false;
    if (fd < 0)
        memcpy(copy, packet, size);
    else if (ht_read_at(fd, copy, size, ht_slot_offset(index)) != size)
        return false;

    /* The slot is reused only after `tail` passes it, so if it has not, the copy is not torn. */
    atomic_thread_fence(memory_order_acquire);
    if (atomic_load(&ring->tail) > sequence)
        return false;
    if (!sealed)
        ht_packet_seal(copy, size, (uint32_t)(fill >> 32));
    return true;
}
