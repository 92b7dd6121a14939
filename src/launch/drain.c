/* Helping with live rings, and finishing dead ones. */
#include "launch/drain.h"

#include "session/clock.h"
#include "session/ring.h"
#include "util/memory.h"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define SHORTEST_PAUSE (HT_MILLISECOND / 20)
#define LONGEST_PAUSE (10 * HT_MILLISECOND)
#define RELIST_EVERY (500 * HT_MILLISECOND)

static _Alignas(64) char copy_space[HT_SLOT_SIZE];
static struct ht_packet *const copy = (struct ht_packet *)copy_space;

static void list_rings(const struct ht_session *session,
                       void (*visit)(const char *folder, const char *name, void *context),
                       void *context)
{
    char folder[PATH_MAX];

    ht_list(session->spool, visit, context);
    ht_list(ht_path(folder, "%s/" HT_RINGS_FOLDER, session->folder), visit, context);
}

typedef HT_VECTOR(struct ht_ring *) rings;

static void map_ring(const char *folder, const char *name, void *context)
{
    char path[PATH_MAX];
    uint32_t stream;
    struct ht_ring *ring = ht_ring_name_parse(name, &stream)
                               ? ht_ring_open(ht_path(path, "%s/%s", folder, name), true)
                               : NULL;

    if (ring)
        HT_PUSH(*(rings *)context, ring);
}

/* A failure is left for the owner or the sweep, which know how to count it. */
static bool help(const struct ht_session *session, struct ht_ring *ring)
{
    uint64_t next = ring->tail;
    struct ht_place place;

    if (next >= ring->head || !ht_ring_copy(ring, -1, next, copy, &place) ||
        ht_packet_write(session->folder, copy, place) < 0)
        return false;
    ht_ring_retire(ring, next);
    return true;
}

void ht_drain_continuously(const struct ht_session *session)
{
    uint64_t pause = SHORTEST_PAUSE, relist_at = 0;
    uint32_t streams_seen = 0;
    rings mapped = {0};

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
            list_rings(session, map_ring, &mapped);
        }
        HT_EACH (ring, mapped)
            worked |= help(session, *ring);
        pause = worked ? SHORTEST_PAUSE / 2 : HT_MIN(pause * 2, LONGEST_PAUSE);
        if (!worked)
            ht_sleep(pause);
    }
}

/* A write that was cut short leaves part of a packet, at which other CTF readers give up. */
static void trim(const char *folder, uint32_t stream, const struct ht_ring *ring)
{
    uint64_t segment = 0;
    char path[PATH_MAX];
    struct stat status;

    for (uint32_t i = 0; i < HT_RING_SLOTS; i++)
        segment = HT_MAX(segment, ring->slot[i].place.segment);
    for (segment -= segment > 0; stat(ht_segment_path(path, folder, stream, segment), &status) == 0;
         segment++) {
        uint64_t whole = ht_segment_walk(path, NULL, NULL);

        if (whole < (uint64_t)status.st_size)
            HT_SYS(truncate, path, whole);
    }
}

struct outcome {
    uint64_t stored, lost;
    int error;
};

static struct outcome write_rest(const char *folder, const struct ht_ring *ring, int fd)
{
    struct outcome outcome = {.stored = ring->events};
    struct ht_place place;

    for (uint64_t i = 0; i < HT_RING_SLOTS && ring->tail + i <= ring->head; i++) {
        if (!ht_ring_copy(ring, fd, ring->tail + i, copy, &place) || !ht_packet_plausible(copy) ||
            ht_packet_size(copy) > HT_SLOT_SIZE)
            continue;
        if (!outcome.error) {
            outcome.error = ht_packet_write(folder, copy, place);
            outcome.stored = copy->first_event + (outcome.error ? 0 : copy->events);
        }
        if (outcome.error)
            outcome.lost += copy->events;
    }
    return outcome;
}

struct sweeping {
    const struct ht_session *session;
    bool discard;
    struct ht_sweep result;
};

static bool finish(const struct sweeping *sweeping, const char *path, int fd, uint32_t stream)
{
    const struct ht_session *session = sweeping->session;
    struct ht_ring *ring = ht_ring_open(path, false);

    if (!ring)
        return true;

    struct outcome outcome = write_rest(session->folder, ring, fd);
    bool done = !outcome.error || sweeping->discard;
    trim(session->folder, stream, ring);
    ht_unmap(ring, HT_RING_SIZE);
    if (done && ht_unlink(path) == 0) {
        ht_session_end_stream(session->folder, stream, outcome.stored);
        if (outcome.error)
            ht_session_lose(session->page, outcome.lost, outcome.error);
    }
    return done;
}

static void sweep_ring(const char *folder, const char *name, void *context)
{
    struct sweeping *sweeping = context;
    char path[PATH_MAX];
    uint32_t stream, magic = 0;
    int fd = ht_ring_name_parse(name, &stream)
                 ? ht_open(ht_path(path, "%s/%s", folder, name), O_RDWR)
                 : -1;

    if (fd < 0)
        return;

    /* One with no magic is being made, and we must not take the lock that its owner is about to. */
    ht_read_at(fd, &magic, sizeof magic, 0);
    if (magic == HT_RING_MAGIC) {
        bool done = flock(fd, LOCK_EX | LOCK_NB) == 0 && finish(sweeping, path, fd, stream);

        ++*(done ? &sweeping->result.finished : &sweeping->result.live);
    }
    ht_close(fd);
}

struct ht_sweep ht_drain_sweep(const struct ht_session *session, bool discard)
{
    struct sweeping sweeping = {session, discard, {0}};

    list_rings(session, sweep_ring, &sweeping);
    return sweeping.result;
}

bool ht_drain_close(const struct ht_session *session, bool discard)
{
    char path[PATH_MAX];

    /* A stream begun after the sweep fails the exchange; one begun after that goes to the copy. */
    for (bool moved = false; !moved;) {
        uint32_t streams = session->page->streams;

        if (ht_drain_sweep(session, discard).live)
            return false;
        if (!session->spool[0] || streams & HT_SESSION_MOVED)
            break;
        ht_write_file(ht_path(path, "%s/" HT_SESSION_FILE, session->folder), session->page,
                      sizeof *session->page, 0);
        moved = atomic_compare_exchange_strong(&session->page->streams, &streams,
                                               streams | HT_SESSION_MOVED);
    }
    if (session->spool[0]) {
        ht_unlink(ht_path(path, "%s/" HT_SPOOL_LINK, session->folder));
        ht_remove_tree(session->spool);
    }
    rmdir(ht_path(path, "%s/" HT_RINGS_FOLDER, session->folder));
    return true;
}
