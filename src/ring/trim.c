/* Dropping a host's oldest segments, and the helper that does so while the program runs. */
#include "ring/trim.h"

#include "launch/child.h"
#include "launch/companion.h"
#include "ring/survivors.h"
#include "util/draft.h"

#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* This bounds the memory of a pass. */
#define BYTES_A_PASS (UINT64_C(32) << 20)
#define PAUSE (50 * HT_MILLISECOND)

static uint64_t segment_size(const char *folder, uint32_t stream, uint64_t segment)
{
    char path[PATH_MAX];
    struct stat status;

    return segment && stat(ht_segment_path(path, folder, stream, segment), &status) == 0
               ? (uint64_t)status.st_size
               : 0;
}

struct load {
    uint64_t bytes, segments;
};

static void add_load(const char *folder, const char *name, void *loads)
{
    uint32_t stream;
    uint64_t segment;

    if (ht_segment_name_parse(name, &stream, &segment) && segment) {
        struct load *load = ht_dict_add(loads, &stream, sizeof stream, sizeof *load);

        load->bytes += segment_size(folder, stream, segment);
        load->segments++;
    }
}

/* Much cheaper than opening the trace. */
static bool is_over(const struct ht_session *session)
{
    struct ht_dict loads = {0};
    bool over = false;

    ht_list(session->folder, add_load, &loads);
    HT_EACH (each, loads.values) {
        const struct load *load = *each;

        over |= load->segments > 1 && load->bytes > session->page->ring_size;
    }
    ht_dict_free(&loads);
    return over;
}

/* The stream as far as it is to be dropped, with what was kept before. The last segment stays. */
static struct ht_stream old_part(struct ht_stream stream, uint64_t ring_size, uint64_t *budget)
{
    const uint64_t *segments = stream.segments.items;
    size_t old = stream.segments.count && segments[0] == 0;
    uint64_t bytes = 0;

    HT_EACH (segment, stream.segments)
        bytes += segment_size(stream.host->folder, stream.number, *segment);
    while (old + 1 < stream.segments.count && bytes > ring_size && *budget) {
        uint64_t size = segment_size(stream.host->folder, stream.number, segments[old++]);

        bytes -= HT_MIN(size, bytes);
        *budget -= HT_MIN(size, *budget);
    }
    stream.segments.count = old;
    stream.events = 0;
    stream.ring = NULL;
    return stream;
}

struct kept_event {
    const struct ht_old_event *event;
    bool unselected;
};

static int compare_indices(const void *a, const void *b)
{
    return HT_ORDER(((const struct kept_event *)a)->event->index,
                    ((const struct kept_event *)b)->event->index);
}

/* A packet of its own keeps the event's index, which is its correlation id. */
static void write_event(struct ht_out *out, struct kept_event kept)
{
    const struct ht_record *record = &kept.event->record;
    const uint8_t *bytes = record->fields - record->class->site_size;
    size_t size = sizeof(struct ht_packet) + HT_EVENT_NEAR_SIZE + (size_t)(record->end - bytes);
    struct ht_packet *packet = ht_zalloc(size);
    uint32_t header = (uint32_t)(record->class->id << 1 | record->ticks << 16);
    uint8_t *after_header = mempcpy(packet + 1, &header, sizeof header);

    *packet = kept.event->packet;
    packet->begin_ticks = record->ticks;
    packet->first_event = kept.event->index;
    memcpy(after_header, bytes, (size_t)(record->end - bytes));
    if (kept.unselected)
        after_header[1] |= HT_SITE_UNSELECTED >> 8;
    ht_packet_seal(packet, (uint32_t)size, 1);
    ht_out_bytes(out, packet, size);
    free(packet);
}

static bool write_survivors(const struct ht_stream *stream, const ht_survivors *survivors)
{
    HT_VECTOR(struct kept_event) kept = {0};
    char path[PATH_MAX];
    struct ht_draft draft;

    HT_EACH (each, *survivors) {
        bool whole = (*each)->exit.record.class;

        if ((*each)->holds)
            HT_PUSH(kept, (struct kept_event){&(*each)->first, whole});
        if ((*each)->holds && whole)
            HT_PUSH(kept, (struct kept_event){&(*each)->exit, false});
    }
    HT_SORT(kept, compare_indices);
    ht_draft_open(&draft, stream->host->folder, "trimming");
    HT_EACH (event, kept)
        write_event(&draft.out, *event);
    free(kept.items);
    ht_segment_path(path, stream->host->folder, stream->number, 0);
    return ht_draft_publish(&draft, path) == 0;
}

/* Returns whether any segment went. */
static bool trim_once(const struct ht_session *session, struct ht_trace *trace)
{
    size_t count = trace->streams.count;
    struct ht_stream *old = ht_zalloc(count * sizeof *old);
    ht_survivors *survivors = ht_zalloc(count * sizeof *survivors);
    uint64_t budget = BYTES_A_PASS;
    char path[PATH_MAX];
    bool dropped = false;

    for (size_t i = 0; i < count; i++) {
        old[i] = old_part(trace->streams.items[i], session->page->ring_size, &budget);
        if (old[i].segments.count)
            ht_survivors_gather(trace, &old[i], &survivors[i]);
    }
    ht_survivors_choose(survivors, count);
    session->page->trimmed = 1;
    for (size_t i = 0; i < count; i++) {
        bool changed = old[i].segments.count && old[i].segments.items[old[i].segments.count - 1];

        HT_EACH (survivor, survivors[i])
            changed |= !(*survivor)->holds;
        if (changed && write_survivors(&old[i], &survivors[i])) {
            HT_EACH (segment, old[i].segments)
                dropped |= *segment && ht_unlink(ht_segment_path(path, session->folder,
                                                                 old[i].number, *segment)) == 0;
        }
        ht_survivors_free(&survivors[i]);
    }
    free(survivors);
    free(old);
    return dropped;
}

void ht_ring_trim(const struct ht_session *session)
{
    for (bool progress = session->page->ring_size; progress && is_over(session);) {
        struct ht_trace *trace = ht_trace_open_quietly(session->folder);

        progress = trace && trim_once(session, trace);
        if (trace)
            ht_trace_close(trace);
    }
}

static pid_t trimmer;

static bool start_trimmer(const struct ht_config *config, struct ht_meeting *meeting)
{
    const struct ht_session *session = &meeting->session;
    char path[PATH_MAX];

    if (!config->ring_size || (trimmer = ht_helper_fork(-1, false)) != 0)
        return true;
    prctl(PR_SET_NAME, "ring-trimmer");

    /* The other launchers' helpers wait here to take over. */
    flock(
        ht_open(ht_path(path, "%s/.trimmer", session->spool[0] ? session->spool : session->folder),
                O_RDWR | O_CREAT),
        LOCK_EX);
    for (;; ht_sleep(PAUSE))
        ht_ring_trim(session);
}

static void stop_trimmer(const struct ht_config *config, struct ht_meeting *meeting)
{
    (void)config;
    (void)meeting;
    if (trimmer > 0 && kill(trimmer, SIGKILL) == 0)
        waitpid(trimmer, NULL, 0);
}

static const struct ht_companion companion = {start_trimmer, stop_trimmer};
HT_REGISTER(companions, companion);
