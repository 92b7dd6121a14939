/* Pairing two tallies' rows, judging each against the limit, and ordering them. */
#include "analysis/diff.h"

#include <string.h>

/* How many standard deviations a count of samples must grow by. A run has hundreds of such rows. */
#define SAMPLING_DEVIATIONS 4

static bool has_grown(uint64_t before, uint64_t after, double limit)
{
    uint64_t growth = after - HT_MIN(before, after);

    return growth >= HT_DIFF_NOISE_NS && 100 * (double)growth > limit * (double)before;
}

/* Of a time that is a count of samples, each of which lands in a function by chance. */
static double variance_of(const struct ht_totals *totals)
{
    return (double)totals->total * (double)totals->total / (double)HT_MAX(totals->calls, 1U);
}

/*
 * A row of bytes has the time of its host row, which is judged already. Threads that are sampled
 * while waiting are mostly idle, and a wait that holds the program up shows in its elapsed time.
 */
static bool is_over(const struct ht_diff_row *row, double limit)
{
    double growth = (double)row->after.total - (double)row->before.total;

    if (ht_section_counts_bytes(row->section) || row->section == HT_SECTION_WAITING ||
        !has_grown(row->before.total, row->after.total, limit))
        return false;
    return row->section != HT_SECTION_RUNNING ||
           growth * growth > SAMPLING_DEVIATIONS * SAMPLING_DEVIATIONS *
                                 (variance_of(&row->before) + variance_of(&row->after));
}

struct ht_diff_row ht_diff_row(const struct ht_diff *diff, uint32_t number)
{
    uint32_t after_count = ht_rows_count(&diff->after->rows);
    bool is_gone = number >= after_count;
    uint32_t earlier = is_gone ? number - after_count : diff->earlier[number];
    struct ht_row source = is_gone ? ht_rows_get(&diff->before->rows, earlier)
                                   : ht_rows_get(&diff->after->rows, number);
    struct ht_diff_row row = {source.section, source.api, source.name,
                              .file = source.file && source.file[0] ? source.file : NULL};

    if (earlier != HT_NO_ROW)
        row.before = ht_rows_totals(&diff->before->rows, earlier);
    if (!is_gone)
        row.after = source.totals;
    row.over_limit = diff->options.has_limit && is_over(&row, diff->options.limit);
    return row;
}

static uint64_t change_of(const struct ht_diff_row *row)
{
    return ht_distance(ht_diff_measure(row->section, &row->before),
                       ht_diff_measure(row->section, &row->after));
}

static int compare_rows(const void *left, const void *right, void *diff)
{
    const struct ht_diff_row rows[] = {ht_diff_row(diff, *(const uint32_t *)left),
                                       ht_diff_row(diff, *(const uint32_t *)right)};
    const struct ht_diff_row *a = &rows[0], *b = &rows[1];
    int order = HT_ORDER(change_of(b), change_of(a));

    order = order ? order
                  : HT_ORDER(ht_diff_measure(b->section, &b->after),
                             ht_diff_measure(a->section, &a->after));
    order = order ? order : strcmp(a->api, b->api);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : strcmp(a->file ? a->file : "", b->file ? b->file : "");
}

struct candidates {
    struct ht_top largest, over_limit;
};

static void add_row(struct ht_diff *diff, struct candidates *all, uint32_t number)
{
    struct ht_diff_row row = ht_diff_row(diff, number);
    struct ht_diff_section *section = &diff->sections[row.section];

    if (diff->options.for_table && row.section == HT_SECTION_SENT && !row.before.sent &&
        !row.after.sent)
        return;
    if (!section->count++)
        section->api = row.api;
    else if (section->api && strcmp(section->api, row.api) != 0)
        section->api = NULL;
    ht_totals_add(&section->before, &row.before);
    ht_totals_add(&section->after, &row.after);
    ht_top_offer(&all[row.section].largest, number);
    if (row.over_limit)
        ht_top_offer(&all[row.section].over_limit, number);
    diff->over_limit += row.over_limit;
}

/* --top never hides the reason for a failure. */
static ht_numbers choose_shown(struct ht_diff *diff, struct candidates *candidates, size_t count)
{
    ht_top_finish(&candidates->largest);
    ht_top_finish(&candidates->over_limit);

    ht_numbers shown = candidates->largest.kept;
    if (!diff->options.top && diff->options.for_table && count > HT_LONGEST_TABLE)
        shown.count = HT_SCREENFUL;
    HT_EACH (number, candidates->over_limit.kept) {
        if (compare_rows(number, &shown.items[shown.count - 1], diff) > 0)
            HT_PUSH(shown, *number);
    }
    free(candidates->over_limit.kept.items);
    return shown;
}

void ht_diff_compute(struct ht_diff *diff, struct ht_tally *before, struct ht_tally *after,
                     const struct ht_diff_options *options)
{
    uint32_t before_count = ht_rows_count(&before->rows), after_count = ht_rows_count(&after->rows);
    bool *is_paired = ht_zalloc(before_count);
    struct candidates candidates[HT_SECTIONS];
    size_t limit = !options->top && options->for_table ? HT_LONGEST_TABLE : options->top;

    *diff = (struct ht_diff){*options, before, after,
                             .earlier = ht_zalloc(after_count * sizeof *diff->earlier)};
    for (size_t i = 0; i < HT_SECTIONS; i++)
        candidates[i] = (struct candidates){{limit, compare_rows, .context = diff},
                                            {0, compare_rows, .context = diff}};
    for (uint32_t number = 0; number < after_count; number++) {
        struct ht_row row = ht_rows_get(&after->rows, number);

        diff->earlier[number] = ht_rows_find(&before->rows, &row);
        if (diff->earlier[number] != HT_NO_ROW)
            is_paired[diff->earlier[number]] = true;
        add_row(diff, candidates, number);
    }
    for (uint32_t number = 0; number < before_count; number++) {
        if (!is_paired[number])
            add_row(diff, candidates, after_count + number);
    }
    for (size_t i = 0; i < HT_SECTIONS; i++)
        diff->sections[i].shown = choose_shown(diff, &candidates[i], diff->sections[i].count);
    free(is_paired);
    diff->ended_worse = options->has_limit && before->run.has_exit && !before->run.status &&
                        !before->run.signal && (after->run.status || after->run.signal);
    diff->elapsed_over_limit =
        options->has_limit && !options->rows_only &&
        has_grown(before->run.elapsed_ns, after->run.elapsed_ns, options->limit);
}

void ht_diff_free(struct ht_diff *diff)
{
    for (size_t i = 0; i < HT_SECTIONS; i++)
        free(diff->sections[i].shown.items);
    free(diff->earlier);
}
