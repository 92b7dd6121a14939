/* Finding a host's streams, from its segments, its rings and the counts of those that ended. */
#include "reader/streams.h"

#include "session/liveness.h"
#include "session/ring.h"
#include "session/text.h"

#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define FRESH_PULSE_SECONDS 3

/* Takes a decimal number as we write them, with no sign or zeros in front. */
static bool take_number(const char **text, uint64_t most, uint64_t *number)
{
    const char *start = *text;
    char *end;

    if (*start < '0' || *start > '9')
        return false;
    *number = strtoull(start, &end, 10);
    *text = end;
    return *number <= most && (*start != '0' || end == start + 1);
}

bool ht_segment_name_parse(const char *name, uint32_t *stream, uint64_t *segment)
{
    uint64_t number;

    if (!ht_starts_with(name, "stream-"))
        return false;
    name += strlen("stream-");
    if (!take_number(&name, UINT32_MAX, &number) || *name++ != '-')
        return false;
    *stream = (uint32_t)number;
    return take_number(&name, UINT32_MAX, segment) && !*name;
}

struct listing {
    struct ht_trace *trace;
    struct ht_host *host;
    size_t first;
    struct ht_map numbers;
    bool unfinished; /* a ring's process has not exited */
};

static struct ht_stream *stream_for(struct listing *listing, uint32_t number)
{
    struct ht_trace *trace = listing->trace;
    size_t index = listing->first + ht_map_add(&listing->numbers, &number, sizeof number);

    if (index == trace->streams.count)
        HT_PUSH(trace->streams, (struct ht_stream){.host = listing->host, .number = number});
    return &trace->streams.items[index];
}

static void add_segment(const char *folder, const char *name, void *listing)
{
    uint32_t number;
    uint64_t segment;

    (void)folder;
    if (ht_segment_name_parse(name, &number, &segment)) {
        struct ht_stream *stream = stream_for(listing, number);

        HT_PUSH(stream->segments, segment);
    }
}

static void add_ring(const char *folder, const char *name, void *context)
{
    struct listing *listing = context;
    char path[PATH_MAX];
    uint32_t number;
    struct ht_ring *ring = ht_ring_open_listed(folder, name, false, &number);

    if (!ring)
        return;
    ht_path(path, "%s/%s", folder, name);
    listing->unfinished |= !ring->exited;
    ht_unmap(ring, HT_RING_SIZE);

    struct ht_stream *stream = stream_for(listing, number);
    free(stream->ring);
    stream->ring = ht_format("%s", path);
}

static void add_ends(struct listing *listing)
{
    char path[PATH_MAX];
    uint64_t events[512];
    int fd =
        ht_open(ht_path(path, "%s/" HT_ENDS_FILE, listing->host->folder), O_RDONLY | O_NONBLOCK);
    uint32_t number = 0;

    for (long size;
         fd >= 0 && (size = ht_read_at(fd, events, sizeof events, number * sizeof *events)) >= 8;) {
        for (long i = 0; i < size / 8; i++, number++) {
            if (events[i])
                stream_for(listing, number)->events = events[i];
        }
    }
    if (fd >= 0)
        ht_close(fd);
}

static int compare_segments(const void *a, const void *b)
{
    return HT_ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

static int compare_streams(const void *a, const void *b)
{
    return HT_ORDER(((const struct ht_stream *)a)->number, ((const struct ht_stream *)b)->number);
}

/* A listing may show a new file and miss an earlier one that was also made meanwhile. */
static void sort_segments(struct ht_stream *stream)
{
    char path[PATH_MAX];

    HT_SORT(stream->segments, compare_segments);

    size_t listed = stream->segments.count;
    for (size_t i = 0; i < listed; i++) {
        uint64_t least = i ? stream->segments.items[i - 1] + 1 : 0;

        for (uint64_t segment = stream->segments.items[i];
             segment-- > least &&
             ht_exists(ht_segment_path(path, stream->host->folder, stream->number, segment));)
            HT_PUSH(stream->segments, segment);
    }
    if (stream->segments.count > listed)
        HT_SORT(stream->segments, compare_segments);
}

/* Whether a launcher on another host has just changed the heartbeat in this host's folder. */
static bool runs_elsewhere(const struct ht_host *host)
{
    char here[HT_HOST_NAME_SIZE], path[PATH_MAX];
    struct stat status;

    ht_host_name(here);
    return strcmp(here, host->preamble.hostname) != 0 &&
           stat(ht_path(path, "%s/" HT_PULSE_FILE, host->folder), &status) == 0 &&
           time(NULL) - status.st_mtime <= FRESH_PULSE_SECONDS;
}

static void add_own_rings(struct listing *listing)
{
    struct ht_host *host = listing->host;
    char path[PATH_MAX];
    struct stat link;

    /* Asked before the listing and after it, since a run may end or begin meanwhile. */
    bool was_live = ht_host_is_live(host->folder);
    ht_list(ht_path(path, "%s/" HT_RINGS_FOLDER, host->folder), add_ring, listing);

    bool has_spool =
        ht_list(ht_path(path, "%s/" HT_SPOOL_LINK, host->folder), add_ring, listing) == 0;
    bool lacks_spool = !has_spool && lstat(path, &link) == 0;
    if (!was_live && !has_spool && !lacks_spool && !listing->unfinished)
        return;
    if (was_live || ht_host_is_live(host->folder))
        host->live = true;
    else if (runs_elsewhere(host))
        ht_trace_problem(listing->trace,
                         "host %s is still running, and could not be asked for its newest events",
                         host->preamble.hostname);
    else if (lacks_spool)
        ht_trace_problem(listing->trace,
                         "host %s did not finish: %s leads nowhere, so each thread's last events "
                         "may be missing; run `hetrace repair` on that host if it is up",
                         host->preamble.hostname, path);
    else
        ht_trace_problem(listing->trace,
                         "%s was cut off. What was still in memory is included; other CTF "
                         "readers need `hetrace repair` first",
                         host->folder);
}

uint32_t ht_streams_list(struct ht_trace *trace, struct ht_host *host, const char *fetched)
{
    struct listing listing = {trace, host, .first = trace->streams.count};

    /* Rings first: one that is finished meanwhile has by then become a segment. */
    if (fetched) {
        ht_list(fetched, add_ring, &listing);
        host->live = true;
        trace->running++;
    } else {
        add_own_rings(&listing);
    }

    /* A run that goes on is incomplete, but nothing is wrong with it. */
    trace->problems += host->live;
    add_ends(&listing);
    ht_list(host->folder, add_segment, &listing);
    ht_map_free(&listing.numbers);

    size_t count = trace->streams.count - listing.first;
    struct ht_stream *streams = count ? trace->streams.items + listing.first : NULL;
    for (size_t i = 0; i < count; i++)
        sort_segments(&streams[i]);
    if (count)
        qsort(streams, count, sizeof *streams, compare_streams);
    ht_host_calibrate(host, streams, count);
    return count ? streams[count - 1].number : 0;
}
