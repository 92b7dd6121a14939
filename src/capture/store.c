/* The owner's side of a stream's files: making and growing its ring, and writing that out. */
#include "capture/store.h"

#include "capture/machine.h"
#include "capture/quota.h"
#include "capture/stream.h"
#include "capture/unit.h"

#include <sys/file.h>
#include <sys/mman.h>

#define FIRST_ALLOCATION (HT_RING_HEADER_SIZE + 12 * 1024)
#define RETRY_AFTER (20 * HT_MILLISECOND)
#define EXIT_PATIENCE_MS 2000
#define MEMCHECK_MAKE_DEFINED 0x4D430002

/* Arguments may hold bytes that the program never set, and memcheck objects to writing those. */
static struct ht_packet *for_writing(struct ht_packet *packet)
{
    ht_tell_valgrind(
        (const uintptr_t[6]){MEMCHECK_MAKE_DEFINED, (uintptr_t)packet, ht_packet_size(packet)});
    return packet;
}

static char *ring_path(char path[PATH_MAX], const struct ht_writer *writer)
{
    const struct ht_session *session = &ht_process.session;

    return ht_session_ring_path(path, writer->in_spool ? session->spool : session->folder,
                                writer->in_spool, writer->stream);
}

/* While the file system refuses, asking it again for every event would slow the program down. */
static bool may_try(const struct ht_writer *writer)
{
    return !writer->retry_ns || ht_monotonic_ns() >= writer->retry_ns;
}

static int note_outcome(struct ht_writer *writer, int error)
{
    writer->retry_ns = error ? ht_monotonic_ns() + RETRY_AFTER : 0;
    if (error)
        writer->error = error;
    return error;
}

static int create_ring(struct ht_writer *writer)
{
    char path[PATH_MAX];

    if (!writer->in_spool)
        ht_mkdir(ht_path(path, "%s/" HT_RINGS_FOLDER, ht_process.session.folder));

    int fd = ht_open(ring_path(path, writer), O_RDWR | O_CREAT | O_EXCL);
    if (fd < 0)
        return fd;
    HT_SYS(flock, fd, LOCK_EX | LOCK_NB);

    /* Only allocated pages are ever touched, so a full disk cannot raise SIGBUS. */
    int error = ht_allocate(fd, 0, FIRST_ALLOCATION);
    struct ht_ring *ring = error ? NULL : ht_map_file(fd, HT_RING_SIZE, true);
    ht_close(fd);
    if (!ring) {
        ht_unlink(path);
        return error ? error : -ENOMEM;
    }
    HT_SYS(madvise, ring, HT_RING_SIZE, MADV_DONTFORK);
    ring->slots = HT_RING_SLOTS;
    ring->magic = HT_RING_MAGIC;
    writer->allocated = FIRST_ALLOCATION;
    writer->ring = ring;
    return 0;
}

static int open_stream(struct ht_writer *writer)
{
    struct ht_session *session = &ht_process.session;
    int error = 0;

    while (!writer->stream) {
        uint32_t number = ++session->page->streams;

        /* The launcher has left, and has put the page in the trace. */
        if (number & HT_SESSION_MOVED) {
            if ((error = ht_session_attach(session, session->folder, session->page->job)))
                return error;
            ht_process_pause(!*ht_process.tracing);
        } else {
            writer->stream = number;
        }
    }
    if (!ht_process.storing)
        return 0;

    /* With --ring, the first segment is for what outlives the events that are dropped. */
    writer->place.segment = session->page->ring_size != 0;
    writer->in_spool = session->spool[0];
    error = create_ring(writer);
    if (error && writer->in_spool) {
        writer->in_spool = false;
        error = create_ring(writer);
    }
    return error;
}

int ht_stream_open(struct ht_writer *writer, unsigned unit)
{
    if (!may_try(writer))
        return writer->error;

    int error = writer->ring ? 0 : open_stream(writer);
    if (!error && writer->ring)
        error = ht_unit_declare(unit);
    if (!error)
        writer->units |= UINT64_C(1) << unit;
    return note_outcome(writer, error);
}

/* Only an exiting thread ever contends, and then for no longer than its writes take. */
static bool take_flushing(struct ht_writer *writer)
{
    for (int ms = 0; atomic_exchange(&writer->flushing, true); ms++) {
        if (ms == EXIT_PATIENCE_MS)
            return false;
        ht_sleep(HT_MILLISECOND);
    }
    return true;
}

