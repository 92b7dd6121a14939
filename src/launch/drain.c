/* Helping with live rings, and closing a host's session. */
#include "launch/drain.h"

#include "launch/compress.h"
#include "ring/trim.h"
#include "session/clock.h"
#include "session/ring.h"
#include "util/memory.h"

#include <unistd.h>

#define SHORTEST_PAUSE (HT_MILLISECOND / 20)
#define LONGEST_PAUSE (10 * HT_MILLISECOND)
#define RELIST_EVERY (500 * HT_MILLISECOND)

/* Half a ring, so that its owner has the other half to fill while these are written. */
#define PACKETS_AT_ONCE (HT_RING_SLOTS / 2)

typedef HT_VECTOR(struct ht_ring *) rings;

static void map_ring(const char *folder, const char *name, void *context)
{
    uint32_t stream;
    struct ht_ring *ring = ht_ring_open_listed(folder, name, true, &stream);

    if (ring)
        HT_PUSH(*(rings *)context, ring);
}

enum outcome { IDLE, HELPED, OVERTAKEN };

/* A failure is left for the owner or the sweep, which know how to count it. */
static enum outcome help(const struct ht_session *session, struct ht_ring *ring)
{
    static _Alignas(64) char copies[PACKETS_AT_ONCE * HT_SLOT_SIZE];
    uint64_t first = ring->tail, count = 0;
    struct ht_place start = {0}, place;
    char path[PATH_MAX];
    size_t size = 0;

    for (; count < PACKETS_AT_ONCE && first + count < ring->head; count++) {
        struct ht_packet *copy = (struct ht_packet *)(copies + size);

        if (!ht_ring_copy(ring, -1, first + count, copy, &place) ||
            ht_packet_size(copy) > HT_SLOT_SIZE || (count && place.segment != start.segment))
            break;
        start = count ? start : place;
        size += ht_packet_size(copy);
    }
    if (!count)
        return IDLE;
    ht_segment_path(path, session->folder, ((struct ht_packet *)copies)->stream, start.segment);
    if (ht_write_file(path, copies, size, start.offset) < 0)
        return IDLE;
    if (session->page->subtotals && start.segment && !start.offset)
        session->page->backlog++;

    bool first_to_write = false;
    for (uint64_t i = 0; i < count; i++)
        first_to_write |= ht_ring_retire(ring, first + i);
    return first_to_write ? HELPED : OVERTAKEN;
}

void ht_drain_continuously(const struct ht_session *session)
{
    uint64_t pause = SHORTEST_PAUSE, relist_at = 0;
    uint32_t streams_seen = 0;
    rings mapped = {0};

    /* A late write could bring back a segment that --ring has dropped. */
    while (session->page->ring_size)
        ht_sleep(HT_SECOND);
    for (;;) {
        bool worked = false;

        if (ht_monotonic_ns() >= relist_at || session->page->streams != streams_seen) {
            /* A ring appears a moment after its number is taken, so look again soon. */
            relist_at = ht_monotonic_ns() +
                        (session->page->streams != streams_seen ? LONGEST_PAUSE : RELIST_EVERY);
            streams_seen = session->page->streams;
            HT_EACH (ring, mapped)
                ht_unmap(*ring, HT_RING_SIZE);
            mapped.count = 0;
            ht_list_rings(session, map_ring, &mapped);
            ht_compress_segments(session, false);
        }
        HT_EACH (ring, mapped) {
            enum outcome outcome =
                ht_session_is_backed_up(session->page) ? IDLE : help(session, *ring);

            /* With no core to spare, we only hold the file's lock against its owner. */
            if (outcome == OVERTAKEN)
                ht_sleep(HT_MILLISECOND);
            worked |= outcome == HELPED;
        }
        pause = worked ? SHORTEST_PAUSE / 2 : HT_MIN(pause * 2, LONGEST_PAUSE);
        if (!worked)
            ht_sleep(pause);
    }
}

bool ht_drain_close(const struct ht_session *session, bool discard)
{
    char path[PATH_MAX];

    /* A stream begun after the sweep fails the exchange; one begun after that goes to the copy. */
    for (bool moved = false; !moved;) {
        uint32_t streams = session->page->streams;

        if (ht_sweep_rings(session, discard).live)
            return false;
        ht_ring_trim(session);
        if (!session->spool[0] || streams & HT_SESSION_MOVED)
            break;

        /* If the trace can take no more, the spool stays: only its page knows what was lost. */
        int error = ht_write_file(ht_path(path, "%s/" HT_SESSION_FILE, session->folder),
                                  session->page, sizeof *session->page, 0);
        if (error && error != -ENOENT)
            return true;
        moved = atomic_compare_exchange_strong(&session->page->streams, &streams,
                                               streams | HT_SESSION_MOVED);
    }
    ht_compress_segments(session, true);
    if (session->spool[0]) {
        ht_unlink(ht_path(path, "%s/" HT_SPOOL_LINK, session->folder));
        ht_remove_tree(session->spool);
    }
    rmdir(ht_path(path, "%s/" HT_RINGS_FOLDER, session->folder));
    return true;
}
