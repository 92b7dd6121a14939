/* `hetrace export -o X.ctf`: a plain, whole copy of a trace, for any CTF reader. */
#include "cli/export.h"
#include "reader/cursor.h"
#include "session/device_log.h"
#include "session/process_log.h"
#include "session/switch_log.h"
#include "util/regular_file.h"
#include "util/report.h"

#include <stdio.h>

static const char *const side_files[] = {HT_PROCESS_LOG_FILE, HT_SWITCH_LOG_FILE,
                                         HT_DEVICE_LOG_FILE, HT_TIMED_OUT_FILE};

static int copy_stream(struct ht_trace *trace, const struct ht_stream *stream, const char *folder)
{
    struct ht_place place = {0};
    struct ht_cursor cursor;
    uint64_t events = 0;
    int error = 0;

    ht_cursor_open(&cursor, trace, stream);
    while (!error && ht_cursor_next_packet(&cursor)) {
        /* Under --ring, segment 0 holds only what outlived the events around it. */
        if (!place.segment && !cursor.among_survivors && stream->host->session &&
            stream->host->session->ring_size)
            place = (struct ht_place){1, 0};
        error = ht_packet_write(folder, cursor.packet, place);
        place = ht_place_after(place, ht_packet_size(cursor.packet));
        events = cursor.index += cursor.packet->events;
    }
    ht_cursor_close(&cursor);
    ht_session_end_stream(folder, stream->number, HT_MAX(events, stream->events));
    return error;
}

/* The copy's files are whole, so only its session can say that the original's were not. */
static int copy_session(const struct ht_session_page *original, const char *folder, bool cut)
{
    struct ht_session_page page = *original;
    char path[PATH_MAX];

    if (cut) {
        page.truncated = 1;
        ht_session_warn(&page, "this is a copy of a trace that was unfinished, cut off or damaged");
    }
    return ht_write_file(ht_path(path, "%s/" HT_SESSION_FILE, folder), &page, sizeof page, 0);
}

/* Copies one of the files that lie beside a host's streams, if it is there. */
static int copy_file(const char *name, const char *from, const char *to)
{
    char path[PATH_MAX], bytes[BUFSIZ];
    int fd = ht_open_regular(ht_path(path, "%s/%s", from, name)), error = 0;
    long size = 0;

    if (fd < 0)
        return fd == -ENOENT ? 0 : fd;
    for (uint64_t at = 0; !error && (size = ht_read_at(fd, bytes, sizeof bytes, at)) > 0;
         at += (uint64_t)size)
        error = ht_write_file(ht_path(path, "%s/%s", to, name), bytes, (size_t)size, at);
    ht_close(fd);
    return error ? error : (int)size;
}

/* Streams lie in the order of their hosts. `next` is moved past those of this one. */
static int copy_host(struct ht_trace *trace, const struct ht_host *host, size_t *next,
                     const char *output)
{
    char folder[PATH_MAX], path[PATH_MAX];
    size_t size;
    char *metadata = ht_trace_read_metadata(host->folder, &size);
    int error =
        metadata ? ht_mkdir(ht_path(folder, "%s/%s", output, host->preamble.hostname)) : -EIO;

    for (unsigned n = 2; error == -EEXIST; n++)
        error = ht_mkdir(ht_path(folder, "%s/%s.%u", output, host->preamble.hostname, n));
    if (!error)
        error = ht_write_file(ht_path(path, "%s/metadata", folder), metadata, size, 0);
    while (!error && *next < trace->streams.count && trace->streams.items[*next].host == host)
        error = copy_stream(trace, &trace->streams.items[(*next)++], folder);
    if (!error && host->session)
        error = copy_session(host->session, folder, trace->problems);
    for (size_t i = 0; !error && i < HT_COUNT(side_files); i++)
        error = copy_file(side_files[i], host->folder, folder);
    free(metadata);
    return error;
}

static bool write_ctf(struct ht_trace *trace, const char *path)
{
    int error = ht_mkdir(path);
    size_t next = 0;

    if (error)
        return HT_FAIL("cannot make %s: %s", path, strerror(-error));
    HT_EACH (host, trace->hosts) {
        const char *name = (*host)->preamble.hostname;

        if (!error)
            error = name[0] == '.' || strchr(name, '/') ? -EINVAL
                                                        : copy_host(trace, *host, &next, path);
    }
    ht_trace_conclude(trace);
    if (error)
        ht_remove_tree(path);
    return !error || HT_FAIL("cannot write %s: %s", path, strerror(-error));
}

static const struct ht_exporter exporter = {".ctf", write_ctf};
HT_REGISTER(exporters, exporter);
