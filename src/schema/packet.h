/* The bytes of a stream file: packets of events. docs/trace-format.md is the specification. */
#ifndef HT_SCHEMA_PACKET_H
#define HT_SCHEMA_PACKET_H

#include "schema/base.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "traces are little-endian");

#define HT_FORMAT_VERSION 2
#define HT_PACKET_MAGIC 0xC1FC1FC1U
#define HT_PACKET_MAX (UINT32_C(64) << 20)
#define HT_SEGMENT_SIZE (UINT64_C(64) << 20)
#define HT_NO_RANK (-1)

/* An event opens with this bit, a 15-bit id, and the low 16 bits of its time (48 when far). */
#define HT_EVENT_FAR 1U
#define HT_EVENT_IDS 0x8000U
#define HT_EVENT_NEAR_SIZE 4
#define HT_EVENT_FAR_SIZE 8

/* An entry goes on with its 16-bit site. This bit says that it is kept only for bookkeeping. */
#define HT_SITE_UNSELECTED 0x8000U

/* A correlation id is the stream's number above the index of the entry in that stream. */
#define HT_CORRELATION_SHIFT 40

/* What became of a value that lay behind a pointer; an event's `_marks` has two bits for each. */
enum ht_mark { HT_MARK_WHOLE, HT_MARK_ABSENT, HT_MARK_CUT, HT_MARK_UNREADABLE };

/* Three clocks read at one moment. */
struct ht_clock_sample {
    uint64_t ticks;
    uint64_t monotonic_ns;
    uint64_t realtime_ns;
} HT_PACKED;

struct ht_packet {
    uint32_t magic;
    uint32_t stream;
    uint64_t begin_ticks;
    uint32_t content_bits;
    uint32_t packet_bits;
    uint64_t sequence;
    uint64_t discarded;
    uint64_t first_event;
    struct ht_clock_sample clock;
    uint32_t events;
    uint32_t checksum;
    uint32_t process;
    int32_t pid;
    int32_t tid;
    int32_t rank;
} HT_PACKED;

static inline uint32_t ht_packet_size(const struct ht_packet *packet)
{
    return packet->packet_bits / 8;
}

/* Fills in the sizes and the checksum of a packet of `size` bytes, header included. */
void ht_packet_seal(struct ht_packet *packet, uint32_t size, uint32_t events);

/* Whether the header alone could be a packet's, so that its size may be believed. */
bool ht_packet_plausible(const struct ht_packet *packet);

/* Whether a plausible packet, whole in memory, matches its checksum. */
bool ht_packet_intact(struct ht_packet *packet);

/* The metadata before any event is declared. Returns its length, or 0 if `size` is too small. */
size_t ht_metadata_preamble(char *text, size_t size, const char *host, uint64_t frequency,
                            const struct ht_clock_sample *origin);

/* The last line of the preamble, and of each block of events after it. */
#define HT_METADATA_BLOCK_END "/* end */\n"

#endif
