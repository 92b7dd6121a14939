/* Putting a compressed segment in the place of a plain one. */
#include "launch/compress.h"

#include "launch/companion.h"
#include "reader/packing.h"
#include "util/draft.h"

#include <sys/stat.h>

static bool is_plain(const char *path, uint64_t *size)
{
    struct stat status;
    uint32_t magic = 0;
    int fd = ht_open(path, O_RDONLY);

    if (fd < 0)
        return false;
    ht_read_at(fd, &magic, sizeof magic, 0);
    *size = fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
    ht_close(fd);
    return magic == HT_PACKET_MAGIC;
}

/* One with any damage stays as it is, for `repair`. */
static void compress_segment(struct ht_trace *trace, uint32_t stream, uint64_t number,
                             uint64_t left)
{
    struct ht_host *host = trace->hosts.items[0];
    struct ht_stream segment = {host, stream, 0, {&number, 1, 1}, NULL};
    char path[PATH_MAX];
    struct ht_cursor cursor;
    struct ht_draft draft;

    ht_draft_open(&draft, host->folder, "compressing");
    ht_cursor_open(&cursor, trace, &segment);
    cursor.place.segment = number;
    while (left && !draft.out.error && cursor.place.segment == number &&
           ht_cursor_next_packet(&cursor)) {
        struct ht_packet *packed = ht_pack(&cursor);
        const struct ht_packet *kept = packed ? packed : cursor.packet;

        ht_out_bytes(&draft.out, kept, ht_packet_size(kept));
        left -= cursor.stored_size;
        free(packed);
    }
    ht_cursor_close(&cursor);
    if (left)
        draft.out.error = EBADMSG;
    ht_draft_publish(&draft, ht_segment_path(path, host->folder, stream, number));
}

/* A process that the program left behind may have begun a stream since the last was finished. */
static bool has_ended(const char *folder, uint32_t stream)
{
    char path[PATH_MAX];

    return !ht_exists(ht_session_ring_path(path, folder, false, stream));
}

struct pass {
    bool ended;
    struct ht_trace *trace; /* opened when first needed */
};

/* A thread that is held up may still write to the segment before the last. */
static void consider(const char *folder, const char *name, void *context)
{
    struct pass *pass = context;
    char path[PATH_MAX];
    uint32_t stream;
    uint64_t segment, size;

    if (!ht_segment_name_parse(name, &stream, &segment) ||
        !(pass->ended ? has_ended(folder, stream)
                      : ht_exists(ht_segment_path(path, folder, stream, segment + 2))) ||
        !is_plain(ht_segment_path(path, folder, stream, segment), &size))
        return;
    if (pass->trace || (pass->trace = ht_trace_open_quietly(folder)))
        compress_segment(pass->trace, stream, segment, size);
}

static bool wanted;

void ht_compress_segments(const struct ht_session *session, bool ended)
{
    struct pass pass = {.ended = ended};

    if (wanted)
        ht_list(session->folder, consider, &pass);
    if (pass.trace)
        ht_trace_close(pass.trace);
}

static bool prepare(const struct ht_config *config, struct ht_meeting *meeting)
{
    (void)meeting;
    wanted = config->compress;
    return !wanted || ht_packing_available();
}

static const struct ht_companion companion = {.before = prepare};
HT_REGISTER(companions, companion);
