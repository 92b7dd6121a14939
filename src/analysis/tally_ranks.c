/* How each row's time is spread over a job's ranks. */
#include "analysis/tally.h"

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

/* Ranks from `next` to before `place` had no such row. The first of them stands for all. */
static void count_absent(struct ht_spread *spread, const int32_t *ranks, size_t next, size_t place)
{
    if (next < place)
        count(spread, next == 0, ranks[next], 0);
}

struct folding {
    struct ht_rows rows;
    HT_VECTOR(int32_t) ranks;
    struct ht_spread *spreads; /* `mean` is the sum, until the end */
    uint32_t *next; /* of each row, the place in `ranks` of the first that is not yet counted */
};

/* `place` is that of the row's rank, or past the last if the row is of no rank. */
static void fold_row(struct folding *folding, struct ht_row row, size_t place)
{
    row.group = (struct ht_group){0};

    uint32_t number = ht_rows_add(&folding->rows, &row);
    if (!folding->spreads || place >= folding->ranks.count)
        return;

    struct ht_spread *spread = &folding->spreads[number];
    count_absent(spread, folding->ranks.items, folding->next[number], place);
    count(spread, place == 0, folding->ranks.items[place], row.totals.total);
    if (__builtin_add_overflow(spread->mean, row.totals.total, &spread->mean))
        spread->mean = UINT64_MAX;
    folding->next[number] = (uint32_t)place + 1;
}

void ht_tally_fold_ranks(struct ht_tally *tally)
{
    struct folding folding = {0};
    size_t place = 0;

    if (tally->ranks <= 1 && ht_rows_ungroup(&tally->rows))
        return;
    HT_EACH (key, tally->seen_ranks.keys)
        HT_PUSH(folding.ranks, *(const int32_t *)key->bytes);
    HT_SORT(folding.ranks, compare_ranks);

    /* These have room for the most rows that there could be; pages left untouched cost nothing. */
    const int32_t *ranks = folding.ranks.items;
    size_t rank_count = folding.ranks.count;
    if (rank_count > 1) {
        folding.spreads = ht_zalloc(ht_rows_count(&tally->rows) * sizeof *folding.spreads);
        folding.next = ht_zalloc(ht_rows_count(&tally->rows) * sizeof *folding.next);
    }
    ht_tally_make_tables(tally);
    HT_EACH (table, tally->tables) {
        while (place < rank_count && ranks[place] < table->group->value)
            place++;

        bool has_rank = place < rank_count && ranks[place] == table->group->value;
        for (uint32_t i = table->first; i < table->first + table->count; i++)
            fold_row(&folding, ht_rows_get(&tally->rows, tally->by_table[i]),
                     has_rank ? place : rank_count);
    }
    for (uint32_t i = 0; rank_count > 1 && i < ht_rows_count(&folding.rows); i++) {
        count_absent(&folding.spreads[i], ranks, folding.next[i], rank_count);
        folding.spreads[i].mean /= rank_count;
    }
    ht_rows_free(&tally->rows);
    tally->rows = folding.rows;
    tally->spreads = folding.spreads;
    free(folding.ranks.items);
    free(folding.next);
}