/* Writes the sealed packets from `first` on that lie in its segment. */
static int write_run(struct ht_ring *ring, uint64_t first)
{
    struct ht_place place = ring->slot[ht_ring_index(ring, first)].place;
    uint32_t stream = ht_ring_packet(ring, ht_ring_index(ring, first))->stream;
    struct iovec packets[HT_RING_SLOTS];
    char path[PATH_MAX];
    size_t count = 0;

    for (; first + count < ring->head && count < HT_RING_SLOTS; count++) {
        uint32_t index = ht_ring_index(ring, first + count);
        struct ht_packet *packet = ht_ring_packet(ring, index);

        if (ring->slot[index].place.segment != place.segment)
            break;
        packets[count] = (struct iovec){for_writing(packet), ht_packet_size(packet)};
    }

    int fd = ht_open(ht_segment_path(path, ht_process.session.folder, stream, place.segment),
                     O_WRONLY | O_CREAT);
    if (!place.offset)
        ht_quota_begin_segment(stream, place.segment);
    if (fd < 0)
        return fd;

    /* One large write costs a third less. What it leaves is written singly, to learn why. */
    uint64_t end = place.offset + ht_write_pieces(fd, packets, count, place.offset);
    int error = 0;
    for (size_t i = 0; i < count && !error; place.offset += packets[i++].iov_len) {
        if (place.offset + packets[i].iov_len > end)
            error = ht_write_at(fd, packets[i].iov_base, packets[i].iov_len, place.offset);
        if (!error)
            ht_ring_retire(ring, first + i);
    }
    ht_close(fd);
    return error;
}

static int write_sealed(struct ht_ring *ring)
{
    int error = 0;

    for (uint64_t next; !error && (next = ring->tail) < ring->head;)
        error = write_run(ring, next);
    return error;
}

int ht_store_flush(struct ht_writer *writer)
{
    if (!may_try(writer))
        return writer->error;
    if (!take_flushing(writer))
        return note_outcome(writer, -EBUSY);

    int error = write_sealed(writer->ring);
    writer->flushing = false;
    return note_outcome(writer, error);
}

bool ht_store_grow(struct ht_writer *writer, uint64_t size)
{
    char path[PATH_MAX];

    if (size <= writer->allocated)
        return true;
    if (!may_try(writer))
        return false;

    int fd = ht_open(ring_path(path, writer), O_RDWR);
    int error = fd < 0 ? fd : ht_allocate(fd, writer->allocated, size);
    if (fd >= 0)
        ht_close(fd);
    if (!error)
        writer->allocated = size;
    return !error;
}

bool ht_store_oversized(struct ht_writer *writer)
{
    char path[PATH_MAX];
    const char *folder = ht_process.session.folder;
    int error =
        note_outcome(writer, ht_packet_write(folder, for_writing(writer->packet), writer->place));

    if (error) {
        ht_segment_path(path, folder, writer->stream, writer->place.segment);
        HT_SYS(truncate, path, writer->place.offset);
        ht_stream_lose(writer, writer->packet_events);
    } else {
        /* It had no slot, so `tail` must never be found behind it. */
        writer->ring->tail = writer->ring->head + 1;
    }
    return !error;
}

void ht_stream_finish(struct ht_writer *writer)
{
    char path[PATH_MAX];

    writer->retry_ns = 0;
    if (writer->ring && ht_store_flush(writer) == 0 && ht_unlink(ring_path(path, writer)) == 0)
        ht_session_end_stream(ht_process.session.folder, writer->stream, writer->first_event);
}

/* The thread runs on, so its ring stays for readers to prefer. This is for other CTF readers. */
void ht_stream_copy_out(struct ht_writer *writer)
{
    struct ht_ring *ring = writer->ring;
    struct ht_packet *copy = ring ? ht_map_memory(HT_SLOT_SIZE) : NULL;
    struct ht_place place;

    if (!copy || !take_flushing(writer))
        return;
    ring->exited = write_sealed(ring) == 0 &&
                   (!ht_ring_copy(ring, -1, ring->tail, copy, &place) ||
                    ht_packet_write(ht_process.session.folder, for_writing(copy), place) == 0);
    writer->flushing = false;
    ht_unmap(copy, HT_SLOT_SIZE);
}
