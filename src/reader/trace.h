/* An open trace: its hosts, their streams, and what has been found wrong with it. */
#ifndef HT_READER_TRACE_H
#define HT_READER_TRACE_H

#include "reader/schema.h"
#include "session/session.h"

/* What is added to a host's time at one moment, to put it on the clock of the whole trace. */
struct ht_shift {
    uint64_t at_ns;
    int64_t ns;
};

struct ht_host {
    char *folder;
    struct ht_preamble preamble;
    const struct ht_schema *schema;    /* shared by hosts whose events are the same */
    uint64_t scale;                    /* nanoseconds a tick, times 2^HT_SCALE_SHIFT */
    uint64_t correlation_base;         /* makes this host's ids unique in the trace */
    struct ht_session_page *session;   /* NULL if the folder has none */
    bool live;                         /* it was still being recorded when the trace was opened */
    HT_VECTOR(struct ht_shift) shifts; /* in order; a straight line joins each to the next */
    struct ht_dict stops;              /* by process; see reader/stops.h */
    struct {
        HT_VECTOR(struct ht_device *) all;
        struct ht_dict by_own_number, by_number;
    } devices; /* see reader/devices.h */

    /* Added to as cursors close. */
    _Atomic uint64_t events_missing, events_discarded;
    _Atomic uint64_t events_dropped; /* by --ring, which is no loss */
};

struct ht_stream {
    struct ht_host *host;
    uint32_t number;
    uint64_t events;              /* how many it had when it was finished; 0 if that is not known */
    HT_VECTOR(uint64_t) segments; /* in order */
    char *ring;                   /* the path of its ring, or NULL */
};

struct ht_trace {
    HT_VECTOR(struct ht_host *) hosts; /* by name */
    HT_VECTOR(struct ht_stream) streams;
    HT_VECTOR(struct ht_schema *) schemas;
    struct ht_map schema_texts;
    size_t running;       /* hosts that gave their newest events on request */
    uint32_t class_count; /* in all its schemas */
    char *converted;      /* the temporary folder of an imported trace, or NULL */
    char *fetched;        /* the same for what running hosts have copied out of their memory */
    uint64_t start_ns;
    _Atomic unsigned problems;
    bool quiet;
};

typedef HT_VECTOR(char *) ht_paths;

/*
 * Opens a trace, or one host's folder of one. Reports why not, and returns NULL. Hosts that are
 * still running are asked for their newest events. Several hosts' clocks are aligned, which takes a
 * reading of the whole trace.
 */
struct ht_trace *ht_trace_open(const char *path);

/* The same with the clocks as they are, for whoever needs only durations. */
struct ht_trace *ht_trace_open_unaligned(const char *path);

/* These two take the files as they are, and count damage without a warning. */
struct ht_trace *ht_trace_open_quietly(const char *path);
struct ht_trace *ht_trace_open_hosts(const ht_paths *folders);

void ht_trace_close(struct ht_trace *trace);

/* The hosts' folders in `path`, or `path` if it is one. The caller frees them. */
bool ht_trace_find_hosts(const char *path, ht_paths *folders);

/* Whether a file's name is a segment's, and whose. */
bool ht_segment_name_parse(const char *name, uint32_t *stream, uint64_t *segment);

/* Reads a host's metadata, with a NUL after it. Reports why not, and returns NULL. */
char *ht_trace_read_metadata(const char *folder, size_t *size);

/* Warns, and marks the trace as incomplete. Any thread may call it. */
void ht_trace_problem(struct ht_trace *trace, const char *format, ...) HT_PRINTF(2, 3);

/*
 * Call once every stream has been read. Reports the recorder's warnings and losses, and returns
 * how many events are lost. The trace is complete if `problems` is then 0.
 */
uint64_t ht_trace_conclude(struct ht_trace *trace);

/* Reports what a session's page has to say. Returns whether it lost anything. */
bool ht_session_report(const struct ht_session_page *page, const char *folder);

#define HT_SCALE_SHIFT 40

static inline uint64_t ht_host_duration(const struct ht_host *host, uint64_t ticks)
{
    unsigned __int128 ns = (unsigned __int128)ticks * host->scale >> HT_SCALE_SHIFT;

    return ns > UINT64_MAX ? UINT64_MAX : (uint64_t)ns;
}

uint64_t ht_host_align(const struct ht_host *host, uint64_t ns);

/* Nanoseconds from the epoch, corrected for the clock's calibration, and aligned with the others.
 */
static inline uint64_t ht_host_time(const struct ht_host *host, uint64_t ticks)
{
    uint64_t origin = host->preamble.origin.ticks;
    uint64_t ns =
        host->preamble.origin.realtime_ns + ht_host_duration(host, ticks - HT_MIN(ticks, origin));

    return host->shifts.count ? ht_host_align(host, ns) : ns;
}

/* The same for a time that a field holds in uncorrected nanoseconds. */
uint64_t ht_host_correct(const struct ht_host *host, uint64_t ns);

/* Sets a host's scale from its latest clock sample. */
void ht_host_calibrate(struct ht_host *host, const struct ht_stream *streams, size_t count);

#endif
