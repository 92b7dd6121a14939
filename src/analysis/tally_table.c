/* A tally for people. */
#include "analysis/tally.h"
#include "analysis/tally_samples.h"
#include "reader/origins.h"
#include "session/text.h"
#include "util/escape.h"
#include "util/table.h"

#include <inttypes.h>
#include <stdio.h>

/* Of Python's functions and lines, which run to thousands, unless --top says otherwise. */
#define PYTHON_ROWS 20U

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
    bool several_apis, has_spread;
};

/* The last parts of a path, enough to tell one package's __init__.py from another's. */
static const char *short_path(const char *path)
{
    const char *name = ht_base_name(path);

    if (ht_starts_with(name, "__") && name > path)
        for (name--; name > path && name[-1] != '/';)
            name--;
    return name;
}

static void add_place(struct ht_text_table *table, const char *name, const char *file, int64_t line)
{
    char *text =
        file && file[0] ? ht_format("%s (%s:%" PRId64 ")", name, short_path(file), line) : NULL;

    ht_table_add(table, text ? text : name);
    free(text);
}

static void add_extreme(struct ht_text_table *table, bool shown, uint64_t ns, int32_t rank)
{
    char text[64];

    sprintf(text, "%s @%" PRId32, ht_duration(ns).text, rank);
    ht_table_add(table, shown ? text : "");
}

