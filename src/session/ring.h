/*
 * A ring holds the newest packets of one stream in a mapped file, so they outlive their process.
 *
 * One thread owns it and fills the packet at `head`. Each packet's place in the stream's files is
 * fixed when it is opened, so anyone may write a sealed packet out, any number of times, and then
 * advance `tail`. The owner reuses a slot only once `tail` has passed it, and waits for no one.
 *
 * The owner's mapping holds a flock on the file. The kernel drops it at exit or exec, which tells
 * others that the ring is theirs to finish, whatever PID namespace they are in.
 */
#ifndef HT_SESSION_RING_H
#define HT_SESSION_RING_H

#include "schema/packet.h"
#include "session/sys.h"

#define HT_RING_MAGIC 0x31525448U /* "HTR1" */
#define HT_RING_PREFIX "ring-"
#define HT_RING_SLOTS 16U
#define HT_SLOT_SIZE (UINT32_C(64) << 10)
#define HT_RING_HEADER_SIZE UINT32_C(4096)
#define HT_RING_SIZE (HT_RING_HEADER_SIZE + (size_t)HT_RING_SLOTS * HT_SLOT_SIZE)

/* Where in a stream's files a packet goes. */
struct ht_place {
    uint64_t segment;
    uint64_t offset;
};

struct ht_slot {
    /* Committed events in the high half and bytes in the low, so one store commits an event. */
    _Alignas(64) _Atomic uint64_t fill;
    /* One more than the sequence number of the packet here, stored once its header is whole. */
    _Atomic uint64_t turn;
    struct ht_place place;
};

struct ht_ring {
    _Atomic uint32_t magic;  /* stored last, and after the lock is taken */
    _Atomic uint32_t slots;  /* lowered, before the first wrap, if the file cannot grow */
    _Atomic uint32_t exited; /* the process wrote all of this out itself, as it exited */
    _Alignas(64) _Atomic uint64_t head;
    _Alignas(64) _Atomic uint64_t tail;
    _Atomic uint64_t events; /* in all packets before `head` */
    struct ht_slot slot[HT_RING_SLOTS];
};

static inline uint32_t ht_ring_index(const struct ht_ring *ring, uint64_t sequence)
{
    uint32_t slots = atomic_load_explicit(&ring->slots, memory_order_relaxed);

    return (uint32_t)(sequence % HT_MAX(HT_MIN(slots, HT_RING_SLOTS), 1U));
}

static inline uint64_t ht_slot_offset(uint32_t index)
{
    return HT_RING_HEADER_SIZE + (uint64_t)index * HT_SLOT_SIZE;
}

static inline struct ht_packet *ht_ring_packet(const struct ht_ring *ring, uint32_t index)
{
    return (struct ht_packet *)((char *)ring + ht_slot_offset(index));
}

/* The place of the packet that follows one of `size` bytes. */
struct ht_place ht_place_after(struct ht_place place, uint32_t size);

char *ht_segment_path(char path[PATH_MAX], const char *folder, uint32_t stream, uint64_t segment);
int ht_packet_write(const char *folder, const struct ht_packet *packet, struct ht_place place);

/* Moves `tail` past a packet that has been written. Returns false if someone else already has. */
bool ht_ring_retire(struct ht_ring *ring, uint64_t sequence);

/* Maps someone else's ring. NULL if the file is no ring, or not yet one. */
struct ht_ring *ht_ring_open(const char *path, bool writable);

/* The same for an entry of a folder, which may be anything. Gives its stream's number. */
struct ht_ring *ht_ring_open_listed(const char *folder, const char *name, bool writable,
                                    uint32_t *stream);

/* Whether a file's name is a ring's, and of which stream. */
bool ht_ring_name_parse(const char *name, uint32_t *stream);

/*
 * Follows a segment's packet headers, calling `visit` if it is not NULL, until one is not plausible
 * or its packet is cut short. Returns that offset.
 */
uint64_t ht_segment_walk(const char *path,
                         void (*visit)(const struct ht_packet *header, void *context),
                         void *context);

/*
 * Copies a packet, sealed or still open, into HT_SLOT_SIZE bytes, where it is sealed. Returns false
 * if it is not in the ring or has no event. Any thread or process may call it. Given the ring's
 * `fd`, and not -1, it reads the file, so that one cut short by a copy raises no SIGBUS.
 */
bool ht_ring_copy(const struct ht_ring *ring, int fd, uint64_t sequence, struct ht_packet *copy,
                  struct ht_place *place);

#endif
