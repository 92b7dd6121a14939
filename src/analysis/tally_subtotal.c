/* Reading and writing a stream's subtotal. */
#include "analysis/tally_subtotal.h"

#include "analysis/tally_bytes.h"
#include "reader/samples.h"
#include "util/draft.h"

#include <inttypes.h>
#include <sys/stat.h>

/* A subtotal is written whole each time. With more rows, it would outgrow what it replaces. */
#define MOST_ROWS 65536U

static char *subtotal_path(char path[PATH_MAX], const struct ht_stream *stream)
{
    return ht_path(path, "%s/.subtotal-%" PRIu32, stream->host->folder, stream->number);
}

static void pack_class(struct ht_out *out, const struct ht_event_class *class)
{
    ht_pack_number(out, class ? class->id : HT_EVENT_IDS);
}

static const struct ht_event_class *unpack_class(const char **at, const struct ht_host *host)
{
    uint64_t id = ht_unpack_number(at);

    return id < HT_EVENT_IDS ? host->schema->by_id[id] : NULL;
}

static void unpack(const char *at, struct ht_tally *tally, const struct ht_stream *stream,
                   struct ht_bookmark *bookmark)
{
    ht_unpack_bytes(&at, &bookmark->at, sizeof bookmark->at);
    for (uint64_t count = ht_unpack_number(&at); count > 0; count--) {
        struct ht_open_call call;

        call.entry = unpack_class(&at, stream->host);
        call.exit = unpack_class(&at, stream->host);
        call.name = ht_tally_keep(tally, ht_unpack_text(&at));
        call.start = ht_unpack_number(&at);
        call.inner = ht_unpack_number(&at);
        HT_PUSH(bookmark->calls, call);
    }
    ht_tally_unpack(&at, tally, &stream->host, 1);
}

/* If it cannot be read, the cursor finds its events missing, and says so. */
void ht_subtotal_load(struct ht_tally *tally, const struct ht_stream *stream,
                      struct ht_bookmark *bookmark)
{
    char path[PATH_MAX];
    struct stat status;
    int fd = ht_open(subtotal_path(path, stream), O_RDONLY);

    if (fd < 0)
        return;
    if (fstat(fd, &status) == 0 && status.st_size > 0) {
        char *bytes = ht_resize(NULL, (size_t)status.st_size);

        if (ht_read_at(fd, bytes, (size_t)status.st_size, 0) == status.st_size)
            unpack(bytes, tally, stream, bookmark);
        free(bytes);
    }
    ht_close(fd);
}

static bool save(const struct ht_tally *tally, const struct ht_stream *stream,
                 const struct ht_bookmark *bookmark)
{
    char path[PATH_MAX];
    struct ht_draft draft;
    struct ht_out *out = &draft.out;

    ht_draft_open(&draft, stream->host->folder, ht_path(path, "draft-%" PRIu32, stream->number));
    ht_out_bytes(out, &bookmark->at, sizeof bookmark->at);
    ht_pack_number(out, bookmark->calls.count);
    HT_EACH (call, bookmark->calls) {
        pack_class(out, call->entry);
        pack_class(out, call->exit);
        ht_pack_text(out, call->name);
        ht_pack_number(out, call->start);
        ht_pack_number(out, call->inner);
    }
    ht_tally_pack(out, tally, &stream->host, 1);
    return ht_draft_publish(&draft, subtotal_path(path, stream)) == 0;
}

bool ht_subtotal_extend(const struct ht_trace *trace, const struct ht_stream *stream)
{
    struct ht_trace own = {.hosts = trace->hosts, .schemas = trace->schemas, .quiet = true};
    struct ht_bookmark bookmark = {0};
    struct ht_tally tally = {0};

    ht_subtotal_load(&tally, stream, &bookmark);
    ht_tally_add_stream(&tally, &own, stream, &bookmark);

    bool saved = !own.problems && ht_rows_count(&tally.rows) <= MOST_ROWS && !tally.has_python &&
                 !tally.has_python_lines && !ht_trace_has_samples(&own) &&
                 save(&tally, stream, &bookmark);
    free(bookmark.calls.items);
    ht_tally_free(&tally);
    return saved;
}
