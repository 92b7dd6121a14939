/* A heap of cursors. */
#include "reader/merge.h"

/* Up to this many, whole packets take 32 MiB at most. */
#define FEW_STREAMS 512

static bool advance(struct ht_merge_head *head)
{
    while (!ht_cursor_next_in_packet(&head->cursor, &head->record)) {
        if (ht_window_slide(&head->window, &head->cursor))
            continue;
        if (!ht_cursor_next_packet(&head->cursor)) {
            ht_cursor_close(&head->cursor);
            return false;
        }
        if (head->cursor.trace->streams.count > FEW_STREAMS)
            ht_window_open(&head->window, &head->cursor);
    }
    head->time_ns = ht_host_time(head->cursor.stream->host, head->record.ticks);
    return true;
}

static bool is_earlier(const struct ht_merge *merge, size_t a, size_t b)
{
    return merge->times[a] < merge->times[b] ||
           (merge->times[a] == merge->times[b] && merge->heap.items[a] < merge->heap.items[b]);
}

static void sift_down(struct ht_merge *merge, size_t at)
{
    struct ht_merge_head **heap = merge->heap.items, *sinking = heap[at];

    merge->times[at] = sinking->time_ns;
    for (size_t child; (child = 2 * at + 1) < merge->heap.count; at = child) {
        child += child + 1 < merge->heap.count && is_earlier(merge, child + 1, child);
        if (!is_earlier(merge, child, at))
            return;
        heap[at] = heap[child];
        merge->times[at] = merge->times[child];
        heap[child] = sinking;
        merge->times[child] = sinking->time_ns;
    }
}

void ht_merge_open(struct ht_merge *merge, struct ht_trace *trace)
{
    *merge = (struct ht_merge){.heads = ht_zalloc(trace->streams.count * sizeof *merge->heads)};
    for (size_t i = 0; i < trace->streams.count; i++) {
        ht_cursor_open(&merge->heads[i].cursor, trace, &trace->streams.items[i]);
        if (advance(&merge->heads[i]))
            HT_PUSH(merge->heap, &merge->heads[i]);
    }
}

const struct ht_merge_head *ht_merge_next(struct ht_merge *merge)
{
    if (!merge->times) {
        merge->times = ht_zalloc((merge->heap.count + 1) * sizeof *merge->times);
        for (size_t i = merge->heap.count; i-- > 0;)
            sift_down(merge, i);
    } else if (merge->heap.count) {
        if (!advance(merge->heap.items[0]))
            merge->heap.items[0] = merge->heap.items[--merge->heap.count];
        sift_down(merge, 0);
    }
    return merge->heap.count ? merge->heap.items[0] : NULL;
}

void ht_merge_close(struct ht_merge *merge)
{
    HT_EACH (head, merge->heap)
        ht_cursor_close(&(*head)->cursor);
    free(merge->heap.items);
    free(merge->heads);
    free(merge->times);
}
