/* Pairing two tallies' rows, judging each against the limit, and ordering them. */
#include "analysis/diff.h"

#include "session/text.h"

/* Between two runs a Python function may move in its file, and the file to another checkout. */
static struct ht_diff_row *row_for(struct ht_diff *diff, struct ht_map *keys,
                                   const struct ht_row *row)
{
    const char *file = row->file && row->file[0] ? ht_base_name(row->file) : NULL;
    char *key = ht_format("%d %s:%s/%s", row->section, row->api, file ? file : "", row->name);
    size_t number = ht_map_add(keys, key, strlen(key));

    if (number == diff->rows.count)
        HT_PUSH(diff->rows, (struct ht_diff_row){row->section, row->api, row->name, .file = file});
    free(key);
    return &diff->rows.items[number];
}

/* A memory row has the time of its host row, which is judged already. */
static bool is_over(const struct ht_diff_row *row, double limit)
{
    uint64_t growth = row->after.total - HT_MIN(row->before.total, row->after.total);

    return row->section != HT_SECTION_MEMORY && growth >= HT_DIFF_NOISE_NS &&
           100 * (double)growth > limit * (double)row->before.total;
}

static uint64_t change_of(const struct ht_diff_row *row)
{
    return ht_distance(ht_diff_measure(row->section, &row->before),
                       ht_diff_measure(row->section, &row->after));
}

static int compare_rows(const void *left, const void *right)
{
    const struct ht_diff_row *a = left, *b = right;
    int order = HT_ORDER(a->section, b->section);

    order = order ? order : HT_ORDER(change_of(b), change_of(a));
    order = order ? order
                  : HT_ORDER(ht_diff_measure(b->section, &b->after),
                             ht_diff_measure(a->section, &a->after));
    order = order ? order : strcmp(a->api, b->api);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : strcmp(a->file ? a->file : "", b->file ? b->file : "");
}

void ht_diff_compute(struct ht_diff *diff, const struct ht_tally *before,
                     const struct ht_tally *after, const struct ht_diff_options *options)
{
    struct ht_map keys = {0};

    *diff = (struct ht_diff){.options = *options, .before = before, .after = after};
    HT_EACH (row, before->rows)
        ht_totals_add(&row_for(diff, &keys, row)->before, &row->totals);
    HT_EACH (row, after->rows)
        ht_totals_add(&row_for(diff, &keys, row)->after, &row->totals);
    ht_map_free(&keys);

    HT_EACH (row, diff->rows) {
        row->over_limit = options->has_limit && is_over(row, options->limit);
        diff->over_limit += row->over_limit;
    }
    HT_SORT(diff->rows, compare_rows);
}
