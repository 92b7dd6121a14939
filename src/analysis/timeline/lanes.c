/* First fit, with a bound on both the memory and the search. */
#include "analysis/timeline/lanes.h"

#include <string.h>

#define REMEMBERED 8192
#define TRIED 32U

/*
 * A stretch may start where one ends, but not end where one starts: its end would follow that start
 * in the file, and a viewer would take it for the other's.
 */
static bool take(struct ht_lane *lane, struct ht_stretch stretch)
{
    size_t low = 0, high = lane->busy.count;

    if (high && lane->busy.items[high - 1].end <= stretch.begin)
        low = high;
    while (low < high) {
        size_t middle = (low + high) / 2;

        if (lane->busy.items[middle].end <= stretch.begin)
            low = middle + 1;
        else
            high = middle;
    }
    if (stretch.begin < lane->horizon ||
        (low < lane->busy.count && lane->busy.items[low].begin <= stretch.end))
        return false;

    HT_PUSH(lane->busy, stretch);

    struct ht_stretch *busy = lane->busy.items;
    memmove(busy + low + 1, busy + low, (lane->busy.count - 1 - low) * sizeof *busy);
    busy[low] = stretch;
    if (lane->busy.count == REMEMBERED) {
        lane->busy.count /= 2;
        lane->horizon = busy[lane->busy.count - 1].end;
        memcpy(busy, busy + lane->busy.count, lane->busy.count * sizeof *busy);
    }
    return true;
}

size_t ht_lanes_place(struct ht_lanes *lanes, struct ht_stretch stretch)
{
    size_t count = lanes->lanes.count;

    for (size_t i = 0; i < HT_MIN(count, TRIED); i++) {
        if (take(&lanes->lanes.items[i], stretch))
            return i;
    }
    /* The rest take turns, so that a million ranges open at once do not cost a million squared. */
    for (size_t i = TRIED; i < HT_MIN(count, 2 * (size_t)TRIED); i++) {
        size_t number = TRIED + lanes->turn++ % (count - TRIED);

        if (take(&lanes->lanes.items[number], stretch))
            return number;
    }
    HT_PUSH(lanes->lanes, (struct ht_lane){0});
    take(&lanes->lanes.items[count], stretch);
    return count;
}

void ht_lanes_free(struct ht_lanes *lanes)
{
    HT_EACH (lane, lanes->lanes)
        free(lane->busy.items);
    free(lanes->lanes.items);
}
