/* Sealing and checking packets, and the metadata that describes their header. */
#include "schema/packet.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef uint64_t lanes __attribute__((vector_size(16)));

HT_INLINE void add_block(lanes sums[4], const uint8_t *block)
{
    lanes low, high;

    memcpy(&low, block, sizeof low);
    memcpy(&high, block + sizeof low, sizeof high);
    sums[2] += sums[0] += low;
    sums[3] += sums[1] += high;
}

/* Fletcher's sums over four 64-bit lanes: fast enough to vanish beside the write that follows. */
static uint32_t checksum(const uint8_t *data, size_t size)
{
    lanes sums[4] = {{0}};
    uint8_t last[32] = {0};
    size_t whole = size - size % sizeof last;

    memcpy(last, data + whole, size - whole);
    for (const uint8_t *block = data; block < data + whole; block += sizeof last)
        add_block(sums, block);
    add_block(sums, last);

    uint64_t mixed = size;
    for (int i = 0; i < 8; i++) {
        mixed = (mixed ^ sums[i / 2][i % 2]) * UINT64_C(0x9E3779B97F4A7C15);
        mixed ^= mixed >> 32;
    }
    return (uint32_t)mixed;
}

void ht_packet_seal(struct ht_packet *packet, uint32_t size, uint32_t events)
{
    packet->content_bits = packet->packet_bits = size * 8;
    packet->events = events;
    packet->checksum = 0;
    packet->checksum = checksum((const uint8_t *)packet, size);
}

bool ht_packet_plausible(const struct ht_packet *packet)
{
    return packet->magic == HT_PACKET_MAGIC && packet->content_bits == packet->packet_bits &&
           packet->packet_bits % 8 == 0 && ht_packet_size(packet) >= sizeof *packet &&
           ht_packet_size(packet) <= HT_PACKET_MAX && packet->sequence != UINT64_MAX;
}

bool ht_packet_intact(struct ht_packet *packet)
{
    uint32_t stored = packet->checksum;

    packet->checksum = 0;
    uint32_t computed = checksum((const uint8_t *)packet, ht_packet_size(packet));
    packet->checksum = stored;
    return stored == computed;
}

#define INTEGER(name, bits, rest)                                                                  \
    "typealias integer { size = " #bits "; align = 8; " rest " } := " name ";\n"
#define INTEGERS(bits)                                                                             \
    INTEGER("u" #bits, bits, "signed = false;") INTEGER("i" #bits, bits, "signed = true;")
#define TICKS(bits)                                                                                \
    "typealias integer { size = " #bits "; align = 1; signed = false; map = clock.host.value; } "  \
    ":= ticks" #bits ";\n"

#define EVENT_ID "integer { size = 15; align = 1; signed = false; }"

/* clang-format off */
static const char types[] =
    INTEGERS(8) INTEGERS(16) INTEGERS(32) INTEGERS(64)
    INTEGER("address", 64, "signed = false; base = 16;")
    INTEGER("byte", 8, "signed = false; base = 16;")
    INTEGER("text", 8, "signed = false; encoding = UTF8;")
    "typealias floating_point { exp_dig = 8; mant_dig = 24; align = 8; } := f32;\n"
    "typealias floating_point { exp_dig = 11; mant_dig = 53; align = 8; } := f64;\n"
    "\n"
    "trace {\n"
    "    major = 1;\n"
    "    minor = 8;\n"
    "    byte_order = le;\n"
    "    packet.header := struct { u32 magic; u32 stream_instance_id; };\n"
    "};\n";

static const char stream[] =
    TICKS(16) TICKS(48) TICKS(64)
    "\n"
    "stream {\n"
    "    packet.context := struct {\n"
    "        ticks64 timestamp_begin;\n"
    "        u32 content_size;\n"
    "        u32 packet_size;\n"
    "        u64 packet_seq_num;\n"
    "        u64 events_discarded;\n"
    "        u64 first_event;\n"
    "        struct { u64 ticks; u64 monotonic_ns; u64 realtime_ns; } clocks;\n"
    "        u32 events;\n"
    "        u32 checksum;\n"
    "        u32 process;\n"
    "        i32 pid;\n"
    "        i32 tid;\n"
    "        i32 rank;\n"
    "    };\n"
    "    event.header := struct {\n"
    "        enum : integer { size = 1; align = 1; signed = false; } { near, far } id;\n"
    "        variant <id> {\n"
    "            struct { " EVENT_ID " id; ticks16 timestamp; } near;\n"
    "            struct { " EVENT_ID " id; ticks48 timestamp; } far;\n"
    "        } v;\n"
    "    } align(8);\n"
    "};\n" HT_METADATA_BLOCK_END;
/* clang-format on */

size_t ht_metadata_preamble(char *text, size_t size, const char *host, uint64_t frequency,
                            const struct ht_clock_sample *origin)
{
    /* The wall-clock time at which the counter read zero, as seconds and ticks. */
    __int128 zero = (__int128)origin->realtime_ns * frequency / HT_SECOND - origin->ticks;
    __int128 ticks = (zero % frequency + frequency) % frequency;

    int length = snprintf(text, size,
                          "/* CTF 1.8 */\n\n%s\n"
                          "env {\n"
                          "    tracer_name = \"hetrace\";\n"
                          "    hetrace_format = %d;\n"
                          "    hostname = \"%s\";\n"
                          "    origin_ticks = %" PRIu64 ";\n"
                          "    origin_monotonic_ns = %" PRIu64 ";\n"
                          "    origin_realtime_ns = %" PRIu64 ";\n"
                          "};\n\n"
                          "clock {\n"
                          "    name = host;\n"
                          "    freq = %" PRIu64 ";\n"
                          "    offset_s = %" PRId64 ";\n"
                          "    offset = %" PRIu64 ";\n"
                          "    absolute = true;\n"
                          "};\n\n%s",
                          types, HT_FORMAT_VERSION, host, origin->ticks, origin->monotonic_ns,
                          origin->realtime_ns, frequency, (int64_t)((zero - ticks) / frequency),
                          (uint64_t)ticks, stream);
    return length > 0 && (size_t)length < size ? (size_t)length : 0;
}
