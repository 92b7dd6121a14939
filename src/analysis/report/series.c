/* Bins of time, and the union of stretches. */
#include "analysis/report/series.h"

#include <string.h>

static void widen(struct ht_series *series)
{
    for (size_t i = 0; i < HT_SERIES_BINS; i++)
        series->bins[i] =
            2 * i < HT_SERIES_BINS ? series->bins[2 * i] + series->bins[2 * i + 1] : 0;
    series->shift++;
}

void ht_series_reach(struct ht_series *series, uint64_t end)
{
    if (HT_UNLIKELY(!series->bins))
        series->bins = ht_zalloc(HT_SERIES_BINS * sizeof *series->bins);
    while (HT_UNLIKELY(end && (end - 1) >> series->shift >= HT_SERIES_BINS))
        widen(series);
}

void ht_series_add(struct ht_series *series, struct ht_stretch stretch)
{
    if (stretch.end <= stretch.begin)
        return;
    ht_series_reach(series, stretch.end);
    series->total += stretch.end - stretch.begin;

    uint64_t width = UINT64_C(1) << series->shift;
    for (uint64_t at = stretch.begin, part; at < stretch.end; at += part) {
        part = HT_MIN(stretch.end - at, width - (at & (width - 1)));
        series->bins[at >> series->shift] += part;
    }
}

void ht_series_take(struct ht_series *sum, struct ht_series *more)
{
    ht_series_reach(sum, 0);
    while (sum->shift < more->shift)
        widen(sum);
    for (size_t i = 0; more->bins && i < HT_SERIES_BINS; i++)
        sum->bins[i >> (sum->shift - more->shift)] += more->bins[i];
    sum->total += more->total;
    free(more->bins);
    *more = (struct ht_series){0};
}

static int compare_beginnings(const void *left, const void *right)
{
    const struct ht_stretch *a = left, *b = right;

    return HT_ORDER(a->begin, b->begin);
}

/* Joins those that touch, and moves all but the latest `kept` into the series. */
static void merge(struct ht_cover *cover, size_t kept)
{
    struct ht_stretch *items = cover->recent.items;
    size_t count = 0;

    if (!items)
        return;
    HT_SORT(cover->recent, compare_beginnings);
    HT_EACH (stretch, cover->recent) {
        if (count && stretch->begin <= items[count - 1].end)
            items[count - 1].end = HT_MAX(items[count - 1].end, stretch->end);
        else
            items[count++] = *stretch;
    }

    size_t old = count - HT_MIN(kept, count);
    for (size_t i = 0; i < old; i++) {
        ht_series_add(&cover->series, items[i]);
        cover->horizon = items[i].end;
    }
    cover->merged = cover->recent.count = count - old;
    memmove(items, items + old, cover->merged * sizeof *items);
}

void ht_cover_add(struct ht_cover *cover, struct ht_stretch stretch, size_t window)
{
    cover->late += stretch.begin < HT_MIN(stretch.end, cover->horizon);
    stretch.begin = HT_MAX(stretch.begin, cover->horizon);
    if (stretch.end <= stretch.begin)
        return;
    HT_PUSH(cover->recent, stretch);
    if (cover->recent.count >= 2 * HT_MAX(cover->merged, 32U))
        merge(cover, window);
}

void ht_cover_finish(struct ht_cover *cover)
{
    merge(cover, 0);
    free(cover->recent.items);
    memset(&cover->recent, 0, sizeof cover->recent);
}
