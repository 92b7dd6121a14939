/*
 * Refining the clock's rate, which was measured in half a millisecond, over the whole run;
 * and applying the shifts that align it with other hosts' clocks.
 */
#include "reader/trace.h"
#include "session/ring.h"

static void keep_later(const struct ht_packet *packet, void *context)
{
    struct ht_clock_sample *latest = context;

    if (packet->clock.ticks > latest->ticks)
        *latest = packet->clock;
}

static void find_latest(const struct ht_stream *stream, struct ht_clock_sample *latest)
{
    char path[PATH_MAX];

    if (stream->segments.count)
        ht_segment_walk(ht_segment_path(path, stream->host->folder, stream->number,
                                        stream->segments.items[stream->segments.count - 1]),
                        keep_later, latest);

    int fd = stream->ring ? ht_open(stream->ring, O_RDONLY) : -1;
    for (uint32_t slot = 0; fd >= 0 && slot < HT_RING_SLOTS; slot++) {
        struct ht_packet packet;

        if (ht_read_at(fd, &packet, sizeof packet, ht_slot_offset(slot)) == sizeof packet &&
            packet.magic == HT_PACKET_MAGIC)
            keep_later(&packet, latest);
    }
    if (fd >= 0)
        ht_close(fd);
}

void ht_host_calibrate(struct ht_host *host, const struct ht_stream *streams, size_t count)
{
    struct ht_clock_sample origin = host->preamble.origin, latest = origin;

    if (host->session && host->session->end.ticks)
        latest = host->session->end;
    for (size_t i = 0; i < count && !(host->session && host->session->end.ticks); i++)
        find_latest(&streams[i], &latest);

    uint64_t nominal =
        (uint64_t)(((unsigned __int128)HT_SECOND << HT_SCALE_SHIFT) / host->preamble.frequency);
    uint64_t elapsed = latest.monotonic_ns - origin.monotonic_ns;
    unsigned __int128 measured =
        ((unsigned __int128)elapsed << HT_SCALE_SHIFT) / HT_MAX(latest.ticks - origin.ticks, 1U);

    /* A rate far from the first is no refinement: the machine slept, or the sample is damaged. */
    bool credible = elapsed > HT_MILLISECOND && measured > nominal - nominal / 200 &&
                    measured < nominal + nominal / 200;
    host->scale = credible ? (uint64_t)measured : nominal;
}

uint64_t ht_host_align(const struct ht_host *host, uint64_t ns)
{
    const struct ht_shift *shift = host->shifts.items, *last = shift + host->shifts.count - 1;

    for (size_t count = host->shifts.count, half; (half = count / 2); count -= half)
        shift += shift[half].at_ns <= ns ? half : 0;

    __int128 aligned = (__int128)ns + shift->ns;
    if (shift < last && ns > shift->at_ns)
        aligned += (__int128)(shift[1].ns - shift->ns) * (ns - shift->at_ns) /
                   (shift[1].at_ns - shift->at_ns);
    return (uint64_t)HT_MAX(aligned, 0);
}

uint64_t ht_host_correct(const struct ht_host *host, uint64_t ns)
{
    const struct ht_preamble *preamble = &host->preamble;
    uint64_t elapsed = ns - HT_MIN(ns, preamble->origin.realtime_ns);

    /* The writer rounded down, so this is the last tick that it could have meant. */
    unsigned __int128 ticks =
        (((unsigned __int128)elapsed + 1) * preamble->frequency - 1) / HT_SECOND;
    return ht_host_time(host, preamble->origin.ticks + (uint64_t)ticks);
}
