/* Sharing --max-size among threads, and cutting a stream into the segments that --ring drops. */
#include "capture/quota.h"

#include "capture/process.h"

#define SEGMENTS_A_RING 4U
#define SMALL_GRANT 1024U

/* How far a launcher may fall behind. */
#define MOST_BEHIND (UINT64_C(1) << 30)
#define MOST_SEGMENTS 16384U

static uint64_t segment_size(const struct ht_session_page *page)
{
    return page->ring_size ? HT_MIN(page->ring_size / SEGMENTS_A_RING, HT_SEGMENT_SIZE)
                           : HT_SEGMENT_SIZE;
}

size_t ht_quota_take(struct ht_writer *writer, size_t least, size_t most)
{
    struct ht_session_page *page = ht_process.session.page;

    if (page->ring_size)
        return HT_MAX(least, HT_MIN(most, segment_size(page) - writer->place.offset));
    if (!page->max_size)
        return most;

    /* A thread that falls silent or exits keeps its grant, so that follows what it has written. */
    if (!writer->place.segment)
        most = HT_MIN(most, HT_MAX(writer->place.offset / 4, SMALL_GRANT));

    /* Metadata counts too, but leaves half for events. Small grants leave some for other threads.
     */
    uint64_t limit = page->max_size - HT_MIN(page->metadata_stored, page->max_size / 2);
    uint64_t stored = page->stored, grant;
    do {
        uint64_t left = limit - HT_MIN(stored, limit);

        /* Once an event is lost no later one is stored, so that the trace is a whole beginning. */
        if (left < least || page->loss_errno == HT_REACHED_MAX_SIZE)
            return 0;
        grant = HT_MAX(least, HT_MIN(most, HT_MAX(left / 16, HT_MIN(left, SMALL_GRANT))));
    } while (!atomic_compare_exchange_weak(&page->stored, &stored, stored + grant));
    writer->granted = grant;
    return grant;
}

void ht_quota_settle(struct ht_writer *writer, size_t used)
{
    if (writer->granted)
        ht_process.session.page->stored -= writer->granted - used;
    writer->granted = 0;
}

struct ht_place ht_quota_place_after(struct ht_place place, uint32_t size)
{
    uint64_t full = segment_size(ht_process.session.page);

    if (ht_process.session.page->ring_size && place.offset + size >= full - full / 8)
        return (struct ht_place){place.segment + 1, 0};
    return ht_place_after(place, size);
}

void ht_quota_drop_oldest(uint32_t stream, uint64_t segment)
{
    struct ht_session_page *page = ht_process.session.page;
    uint64_t kept = page->ring_size / segment_size(page);
    char path[PATH_MAX];

    if (page->launchers)
        kept += HT_MIN(MOST_BEHIND / segment_size(page), MOST_SEGMENTS);
    if (!page->ring_size || segment <= kept ||
        ht_unlink(ht_segment_path(path, ht_process.session.folder, stream, segment - kept)) < 0)
        return;
    page->trimmed = 1;
    if (page->launchers)
        ht_warn("the launcher fell behind, so --ring dropped some bookkeeping and call sites too");
}
