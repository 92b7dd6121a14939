/*
 * A compressed packet. Its header is the plain one's with another magic number, and with
 * `packet_bits` giving its size in the file. docs/trace-format.md has the rest.
 */
#ifndef HT_SCHEMA_PACKED_H
#define HT_SCHEMA_PACKED_H

#include "schema/packet.h"

#define HT_PACKED_MAGIC 0xC1FC1F5AU

static inline bool ht_packed_plausible(const struct ht_packet *packet)
{
    return packet->magic == HT_PACKED_MAGIC && packet->packet_bits % 8 == 0 &&
           packet->content_bits % 8 == 0 && ht_packet_size(packet) > sizeof *packet &&
           packet->packet_bits < packet->content_bits &&
           packet->content_bits / 8 <= HT_PACKET_MAX && packet->sequence != UINT64_MAX;
}

#endif
