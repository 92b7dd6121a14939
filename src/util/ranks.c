/* Sorted runs of ranks. */
#include "util/ranks.h"

#include "util/table.h"

#define RUNS_NAMED 6

/* The first run that reaches `rank` or the number before it. */
static size_t first_near(const ht_ranks *set, int32_t rank)
{
    size_t low = 0;

    for (size_t high = set->count; low < high;) {
        size_t middle = (low + high) / 2;

        if (set->items[middle].last < rank - 1)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void ht_ranks_add(ht_ranks *set, int32_t rank)
{
    if (rank < 0)
        return;

    size_t at = first_near(set, rank), after = set->count - at;
    if (!after || set->items[at].first - 1 > rank) {
        HT_PUSH(*set, (struct ht_rank_run){0});
        memmove(set->items + at + 1, set->items + at, after * sizeof *set->items);
        set->items[at] = (struct ht_rank_run){rank, rank};
        return;
    }

    struct ht_rank_run *run = &set->items[at];
    *run = (struct ht_rank_run){HT_MIN(run->first, rank), HT_MAX(run->last, rank)};
    if (after > 1 && run[1].first - 1 == run->last) {
        run->last = run[1].last;
        memmove(run + 1, run + 2, (after - 2) * sizeof *run);
        set->count--;
    }
}

uint64_t ht_ranks_count(const ht_ranks *set)
{
    uint64_t count = 0;

    HT_EACH (run, *set)
        count += (uint64_t)(run->last - run->first) + 1;
    return count;
}

void ht_out_ranks(struct ht_out *out, const ht_ranks *set)
{
    HT_EACH (run, *set) {
        ht_out_repeat(out, ',', run != set->items);
        ht_out_signed(out, run->first);
        if (run->last != run->first) {
            ht_out_char(out, '-');
            ht_out_signed(out, run->last);
        }
    }
}

void ht_out_ranks_named(struct ht_out *out, const char *noun, const ht_ranks *set)
{
    ht_ranks shown = {set->items, HT_MIN(set->count, RUNS_NAMED), 0};
    uint64_t count = ht_ranks_count(set);

    ht_out_format(out, "%s%s ", noun, count == 1 ? "" : noun[strlen(noun) - 1] == 's' ? "es" : "s");
    ht_out_ranks(out, &shown);
    if (shown.count < set->count)
        ht_out_format(out, ",... (%s in all)", ht_count(count).text);
}

void ht_out_ranks_json(struct ht_out *out, const ht_ranks *set)
{
    ht_out_char(out, '[');
    HT_EACH (run, *set) {
        for (int64_t rank = run->first; rank <= run->last; rank++) {
            ht_out_repeat(out, ',', rank != set->items->first);
            ht_out_signed(out, rank);
        }
    }
    ht_out_char(out, ']');
}
