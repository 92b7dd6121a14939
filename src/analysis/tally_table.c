/* A tally for people. */
#include "analysis/tally.h"
#include "analysis/tally_samples.h"
#include "reader/devices.h"
#include "reader/origins.h"
#include "session/text.h"
#include "util/escape.h"
#include "util/signal_name.h"
#include "util/table.h"

#include <inttypes.h>
#include <stdio.h>

/* Of Python's functions and lines, which run to thousands, unless --top says otherwise. */
#define PYTHON_ROWS 20U

/* The columns that a heading needs, if it is not to be broken in two. */
#define ONE_LINE_HEADING 100U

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

/* `spread` may be NULL. */
static void add_cells(struct ht_text_table *table, const struct ht_selection *rows,
                      const struct ht_row *row, const struct ht_spread *spread, bool is_sum)
{
    const struct ht_totals *t = &row->totals;
    bool memory = ht_section_counts_bytes(row->section);
    bool timed = !memory && t->returned;
    uint64_t returned = HT_MAX(t->returned, 1U), bytes = ht_section_bytes(row->section, t);

    add_place(table, row->name, row->file, row->line);
    ht_table_add(table, rows->api ? "" : row->api);
    add_if(table, timed, ht_duration(is_sum ? t->self : t->total));
    add_if(table, timed && rows->sum.self != rows->sum.total, ht_duration(t->self));
    add_if(table, memory, ht_size(bytes));
    add_if(table, timed || memory,
           memory ? share(bytes, ht_section_bytes(row->section, &rows->sum))
                  : share(t->self, rows->sum.self));
    add_if(table, true, ht_count(t->calls));
    /* Recursion can bring the mean of a time that is counted once below the least. */
    add_if(table, t->returned && !is_sum && (!row->file || t->total / returned >= t->min),
           memory ? ht_size(bytes / returned) : ht_duration(t->total / returned));
    add_if(table, timed && !is_sum, ht_duration(t->min));
    add_if(table, timed && !is_sum, ht_duration(t->max));

    struct ht_spread ranks = spread && timed ? *spread : (struct ht_spread){0};
    add_extreme(table, ranks.max, ranks.min, ranks.min_rank);
    add_if(table, ranks.max, ht_duration(ranks.mean));
    add_extreme(table, ranks.max, ranks.max, ranks.max_rank);
    add_if(table, row->section == HT_SECTION_DEVICE && t->bytes, ht_size(t->bytes));
    add_if(table, !memory && t->failed, ht_count(t->failed));
    add_if(table, !memory && t->calls > t->returned, ht_count(t->calls - t->returned));
}

/* Nested calls overlap, so a sum of rows shows their self time. */
static void add_sum(struct ht_text_table *table, const struct ht_selection *rows,
                    enum ht_section section, const char *name, struct ht_totals totals)
{
    add_cells(table, rows, &(struct ht_row){section, .api = "", .name = name, .totals = totals},
              NULL, true);
}

static size_t limit_of(const struct ht_tally *tally, bool is_python)
{
    return tally->options.top ? tally->options.top : is_python ? PYTHON_ROWS : HT_LONGEST_TABLE;
}

static void write_rows(const struct ht_tally *tally, const struct ht_tally_table *source,
                       enum ht_which_rows which, struct ht_out *out)
{
    bool is_python = which == HT_PYTHON_ROWS;
    struct ht_selection rows = ht_tally_select(tally, source, which, limit_of(tally, is_python));
    char title[96], rest[48];

    if (!tally->options.top && rows.count > HT_LONGEST_TABLE)
        rows.largest.count = HT_MIN(rows.largest.count, HT_SCREENFUL);

    size_t shown = rows.largest.count;
    if (!shown)
        return;
    snprintf(title, sizeof title, rows.api ? "%s (%.16s)" : "%s",
             ht_section_titles[source->section], rows.api);

    const struct ht_column columns[] = {
        {is_python ? "Python functions" : title, true, 0},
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
    HT_EACH (number, rows.largest) {
        struct ht_row row = ht_rows_get(&tally->rows, *number);

        add_cells(&table, &rows, &row, tally->spreads ? &tally->spreads[*number] : NULL, false);
    }
    sprintf(rest, "(%s more)", ht_count(rows.count - shown).text);
    if (shown < rows.count)
        add_sum(&table, &rows, source->section, rest, ht_selection_rest(tally, &rows, shown));
    if (rows.count > 1)
        add_sum(&table, &rows, source->section, "Total", rows.sum);
    ht_out_char(out, '\n');
    ht_table_print(&table, out);
    free(rows.largest.items);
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
    size_t shown = HT_MIN(limit_of(tally, true), tally->lines.count);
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

static void write_device_label(const struct ht_group *group, struct ht_out *out)
{
    char *label = ht_device_label(ht_device_numbered(group->host, (uint64_t)group->value));

    if (label) {
        ht_out_text(out, " (");
        ht_out_visible(out, label, strlen(label));
        ht_out_char(out, ')');
    }
    free(label);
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
    if (by == HT_BY_DEVICE && group->host)
        write_device_label(group, out);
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

void ht_tally_write_run(const struct ht_tally *tally, struct ht_out *out)
{
    const struct ht_run *run = &tally->run;
    bool is_narrow = out->fd != HT_OUT_MEMORY && ht_table_room(out->fd) < ONE_LINE_HEADING;

    ht_out_format(out, "%s%s elapsed", is_narrow ? "\n" : "; ", ht_duration(run->elapsed_ns).text);
    if (run->has_exit && run->signal)
        ht_out_format(out, ", killed by %s", ht_signal_name(run->signal).text);
    else if (run->has_exit)
        ht_out_format(out, ", exit status %d", run->status);
}

void ht_tally_write_table(const struct ht_tally *tally, struct ht_out *out)
{
    write_count(out, tally->hosts, "host, ", "hosts, ");
    write_count(out, tally->processes, "process, ", "processes, ");
    write_count(out, tally->threads, "thread, ", "threads, ");
    write_count(out, tally->events, "event", "events");
    if (tally->lost_events)
        ht_out_format(out, ", %s lost", ht_count(tally->lost_events).text);
    ht_out_text(out, tally->complete ? "" : " (incomplete)");
    ht_tally_write_run(tally, out);
    ht_out_char(out, '\n');
    if (!tally->tables.count)
        ht_out_text(out, "No calls to show.\n");
    if (!tally->events && tally->complete)
        ht_out_text(out,
                    "'hetrace doctor' lists what is traced; --sample 100 profiles other code.\n");

    HT_EACH (table, tally->tables) {
        if (tally->options.by != HT_BY_NOTHING &&
            (table == tally->tables.items ||
             memcmp(table->group, table[-1].group, sizeof *table->group) != 0))
            write_group(tally->options.by, table->group, out);
        if (table->section >= HT_SECTION_RUNNING) {
            ht_tally_write_samples(tally, table, out);
            continue;
        }
        if (tally->has_python)
            write_rows(tally, table, HT_PYTHON_ROWS, out);
        write_rows(tally, table, HT_OTHER_ROWS, out);
    }
    if (tally->lines.count)
        write_lines(tally, out);
}
