/* Opening a trace: finding its hosts, and loading their metadata. */
#include "reader/trace.h"

#include "reader/aids.h"
#include "reader/devices.h"
#include "reader/import.h"
#include "reader/scratch.h"
#include "reader/stops.h"
#include "reader/streams.h"
#include "session/liveness.h"
#include "session/text.h"
#include "util/report.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_METADATA ((size_t)256 << 20)

static bool is_host(const char *folder)
{
    char path[PATH_MAX];
    struct stat status;

    return (stat(ht_path(path, "%s/metadata", folder), &status) == 0 && S_ISREG(status.st_mode)) ||
           ht_exists(ht_path(path, "%s/" HT_SESSION_FILE, folder));
}

struct search {
    ht_paths *folders;
    struct ht_map seen; /* a link to a host is not another host */
};

static void add_if_host(const char *parent, const char *name, void *context)
{
    struct search *search = context;
    char folder[PATH_MAX];
    struct stat status;

    if (name[0] == '.' || !is_host(ht_path(folder, "%s/%s", parent, name)) ||
        stat(folder, &status) < 0)
        return;

    uint64_t identity[] = {status.st_dev, status.st_ino};
    if (ht_map_add(&search->seen, identity, sizeof identity) == search->folders->count)
        HT_PUSH(*search->folders, ht_format("%s", folder));
}

