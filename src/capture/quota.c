/* Sharing --max-size among threads, and cutting a stream into segments that can be dropped. */
#include "capture/quota.h"

#include "capture/process.h"
#include "session/clock.h"

#define SEGMENTS_A_RING 4U
#define SMALL_GRANT 1024U

/* How far a launcher may fall behind. */
#define MOST_BEHIND (UINT64_C(1) << 30)
#define MOST_SEGMENTS 16384U

#define PACE_PAUSE (20 * HT_MILLISECOND)
#define PACE_PATIENCE HT_SECOND

static uint64_t segment_size(const struct ht_session_page *page)
{
    if (page->ring_size)
        return HT_MIN(page->ring_size / SEGMENTS_A_RING, HT_SEGMENT_SIZE);
    return page->subtotals ? HT_SUBTOTAL_SEGMENT : HT_SEGMENT_SIZE;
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
    const struct ht_session_page *page = ht_process.session.page;
    uint64_t full = segment_size(page);

    if ((page->ring_size || page->subtotals) && place.offset + size >= full - full / 8)
        return (struct ht_place){place.segment + 1, 0};
    return ht_place_after(place, size);
}

void ht_quota_begin_segment(uint32_t stream, uint64_t segment)
{
    struct ht_session_page *page = ht_process.session.page;
    uint64_t kept = page->ring_size / segment_size(page);
    char path[PATH_MAX];

    if (page->subtotals && segment)
        page->backlog++;
    if (page->launchers)
        kept += HT_MIN(MOST_BEHIND / segment_size(page), MOST_SEGMENTS);
    if (!page->ring_size || segment <= kept ||
        ht_unlink(ht_segment_path(path, ht_process.session.folder, stream, segment - kept)) < 0)
        return;
    page->trimmed = 1;
    if (page->launchers)
        ht_warn("the launcher fell behind, so --ring dropped some bookkeeping and call sites too");
}

void ht_quota_keep_pace(void)
{
    static _Atomic uint64_t given_up_at = UINT64_MAX;
    struct ht_session_page *page = ht_process.session.page;
    uint64_t seen = UINT64_MAX, deadline = 0;

    while (ht_session_is_backed_up(page)) {
        uint32_t progress = page->progress;

        if (progress == given_up_at)
            return;
        if (progress != seen) {
            seen = progress;
            deadline = ht_monotonic_ns() + PACE_PATIENCE;
        } else if (ht_monotonic_ns() >= deadline) {
            given_up_at = progress;
        }
        ht_session_warn(page, "the program was held back, as it made events faster than they could "
                              "be tallied; with -o DIR it runs at full speed");
        ht_sleep(PACE_PAUSE);
    }
}
