/* Reading and writing a stream's subtotal. */
#include "analysis/tally_subtotal.h"

#include "analysis/tally_bytes.h"
#include "reader/samples.h"

#include <inttypes.h>
#include <sys/stat.h>

static char *subtotal_path(char path[PATH_MAX], const struct ht_stream *stream, const char *ending)
{
    return ht_path(path, "%s/.subtotal-%" PRIu32 "%s", stream->host->folder, stream->number,
                   ending);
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
    uint64_t size = 0;
    int fd = ht_open(subtotal_path(path, stream, ""), O_RDONLY);

    if (fd < 0)
        return;
    ht_read_at(fd, &size, sizeof size, 0);
    if (fstat(fd, &status) == 0 && size && (uint64_t)status.st_size == sizeof size + size) {
        char *bytes = ht_resize(NULL, size);

        if (ht_read_at(fd, bytes, size, sizeof size) == (long)size)
            unpack(bytes, tally, stream, bookmark);
        free(bytes);
    }
    ht_close(fd);
}

/* The file is its size, and then that many bytes. */
static bool save(const struct ht_tally *tally, const struct ht_stream *stream,
                 const struct ht_bookmark *bookmark)
{
    char path[PATH_MAX], draft[PATH_MAX];
    struct ht_out out;

    ht_out_open(&out, HT_OUT_MEMORY);
    ht_pack_number(&out, 0);
    ht_out_bytes(&out, &bookmark->at, sizeof bookmark->at);
    ht_pack_number(&out, bookmark->calls.count);
    HT_EACH (call, bookmark->calls) {
        pack_class(&out, call->entry);
        pack_class(&out, call->exit);
        ht_pack_text(&out, call->name);
        ht_pack_number(&out, call->start);
        ht_pack_number(&out, call->inner);
    }
    ht_tally_pack(&out, tally, &stream->host, 1);
    ht_out_flush(&out);

    uint64_t size = out.text_size - sizeof size;
    memcpy(out.text, &size, sizeof size);
    ht_unlink(subtotal_path(draft, stream, ".draft"));

    bool saved = ht_write_file(draft, out.text, out.text_size, 0) == 0 &&
                 ht_rename(draft, subtotal_path(path, stream, "")) == 0;
    free(out.text);
    return saved;
}

bool ht_subtotal_extend(const struct ht_trace *trace, const struct ht_stream *stream)
{
    struct ht_trace own = {.hosts = trace->hosts, .schemas = trace->schemas, .quiet = true};
    struct ht_bookmark bookmark = {0};
    struct ht_tally tally = {0};

    ht_subtotal_load(&tally, stream, &bookmark);
    ht_tally_add_stream(&tally, &own, stream, &bookmark);

    bool saved = !own.problems && !tally.has_python && !tally.has_python_lines &&
                 !ht_trace_has_samples(&own) && save(&tally, stream, &bookmark);
    free(bookmark.calls.items);
    ht_tally_free(&tally);
    return saved;
}
