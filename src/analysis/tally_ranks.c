/* How each row's time is spread over a job's ranks. */
#include "analysis/tally.h"

#include <string.h>

struct progress {
    size_t next; /* the place, among the ranks, of the first that is not yet counted */
    unsigned __int128 sum;
};

static int compare_ranks(const void *left, const void *right)
{
    return HT_ORDER(*(const int32_t *)left, *(const int32_t *)right);
}

static void count(struct ht_spread *spread, bool is_first, int32_t rank, uint64_t ns)
{
    if (is_first || ns < spread->min) {
        spread->min = ns;
        spread->min_rank = rank;
    }
    if (is_first || ns > spread->max) {
        spread->max = ns;
        spread->max_rank = rank;
    }
}

/* Ranks before `place` that had no such row. The first of them stands for all. */
static void count_absent(struct ht_spread *spread, const struct progress *progress,
                         const int32_t *ranks, size_t place)
{
    if (progress->next < place)
        count(spread, progress->next == 0, ranks[progress->next], 0);
}

void ht_tally_fold_ranks(struct ht_tally *tally)
{
    __auto_type by_rank = tally->rows;
    struct progress *progress = ht_zalloc((by_rank.count + 1) * sizeof *progress);
    HT_VECTOR(int32_t) ranks = {0};
    size_t place = 0;

    HT_EACH (key, tally->seen_ranks.keys)
        HT_PUSH(ranks, *(const int32_t *)key->bytes);
    HT_SORT(ranks, compare_ranks);
    tally->rows.items = NULL;
    ht_tally_drop_rows(tally);

    HT_EACH (row, by_rank) {
        int64_t rank = row->group.value;

        memset(&row->group, 0, sizeof row->group);

        size_t index = ht_tally_add_row(tally, row);
        while (place < ranks.count && ranks.items[place] < rank)
            place++;
        if (place == ranks.count || ranks.items[place] != rank)
            continue;

        struct ht_spread *spread = &tally->rows.items[index].spread;
        count_absent(spread, &progress[index], ranks.items, place);
        count(spread, place == 0, (int32_t)rank, row->totals.total);
        progress[index].sum += row->totals.total;
        progress[index].next = place + 1;
    }
    for (size_t i = 0; ranks.count && i < tally->rows.count; i++) {
        count_absent(&tally->rows.items[i].spread, &progress[i], ranks.items, ranks.count);
        tally->rows.items[i].spread.mean = (uint64_t)(progress[i].sum / ranks.count);
    }
    tally->has_spread = ranks.count > 1;
    free(ranks.items);
    free(progress);
    free(by_rank.items);
}
