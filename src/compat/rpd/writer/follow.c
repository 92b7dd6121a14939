/* Carrying the steps' threads and open calls over from one look at a trace to the next. */
#include "compat/rpd/writer/follow.h"

#include "reader/devices.h"

/* A cursor's state between two packets. */
struct position {
    struct ht_place place;
    uint64_t wanted, sequence, index, discarded;
};

/* The latest packet may have been open, so a pass starts before it and skips what was seen. */
struct ht_bookmark {
    struct position before, after;
    uint64_t seen;
};

static void forget_files(struct ht_stream *stream)
{
    free(stream->segments.items);
    free(stream->ring);
}

bool ht_follow_open(struct ht_follow *follow, const char *folder)
{
    struct ht_trace *trace = ht_trace_open_quietly(folder);

    *follow = (struct ht_follow){.folder = folder};
    if (!trace)
        return false;
    HT_EACH (stream, trace->streams)
        forget_files(stream);
    trace->streams.count = 0;
    ht_steps_open(&follow->steps, trace);
    return true;
}

/* Streams keep their places, since the steps know them by those. */
static void take_streams(struct ht_follow *follow, struct ht_trace *fresh)
{
    struct ht_trace *trace = follow->steps.trace;
    struct ht_host *host = trace->hosts.items[0], *latest = fresh->hosts.items[0];
    struct ht_session_page *stale = host->session;
    size_t before = trace->streams.count;

    HT_EACH (stream, fresh->streams) {
        size_t index = ht_map_add(&follow->numbers, &stream->number, sizeof stream->number);

        stream->host = host;
        if (index == trace->streams.count) {
            HT_PUSH(trace->streams, *stream);
            HT_PUSH(follow->bookmarks, (struct ht_bookmark){0});
        } else {
            forget_files(&trace->streams.items[index]);
            trace->streams.items[index] = *stream;
        }
    }
    fresh->streams.count = 0;
    ht_steps_add_streams(&follow->steps, before);
    host->scale = latest->scale;
    host->session = latest->session;
    host->events_discarded = 0;
    latest->session = stale;
    ht_devices_load(host);
}

/* Earlier schemas stay, as names point into them. */
static bool take_schema(struct ht_follow *follow)
{
    struct ht_trace *trace = follow->steps.trace;
    char problem[HT_METADATA_PROBLEM];
    size_t size;
    char *text = ht_trace_read_metadata(follow->folder, &size);

    if (!text || (follow->metadata && strcmp(text, follow->metadata) == 0)) {
        bool readable = text;

        free(text);
        return readable;
    }
    free(follow->metadata);
    follow->metadata = text;

    /* A block that is half written has no events yet, so an error in it is none. */
    struct ht_schema *schema = ht_zalloc(sizeof *schema);
    ht_metadata_parse(text, size, schema, &(struct ht_preamble){0}, problem);
    HT_PUSH(trace->schemas, schema);
    trace->hosts.items[0]->schema = schema;
    HT_EACH (class, schema->classes)
        (*class)->serial = trace->class_count++;
    HT_EACH (thread, follow->steps.threads) {
        HT_EACH (call, (*thread)->calls) {
            if (schema->by_id[call->entry.class->id])
                call->entry.class = schema->by_id[call->entry.class->id];
        }
    }
    return true;
}

static bool find_unseen(struct ht_merge_head *head, const struct ht_bookmark *bookmark)
{
    struct ht_cursor *cursor = &head->cursor;

    cursor->classes = cursor->stream->host->schema->by_id;
    cursor->place = bookmark->before.place;
    cursor->wanted = bookmark->before.wanted;
    cursor->sequence = bookmark->before.sequence;
    cursor->index = bookmark->before.index;
    cursor->discarded = bookmark->before.discarded;
    while (ht_cursor_next_packet(cursor)) {
        while (ht_cursor_next_in_packet(cursor, &head->record)) {
            if (cursor->index > bookmark->seen) {
                head->time_ns = ht_host_time(cursor->stream->host, head->record.ticks);
                return true;
            }
        }
    }
    return false;
}

static int compare_heads(const void *a, const void *b)
{
    const struct ht_merge_head *x = *(struct ht_merge_head *const *)a;
    const struct ht_merge_head *y = *(struct ht_merge_head *const *)b;

    return x->time_ns == y->time_ns ? HT_ORDER(x, y) : HT_ORDER(x->time_ns, y->time_ns);
}

bool ht_follow_resume(struct ht_follow *follow)
{
    struct ht_trace *trace = follow->steps.trace, *fresh = ht_trace_open_quietly(follow->folder);
    struct ht_merge *merge = &follow->steps.merge;

    if (!fresh)
        return false;
    ht_merge_close(merge);
    take_streams(follow, fresh);
    ht_trace_close(fresh);
    *merge = (struct ht_merge){.heads = ht_zalloc(trace->streams.count * sizeof *merge->heads)};
    for (size_t i = 0; i < trace->streams.count; i++) {
        const struct ht_stream *stream = &trace->streams.items[i];

        if (stream->ring || stream->events != follow->bookmarks.items[i].seen)
            ht_cursor_open(&merge->heads[i].cursor, trace, stream);
    }

    /* After the cursors have fixed their ends, so that it describes each whole packet in reach. */
    bool described = take_schema(follow);
    for (size_t i = 0; i < trace->streams.count; i++) {
        struct ht_merge_head *head = &merge->heads[i];

        if (head->cursor.stream && described && find_unseen(head, &follow->bookmarks.items[i]))
            HT_PUSH(merge->heap, head);
        else if (head->cursor.stream)
            ht_cursor_close(&head->cursor);
    }

    /* A sorted list is a heap. */
    HT_SORT(merge->heap, compare_heads);
    return described;
}

const struct ht_step *ht_follow_next(struct ht_follow *follow)
{
    const struct ht_step *step = ht_steps_next(&follow->steps);

    if (step) {
        const struct ht_cursor *cursor = step->cursor;
        struct ht_bookmark *bookmark =
            &follow->bookmarks.items[cursor->stream - follow->steps.trace->streams.items];

        if (cursor->sequence != bookmark->after.sequence)
            bookmark->before = bookmark->after;
        bookmark->after = (struct position){cursor->place, cursor->wanted, cursor->sequence,
                                            cursor->index, cursor->discarded};
        bookmark->seen = cursor->index;
    }
    return step;
}

void ht_follow_discard(const struct ht_follow *follow)
{
    char path[PATH_MAX];

    for (size_t i = 0; i < follow->bookmarks.count; i++) {
        const struct ht_stream *stream = &follow->steps.trace->streams.items[i];

        HT_EACH (segment, stream->segments) {
            if (*segment < follow->bookmarks.items[i].before.place.segment)
                ht_unlink(ht_segment_path(path, follow->folder, stream->number, *segment));
        }
    }
}

void ht_follow_close(struct ht_follow *follow)
{
    struct ht_trace *trace = follow->steps.trace;

    ht_steps_close(&follow->steps);
    ht_trace_close(trace);
    ht_map_free(&follow->numbers);
    free(follow->bookmarks.items);
    free(follow->metadata);
}
