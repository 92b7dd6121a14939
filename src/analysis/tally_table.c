/* A tally for people. */
#include "analysis/tally.h"
#include "util/escape.h"
#include "util/table.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const titles[] = {"Host calls", "Device work", "Memory traffic"};

static void add_if(struct ht_text_table *table, bool shown, struct ht_amount amount)
{
    ht_table_add(table, shown ? amount.text : "");
}

static struct ht_amount share(uint64_t part, uint64_t whole)
{
    struct ht_amount amount;

    sprintf(amount.text, "%.1f%%", whole ? 100.0 * (double)part / (double)whole : 0.0);
    return amount;
}

struct run {
    const struct ht_row *rows;
    struct ht_totals sum;
    bool several_apis;
};

static void add_cells(struct ht_text_table *table, const struct run *run, const struct ht_row *row,
                      bool is_sum)
{
    const struct ht_totals *t = &row->totals;
    bool memory = row->section == HT_SECTION_MEMORY;
    bool timed = !memory && t->returned;
    uint64_t returned = HT_MAX(t->returned, 1U);

    ht_table_add(table, row->name);
    ht_table_add(table, run->several_apis ? row->api : "");
    add_if(table, timed, ht_duration(is_sum ? t->self : t->total));
    add_if(table, timed && run->sum.self != run->sum.total, ht_duration(t->self));
    add_if(table, memory, ht_size(t->bytes));
    add_if(table, timed || memory,
           memory ? share(t->bytes, run->sum.bytes) : share(t->self, run->sum.self));
    add_if(table, true, ht_count(t->calls));
    add_if(table, t->returned && !is_sum,
           memory ? ht_size(t->bytes / returned) : ht_duration(t->total / returned));
    add_if(table, timed && !is_sum, ht_duration(t->min));
    add_if(table, timed && !is_sum, ht_duration(t->max));
    add_if(table, row->section == HT_SECTION_DEVICE && t->bytes, ht_size(t->bytes));
    add_if(table, !memory && t->failed, ht_count(t->failed));
    add_if(table, !memory && t->calls > t->returned, ht_count(t->calls - t->returned));
}

/* Nested calls overlap, so a sum of rows shows their self time. */
static void add_sum(struct ht_text_table *table, const struct run *run, const char *name,
                    size_t from, size_t to)
{
    struct ht_row sum = {.section = run->rows->section, .api = "", .name = name};

    for (size_t i = from; i < to; i++)
        ht_totals_add(&sum.totals, &run->rows[i].totals);
    add_cells(table, run, &sum, true);
}

static void write_run(const struct ht_row *rows, size_t count, size_t shown, struct ht_out *out)
{
    struct run run = {.rows = rows};
    char title[96], rest[48];

    for (size_t i = 0; i < count; i++) {
        ht_totals_add(&run.sum, &rows[i].totals);
        run.several_apis |= rows[i].api != rows->api;
    }
    snprintf(title, sizeof title, run.several_apis ? "%s" : "%s (%.16s)", titles[rows->section],
             rows->api);

    const struct ht_column columns[] = {
        {title, true, 0},    {"API", true, 4},    {"Time", false, 0},  {"Self", false, 3},
        {"Bytes", false, 0}, {"Share", false, 2}, {"Calls", false, 0}, {"Average", false, 5},
        {"Min", false, 7},   {"Max", false, 6},   {"Bytes", false, 4}, {"Failed", false, 1},
        {"Open", false, 1},
    };
    struct ht_text_table table = {.columns = columns, .column_count = HT_COUNT(columns)};
    for (size_t i = 0; i < shown; i++)
        add_cells(&table, &run, &rows[i], false);
    sprintf(rest, "(%s more)", ht_count(count - shown).text);
    if (shown < count)
        add_sum(&table, &run, rest, shown, count);
    if (count > 1)
        add_sum(&table, &run, "Total", 0, count);
    ht_out_char(out, '\n');
    ht_table_print(&table, out);
}

static void write_group(enum ht_by by, const struct ht_group *group, struct ht_out *out)
{
    ht_out_text(out, "\n== ");
    if (group->value < 0)
        ht_out_format(out, "no %s", ht_by_names[by]);
    else if (group->range)
        ht_out_quoted(out, group->range, strlen(group->range));
    else
        ht_out_format(out, "%s %" PRId64, ht_by_names[by], group->value);
    if (by == HT_BY_THREAD)
        ht_out_format(out, " of process %" PRId32, group->pid);
    if (group->host) {
        ht_out_text(out, " on ");
        ht_out_visible(out, group->host->preamble.hostname, strlen(group->host->preamble.hostname));
    }
    ht_out_text(out, " ==\n");
}

static void write_count(struct ht_out *out, uint64_t count, const char *one, const char *many)
{
    ht_out_format(out, "%s %s", ht_count(count).text, count == 1 ? one : many);
}

void ht_tally_write_table(const struct ht_tally *tally, struct ht_out *out)
{
    write_count(out, tally->hosts, "host, ", "hosts, ");
    write_count(out, tally->processes, "process, ", "processes, ");
    write_count(out, tally->threads, "thread, ", "threads, ");
    write_count(out, tally->events, "event", "events");
    if (tally->lost_events)
        ht_out_format(out, ", %s lost", ht_count(tally->lost_events).text);
    ht_out_text(out, tally->complete ? "\n" : " (incomplete)\n");
    if (!tally->rows.count)
        ht_out_text(out, "No calls to show.\n");

    for (size_t i = 0, run; i < tally->rows.count; i += run) {
        const struct ht_row *row = &tally->rows.items[i];

        run = ht_tally_run_length(tally, i);
        if (tally->options.by != HT_BY_NOTHING &&
            (i == 0 || memcmp(&row->group, &row[-1].group, sizeof row->group) != 0))
            write_group(tally->options.by, &row->group, out);
        write_run(row, run, ht_tally_shown(tally, run), out);
    }
}