static void add_cells(struct ht_text_table *table, const struct run *run, const struct ht_row *row,
                      bool is_sum)
{
    const struct ht_totals *t = &row->totals;
    bool memory = row->section == HT_SECTION_MEMORY;
    bool timed = !memory && t->returned;
    uint64_t returned = HT_MAX(t->returned, 1U);

    add_place(table, row->name, row->file, row->line);
    ht_table_add(table, run->several_apis ? row->api : "");
    add_if(table, timed, ht_duration(is_sum ? t->self : t->total));
    add_if(table, timed && run->sum.self != run->sum.total, ht_duration(t->self));
    add_if(table, memory, ht_size(t->bytes));
    add_if(table, timed || memory,
           memory ? share(t->bytes, run->sum.bytes) : share(t->self, run->sum.self));
    add_if(table, true, ht_count(t->calls));
    /* Recursion can bring the mean of a time that is counted once below the least. */
    add_if(table, t->returned && !is_sum && (!row->file || t->total / returned >= t->min),
           memory ? ht_size(t->bytes / returned) : ht_duration(t->total / returned));
    add_if(table, timed && !is_sum, ht_duration(t->min));
    add_if(table, timed && !is_sum, ht_duration(t->max));

    bool spread = run->has_spread && timed && !is_sum && row->spread.max;
    add_extreme(table, spread, row->spread.min, row->spread.min_rank);
    add_if(table, spread, ht_duration(row->spread.mean));
    add_extreme(table, spread, row->spread.max, row->spread.max_rank);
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

static void write_rows(const struct ht_tally *tally, const struct ht_row *rows, size_t count,
                       size_t shown, struct ht_out *out)
{
    struct run run = {.rows = rows, .has_spread = tally->has_spread};
    char title[96], rest[48];

    for (size_t i = 0; i < count; i++) {
        ht_totals_add(&run.sum, &rows[i].totals);
        run.several_apis |= rows[i].api != rows->api;
    }
    snprintf(title, sizeof title, run.several_apis ? "%s" : "%s (%.16s)", titles[rows->section],
             rows->api);

    const struct ht_column columns[] = {
        {rows->file ? "Python functions" : title, true, 0},
        {"API", true, 6},
        {"Time", false, 0},
        {"Self", false, 5},
        {"Bytes", false, 0},
        {"Share", false, 2},
        {"Calls", false, 0},
        {"Average", false, 8},
        {"Min", false, 10},
        {"Max", false, 9},
        {"Rank min", false, 4},
        {"Rank mean", false, 7},
        {"Rank max", false, 3},
        {"Bytes", false, 6},
        {"Failed", false, 1},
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

static size_t python_shown(const struct ht_tally *tally, size_t count)
{
    return tally->options.top ? ht_tally_shown(tally, count) : HT_MIN(count, PYTHON_ROWS);
}

static int compare_self_times(const void *left, const void *right)
{
    const struct ht_row *a = left, *b = right;
    int order = HT_ORDER(b->totals.self, a->totals.self);

    return order ? order : strcmp(a->name, b->name);
}

/* Python's functions get a table of their own, by self time: by total, the outermost would fill it.
 */
static void write_run(const struct ht_tally *tally, const struct ht_row *rows, size_t count,
                      struct ht_out *out)
{
    HT_VECTOR(struct ht_row) python = {0}, others = {0};

    for (size_t i = 0; i < count; i++) {
        if (rows[i].file)
            HT_PUSH(python, rows[i]);
        else
            HT_PUSH(others, rows[i]);
    }
    HT_SORT(python, compare_self_times);
    if (python.count)
        write_rows(tally, python.items, python.count, python_shown(tally, python.count), out);
    if (others.count)
        write_rows(tally, others.items, others.count, ht_tally_shown(tally, others.count), out);
    free(python.items);
    free(others.items);
}

static void add_line(struct ht_text_table *table, const struct ht_line_cost *cost,
                     uint64_t device_ns)
{
    add_place(table, cost->function, cost->file, cost->line);
    add_if(table, cost->device.calls, ht_duration(cost->device.total));
    add_if(table, cost->device.calls, share(cost->device.total, device_ns));
    add_if(table, cost->device.calls, ht_count(cost->device.calls));
    add_if(table, cost->calls.returned, ht_duration(cost->calls.self));
    add_if(table, cost->calls.calls, ht_count(cost->calls.calls));
}

static void write_lines(const struct ht_tally *tally, struct ht_out *out)
{
    static const struct ht_column columns[] = {
        {"Python lines", true, 0}, {"Device time", false, 0}, {"Share", false, 3},
        {"Operations", false, 2},  {"API time", false, 0},    {"API calls", false, 1},
    };
    struct ht_text_table table = {.columns = columns, .column_count = HT_COUNT(columns)};
    size_t shown = python_shown(tally, tally->lines.count);
    char name[48];
    struct ht_line_cost rest = {.function = name};
    uint64_t device_ns = 0;

    HT_EACH (cost, tally->lines)
        device_ns += cost->device.total;
    for (size_t i = 0; i < tally->lines.count; i++) {
        if (i < shown) {
            add_line(&table, &tally->lines.items[i], device_ns);
        } else {
            ht_totals_add(&rest.calls, &tally->lines.items[i].calls);
            ht_totals_add(&rest.device, &tally->lines.items[i].device);
        }
    }
    sprintf(name, "(%s more)", ht_count(tally->lines.count - shown).text);
    if (shown < tally->lines.count)
        add_line(&table, &rest, device_ns);
    ht_out_char(out, '\n');
    ht_table_print(&table, out);
}

static void write_line_group(const struct ht_group *group, struct ht_out *out)
{
    ht_out_origin(out, &(struct ht_origin){.resolved = true,
                                           .function = (char *)group->function,
                                           .file = (char *)group->file,
                                           .line = (int)group->value});
}

static void write_group(enum ht_by by, const struct ht_group *group, struct ht_out *out)
{
    ht_out_text(out, "\n== ");
    if (group->value < 0)
        ht_out_format(out, "no %s", ht_by_names[by]);
    else if (group->file)
        write_line_group(group, out);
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
    if (!tally->events && tally->complete)
        ht_out_text(out,
                    "'hetrace doctor' lists what is traced; --sample 100 profiles other code.\n");

    for (size_t i = 0, run; i < tally->rows.count; i += run) {
        const struct ht_row *row = &tally->rows.items[i];

        run = ht_tally_run_length(tally, i);
        if (tally->options.by != HT_BY_NOTHING &&
            (i == 0 || memcmp(&row->group, &row[-1].group, sizeof row->group) != 0))
            write_group(tally->options.by, &row->group, out);
        (row->section >= HT_SECTION_RUNNING ? ht_tally_write_samples : write_run)(tally, row, run,
                                                                                  out);
    }
    if (tally->lines.count)
        write_lines(tally, out);
}
