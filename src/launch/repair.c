/* Finishing rings, and cutting damage out of streams and metadata. */
#include "launch/repair.h"

#include "launch/drain.h"
#include "launch/meeting.h"
#include "launch/pulse.h"
#include "reader/cursor.h"
#include "reader/version.h"
#include "schema/packed.h"
#include "session/text.h"
#include "util/escape.h"
#include "util/report.h"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

struct repair {
    struct ht_out *out;
    unsigned changes;
    bool ok, compressed;
};

static void tell(struct repair *repair, const char *path, const char *what)
{
    ht_out_visible(repair->out, path, strlen(path));
    ht_out_format(repair->out, ": %s\n", what);
    repair->changes++;
}

static bool check(struct repair *repair, const char *path, int error)
{
    if (error)
        repair->ok = HT_FAIL("cannot repair %s: %s", path, strerror(-error));
    return !error;
}

/* Hides a file from CTF readers, under a name that nothing else has. */
static int set_aside(const char *folder, const char *name)
{
    char from[PATH_MAX], to[PATH_MAX];

    for (unsigned n = 1; ht_exists(ht_path(to, "%s/.aside-%u-%s", folder, n, name));)
        n++;
    return ht_rename(ht_path(from, "%s/%s", folder, name), to);
}

/* Takes the lock, allowing a moment for a job that has just been killed. */
static bool is_in_use(int presence)
{
    for (int tries = 0; flock(presence, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK; tries++) {
        if (tries == 100)
            return true;
        ht_sleep(10 * HT_MILLISECOND);
    }
    return false;
}

/* A launcher that was killed as it closed the host has already put the spool's page in the trace.
 */
static void remove_emptied_spool(const char *folder)
{
    char path[PATH_MAX], spool[PATH_MAX] = "";
    struct ht_session_page page = {0};
    int fd = ht_open(ht_path(path, "%s/" HT_SPOOL_LINK "/" HT_SESSION_FILE, folder),
                     O_RDONLY | O_NONBLOCK);

    if (fd < 0)
        return;
    ht_read_at(fd, &page, sizeof page, 0);
    ht_close(fd);
    if (page.magic == HT_SESSION_MAGIC && page.streams & HT_SESSION_MOVED &&
        readlink(ht_path(path, "%s/" HT_SPOOL_LINK, folder), spool, PATH_MAX - 1) > 0 &&
        unlink(path) == 0 && spool[0] == '/' && ht_starts_with(ht_base_name(spool), "hetrace-"))
        ht_remove_tree(spool);
}

/* Returns false if the host is still being recorded. */
static bool finish_rings(struct repair *repair, const char *folder)
{
    struct ht_session_page stand_in = {0};
    struct ht_session session = {.page = &stand_in};
    char link[PATH_MAX];

    if (ht_session_attach(&session, folder, 0) < 0)
        ht_path(session.folder, "%s", folder);

    int presence = ht_presence_open(&session);
    bool running = (presence >= 0 && is_in_use(presence)) ||
                   (!session.spool[0] && ht_pulse_beats_elsewhere(folder));
    if (!running) {
        struct ht_sweep sweep = ht_sweep_rings(&session, false);

        if (sweep.finished || (session.spool[0] && !sweep.live))
            tell(repair, folder, "wrote out what was still in memory");
        session.page->finished = 1;
        running = !ht_drain_close(&session, false) || ht_exists(session.spool);
    }
    if (presence >= 0)
        ht_close(presence);
    if (running)
        return repair->ok = HT_FAIL("cannot repair %s: it is still being recorded, or cannot be "
                                    "written",
                                    folder);
    remove_emptied_spool(folder);
    if (!ht_exists(ht_path(link, "%s/" HT_SPOOL_LINK, folder)) && unlink(link) == 0) {
        ht_session_warn(session.page, "the run was cut off and its memory is gone, so each "
                                      "thread's last events may be missing");
        session.page->truncated = 1;
        tell(repair, link, "what it led to is gone; each thread's last events may be missing");
    }
    return true;
}

/* Heartbeats, locks, and drafts whose originals are still there. */
static void remove_control_files(const char *folder)
{
    static const char *const names[] = {".serving", ".trimmer", ".trimming", ".compressing"};
    char path[PATH_MAX];

    ht_pulse_end(folder);
    for (size_t i = 0; i < HT_COUNT(names); i++)
        ht_unlink(ht_path(path, "%s/%s", folder, names[i]));
}

static void trim_metadata(struct repair *repair, const char *folder)
{
    char path[PATH_MAX], draft[PATH_MAX];
    size_t size, whole = 0;
    char *text = ht_trace_read_metadata(folder, &size);

    for (const char *at = text; at && (at = strstr(at, HT_METADATA_BLOCK_END)); at++)
        whole = (size_t)(at - text) + strlen(HT_METADATA_BLOCK_END);
    ht_path(path, "%s/metadata", folder);
    ht_unlink(ht_path(draft, "%s/.repairing", folder));
    if (whole && whole < size && check(repair, path, ht_write_file(draft, text, whole, 0)) &&
        check(repair, path, set_aside(folder, "metadata")) &&
        check(repair, path, ht_rename(draft, path)))
        tell(repair, path, "removed an unfinished block");
    free(text);
}

static void hide_stray(const char *folder, const char *name, void *repair)
{
    char path[PATH_MAX];
    struct stat status;
    uint32_t stream;
    uint64_t segment;

    if (name[0] != '.' && strcmp(name, "metadata") != 0 &&
        !ht_segment_name_parse(name, &stream, &segment) &&
        stat(ht_path(path, "%s/%s", folder, name), &status) == 0 && S_ISREG(status.st_mode) &&
        check(repair, path, set_aside(folder, name)))
        tell(repair, path, "is no stream, so it now has a name that starts with .aside");
}

/* Copies the packets that read whole to `draft`, if that is not NULL. Returns the bytes they take.
 */
static uint64_t keep_whole(struct ht_trace *trace, const struct ht_stream *segment,
                           const char *draft, int *error)
{
    struct ht_cursor cursor;
    struct ht_record record;
    uint64_t kept = 0;

    ht_cursor_open(&cursor, trace, segment);
    cursor.place.segment = segment->segments.items[0];
    while (!*error && cursor.place.segment == segment->segments.items[0] &&
           ht_cursor_next_packet(&cursor)) {
        const struct ht_packet *packet = cursor.packet;

        while (ht_cursor_next_in_packet(&cursor, &record)) {
        }
        if (cursor.index - packet->first_event != packet->events)
            continue;
        if (draft)
            *error = ht_write_file(draft, packet, ht_packet_size(packet), kept);
        kept += draft ? ht_packet_size(packet) : cursor.stored_size;
    }
    ht_cursor_close(&cursor);
    return kept;
}

static void repair_segment(struct repair *repair, struct ht_trace *trace,
                           const struct ht_stream *stream, uint64_t number)
{
    struct ht_stream segment = {stream->host, stream->number, 0, {&number, 1, 1}, NULL};
    const char *folder = stream->host->folder;
    char path[PATH_MAX], draft[PATH_MAX], start[sizeof(uint32_t) + 1] = "";
    struct stat status;
    int error = 0;

    ht_read_file(ht_segment_path(path, folder, stream->number, number), start, sizeof start);
    repair->compressed |= memcmp(start, &(uint32_t){HT_PACKED_MAGIC}, sizeof(uint32_t)) == 0;
    if (stat(path, &status) < 0 ||
        keep_whole(trace, &segment, NULL, &error) == (uint64_t)status.st_size)
        return;
    ht_unlink(ht_path(draft, "%s/.repairing", folder));

    uint64_t kept = keep_whole(trace, &segment, draft, &error);
    if (check(repair, path, error) && check(repair, path, set_aside(folder, ht_base_name(path))) &&
        (!kept || check(repair, path, ht_rename(draft, path))))
        tell(repair, path, "kept the whole packets; the original's name now starts with .aside");
    ht_unlink(draft);
}

static void repair_host(struct repair *repair, const char *folder)
{
    struct ht_trace *trace = ht_trace_open_quietly(folder);
    char problem[HT_VERSION_PROBLEM];

    /* Nothing is touched in a folder that is not ours, or is of a later format. */
    if (trace)
        ht_trace_close(trace);
    if (trace && ht_version_find_later(folder, problem)) {
        ht_report("%s", problem);
        trace = NULL;
    } else if (trace && finish_rings(repair, folder)) {
        remove_control_files(folder);
        trim_metadata(repair, folder);
        ht_list(folder, hide_stray, repair);
        trace = ht_trace_open_quietly(folder);
    } else {
        trace = NULL;
    }
    if (!trace) {
        repair->ok = false;
        return;
    }
    HT_EACH (stream, trace->streams) {
        HT_EACH (segment, stream->segments)
            repair_segment(repair, trace, stream, *segment);
    }
    ht_trace_close(trace);
}

bool ht_repair(const char *path, struct ht_out *out)
{
    struct repair repair = {.out = out};
    ht_paths folders = {0};

    repair.ok = ht_trace_find_hosts(path, &folders);
    HT_EACH (folder, folders) {
        repair_host(&repair, *folder);
        free(*folder);
    }
    free(folders.items);
    if (repair.compressed)
        ht_report("%s is compressed, so other CTF readers need a copy: hetrace export -o plain.ctf",
                  path);
    if (repair.ok && !repair.changes)
        ht_out_text(out, "Nothing needed repair.\n");
    return repair.ok;
}
