/* Writing out what a dead process left in its rings. */
#include "session/sweep.h"

#include "session/ring.h"

#include <sys/file.h>
#include <sys/stat.h>

static _Alignas(64) char copy_space[HT_SLOT_SIZE];
static struct ht_packet *const copy = (struct ht_packet *)copy_space;

void ht_list_rings(const struct ht_session *session,
                   void (*visit)(const char *folder, const char *name, void *context),
                   void *context)
{
    char folder[PATH_MAX];

    ht_list(session->spool, visit, context);
    ht_list(ht_path(folder, "%s/" HT_RINGS_FOLDER, session->folder), visit, context);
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
        bool done = HT_SYS(flock, fd, LOCK_EX | LOCK_NB) == 0 && finish(sweeping, path, fd, stream);

        ++*(done ? &sweeping->result.finished : &sweeping->result.live);
    }
    ht_close(fd);
}

struct ht_sweep ht_sweep_rings(const struct ht_session *session, bool discard)
{
    struct sweeping sweeping = {session, discard, {0}};

    ht_list_rings(session, sweep_ring, &sweeping);
    return sweeping.result;
}

/* Owners lock their rings, and launchers the page. */
static void check_lock(const char *folder, const char *name, void *held)
{
    char path[PATH_MAX];
    uint32_t magic = 0;
    int fd = *(bool *)held ? -1 : ht_open(ht_path(path, "%s/%s", folder, name), O_RDWR);

    if (fd < 0)
        return;
    ht_read_at(fd, &magic, sizeof magic, 0);
    if (magic == HT_RING_MAGIC || magic == HT_SESSION_MAGIC)
        *(bool *)held = HT_SYS(flock, fd, LOCK_EX | LOCK_NB) == -EWOULDBLOCK;
    ht_close(fd);
}

bool ht_session_is_live(const struct ht_session *session)
{
    /* With no launcher, nothing shows a process that has not yet made a call. */
    bool held = !session->page->launchers && !session->page->streams;

    check_lock(session->folder, HT_SESSION_FILE, &held);
    ht_list_rings(session, check_lock, &held);
    return held;
}
