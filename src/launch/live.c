/*
 * Reading a job while it runs on other hosts. Each thread's newest events, and so the call that it
 * is stuck in, are in its host's memory. On request the host copies them where the reader can see.
 */
#include "launch/pulse.h"
#include "launch/requests.h"
#include "reader/aids.h"
#include "session/clock.h"
#include "session/ring.h"
#include "session/sweep.h"
#include "session/text.h"

#include <inttypes.h>
#include <unistd.h>

#define PATIENCE (5 * HT_SECOND)
#define PREFIX "rings."

static void copy_packets(const struct ht_ring *ring, struct ht_ring *still, const char *path,
                         struct ht_packet *packet, int *error)
{
    *still = (struct ht_ring){HT_RING_MAGIC, ring->slots, ring->exited, .head = ring->head};

    uint64_t tail = ring->tail, head = still->head;
    still->tail = HT_MIN(tail, head);
    for (uint64_t sequence = still->tail; sequence <= head && !*error; sequence++) {
        uint32_t index = ht_ring_index(still, sequence);
        struct ht_slot *slot = &still->slot[index];

        if (ht_ring_copy(ring, -1, sequence, packet, &slot->place)) {
            slot->turn = sequence + 1;
            slot->fill = (uint64_t)packet->events << 32 | ht_packet_size(packet);
            *error = ht_write_file(path, packet, ht_packet_size(packet), ht_slot_offset(index));
        }
    }
}

struct copying {
    char folder[PATH_MAX];
    struct ht_packet *packet;
    int error;
};

/* A packet that leaves the ring before it is copied is in the stream's file by then. */
static void copy_ring(const char *folder, const char *name, void *context)
{
    struct copying *copying = context;
    union {
        struct ht_ring still;
        char page[HT_RING_HEADER_SIZE];
    } header = {.page = ""};
    char path[PATH_MAX];
    uint32_t stream;
    struct ht_ring *ring = ht_ring_open_listed(folder, name, false, &stream);

    if (!ring)
        return;
    copy_packets(ring, &header.still, ht_path(path, "%s/%s", copying->folder, name),
                 copying->packet, &copying->error);
    if (!copying->error)
        copying->error = ht_write_file(path, &header, sizeof header, 0);
    ht_unmap(ring, HT_RING_SIZE);
}

static void answer(const struct ht_session *session, const char *name, struct ht_out *out)
{
    struct ht_session_page page = *session->page;
    char path[PATH_MAX];

    if (!ht_starts_with(name, PREFIX) || strchr(name, '/'))
        return;

    struct copying copying = {.packet = ht_zalloc(HT_SLOT_SIZE)};
    copying.error = ht_mkdir(ht_path(copying.folder, "%s/../" HT_REQUESTS_FOLDER "/%s/%s",
                                     session->folder, name, ht_base_name(session->folder)));
    ht_list_rings(session, copy_ring, &copying);
    free(copying.packet);

    /* The sample lets the reader refine this host's clock. */
    page.end = ht_clock_sample(page.uses_counter);
    if (!copying.error && ht_write_file(ht_path(path, "%s/" HT_SESSION_FILE, copying.folder), &page,
                                        sizeof page, 0) == 0)
        ht_out_text(out, "copied");
}

static const struct ht_service service = {"rings", answer};
HT_REGISTER(services, service);

static void ignore(const struct ht_answer *reply, void *unused)
{
    (void)reply;
    (void)unused;
}

static char *fetch_rings(const ht_paths *hosts)
{
    char here[HT_HOST_NAME_SIZE], path[PATH_MAX], trace[PATH_MAX];
    ht_paths wanted = {0};
    char *copies = NULL;

    ht_host_name(here);
    if (!ht_job_is_running(ht_path(trace, "%s/..", hosts->items[0])))
        return NULL;
    HT_EACH (folder, *hosts) {
        if (strcmp(ht_base_name(*folder), here) != 0 && ht_pulse_is_recent(*folder))
            HT_PUSH(wanted, *folder);
    }
    if (wanted.count) {
        ht_mkdir(ht_path(path, "%s/" HT_REQUESTS_FOLDER, trace));
        if (ht_mkdir(ht_path(path, "%s/" HT_REQUESTS_FOLDER "/" PREFIX "%016" PRIx64, trace,
                             ht_random())) == 0)
            copies = ht_format("%s", path);
    }
    if (copies)
        ht_request_of(&wanted, &service, ht_base_name(copies), PATIENCE, ignore, NULL);
    free(wanted.items);
    return copies;
}

static const struct ht_reader_aid aid = {.fetch_rings = fetch_rings};
HT_REGISTER(aids, aid);