static int compare_paths(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

bool ht_trace_find_hosts(const char *path, ht_paths *folders)
{
    char folder[PATH_MAX];
    int fd = ht_open(path, O_RDONLY | O_DIRECTORY);

    if (fd < 0)
        return HT_FAIL("cannot read %s: %s", path,
                       fd == -ENOTDIR ? "a trace is a folder, and this is a file" : strerror(-fd));
    ht_close(fd);
    for (size_t end = strlen(ht_path(folder, "%s", path)); end > 1 && folder[end - 1] == '/';)
        folder[--end] = '\0';

    struct search search = {.folders = folders};
    if (is_host(folder))
        HT_PUSH(*folders, ht_format("%s", folder));
    else
        ht_list(folder, add_if_host, &search);
    ht_map_free(&search.seen);
    HT_SORT(*folders, compare_paths);
    return folders->count || HT_FAIL("%s is not a trace: it holds no metadata file", path);
}

char *ht_trace_read_metadata(const char *folder, size_t *size)
{
    char path[PATH_MAX];
    struct stat status;
    long length = stat(ht_path(path, "%s/metadata", folder), &status) < 0 ? -errno
                  : (size_t)status.st_size > MAX_METADATA                 ? -EFBIG
                                                                          : status.st_size;
    char *text = length < 0 ? NULL : ht_zalloc((size_t)length + 1);

    if (text)
        length = ht_read_file(path, text, (size_t)length + 1);
    if (length < 0) {
        ht_report("cannot read %s: %s", path,
                  length == -EFBIG ? "it is over the limit of 256 MiB" : strerror((int)-length));
        free(text);
        return NULL;
    }
    *size = (size_t)length;
    return text;
}

static bool check_preamble(const struct ht_host *host, bool parsed, const char *problem)
{
    const struct ht_preamble *preamble = &host->preamble;

    if (!preamble->is_ours)
        return HT_FAIL("%s is not a trace that hetrace wrote, or its metadata is damaged",
                       host->folder);
    if (preamble->format > HT_FORMAT_VERSION)
        return HT_FAIL("%s has trace format %" PRIu64 ", and this hetrace reads up to %d; "
                       "use a newer one",
                       host->folder, preamble->format, HT_FORMAT_VERSION);
    if (!parsed || preamble->frequency < 1000)
        return HT_FAIL("%s/metadata is damaged: %s", host->folder, parsed ? "no clock" : problem);
    return true;
}

static bool load_metadata(struct ht_trace *trace, struct ht_host *host)
{
    char problem[HT_METADATA_PROBLEM];
    size_t size;
    char *text = ht_trace_read_metadata(host->folder, &size);

    if (!text)
        return false;

    const char *end = strstr(text, "/* end */");
    size_t head = end ? (size_t)(end - text) : size;
    bool usable = check_preamble(
        host, ht_metadata_parse(text, head, NULL, &host->preamble, problem), problem);
    if (usable) {
        size_t number = ht_map_add(&trace->schema_texts, text + head, size - head);

        if (number == trace->schemas.count) {
            HT_PUSH(trace->schemas, ht_zalloc(sizeof(struct ht_schema)));
            if (!ht_metadata_parse(text, size, trace->schemas.items[number],
                                   &(struct ht_preamble){0}, problem) &&
                !ht_host_is_live(host->folder))
                ht_trace_problem(trace, "%s/metadata is cut off or damaged: %s", host->folder,
                                 problem);
            HT_EACH (class, trace->schemas.items[number]->classes)
                (*class)->serial = trace->class_count++;
        }
        host->schema = trace->schemas.items[number];
    }
    free(text);
    return usable;
}

static void free_host(struct ht_host *host)
{
    free(host->folder);
    ht_stops_free(host);
    ht_devices_free(host);
    free(host->session);
    free(host->shifts.items);
    free(host);
}

static void add_host(struct ht_trace *trace, const char *folder, uint64_t *streams_before)
{
    struct ht_host *host = ht_zalloc(sizeof *host);
    struct ht_session_page page;
    char copies[PATH_MAX];

    host->folder = ht_format("%s", folder);
    if (!load_metadata(trace, host)) {
        trace->problems++;
        free_host(host);
        return;
    }

    bool fetched =
        trace->fetched &&
        ht_session_read(ht_path(copies, "%s/%s", trace->fetched, ht_base_name(folder)), &page);
    if ((fetched || ht_session_read(folder, &page)) &&
        (host->session = aligned_alloc(64, sizeof page)))
        memcpy(host->session, &page, sizeof page);
    host->correlation_base = *streams_before << HT_CORRELATION_SHIFT;
    *streams_before += ht_streams_list(trace, host, fetched ? copies : NULL);
    ht_stops_load(host);
    ht_devices_load(host);
    HT_PUSH(trace->hosts, host);
}

HT_REGISTRY(importers);

/* The folder to read: `path`, or what it has been converted to. NULL once an error is reported. */
static const char *import(struct ht_trace *trace, const char *path)
{
    const struct ht_importer *importer;
    const char *base = getenv("TMPDIR");

    HT_EACH_REGISTERED (importer, importers) {
        if (!importer->recognises(path))
            continue;

        char *folder = ht_format("%s/hetrace-XXXXXX", base && base[0] ? base : "/tmp");
        if (!mkdtemp(folder)) {
            ht_report("cannot make %s, to convert %s in: %s", folder, path, strerror(errno));
            free(folder);
            return NULL;
        }
        ht_scratch_note(trace->converted = folder);
        return importer->convert(path, folder) ? folder : NULL;
    }
    return path;
}

HT_REGISTRY(aids);

static void find_start(struct ht_trace *trace)
{
    trace->start_ns = UINT64_MAX;
    HT_EACH (host, trace->hosts)
        trace->start_ns = HT_MIN(trace->start_ns, ht_host_time(*host, 0));
}

static struct ht_trace *add_hosts(struct ht_trace *trace, const ht_paths *folders)
{
    uint64_t streams = 0;

    HT_EACH (folder, *folders)
        add_host(trace, *folder, &streams);
    find_start(trace);
    if (trace->hosts.count)
        return trace;
    ht_trace_close(trace);
    return NULL;
}

static struct ht_trace *open_trace(const char *path, bool quiet)
{
    struct ht_trace *trace = ht_zalloc(sizeof *trace);
    const struct ht_reader_aid *aid;
    ht_paths folders = {0};

    trace->quiet = quiet;
    if ((path = import(trace, path)) && ht_trace_find_hosts(path, &folders) && !quiet) {
        HT_EACH_REGISTERED (aid, aids) {
            if (aid->fetch_rings)
                ht_scratch_note(trace->fetched = aid->fetch_rings(&folders));
        }
    }
    trace = add_hosts(trace, &folders);
    HT_EACH (folder, folders)
        free(*folder);
    free(folders.items);
    return trace;
}

struct ht_trace *ht_trace_open(const char *path)
{
    struct ht_trace *trace = open_trace(path, false);
    const struct ht_reader_aid *aid;

    if (!trace || trace->hosts.count == 1)
        return trace;
    HT_EACH_REGISTERED (aid, aids) {
        if (aid->align)
            aid->align(trace);
    }
    find_start(trace);
    return trace;
}

struct ht_trace *ht_trace_open_unaligned(const char *path)
{
    return open_trace(path, false);
}

struct ht_trace *ht_trace_open_quietly(const char *path)
{
    return open_trace(path, true);
}

struct ht_trace *ht_trace_open_hosts(const ht_paths *folders)
{
    struct ht_trace *trace = ht_zalloc(sizeof *trace);

    trace->quiet = true;
    return add_hosts(trace, folders);
}

void ht_trace_close(struct ht_trace *trace)
{
    HT_EACH (host, trace->hosts)
        free_host(*host);
    HT_EACH (stream, trace->streams) {
        free(stream->segments.items);
        free(stream->ring);
    }
    HT_EACH (schema, trace->schemas) {
        ht_schema_free(*schema);
        free(*schema);
    }
    if (trace->converted)
        ht_remove_tree(trace->converted);
    if (trace->fetched)
        ht_remove_tree(trace->fetched);
    free(trace->converted);
    free(trace->fetched);
    free(trace->hosts.items);
    free(trace->streams.items);
    free(trace->schemas.items);
    ht_map_free(&trace->schema_texts);
    free(trace);
}
