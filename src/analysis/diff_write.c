/* A comparison as tables for people, and as JSON. */
#include "analysis/diff.h"
#include "util/escape.h"
#include "util/report.h"
#include "util/table.h"

#include <inttypes.h>
#include <stdio.h>

#define MOST_REPORTED 10

static bool has_rows(const struct ht_diff *diff)
{
    return diff->before->tables.count || diff->after->tables.count;
}

static double percent(uint64_t before, uint64_t after)
{
    return 100 * ((double)after - (double)before) / (double)before;
}

static struct ht_amount percent_text(const struct ht_diff_row *row, uint64_t before, uint64_t after)
{
    struct ht_amount amount = {""};

    if (!row->before.calls || !row->after.calls)
        snprintf(amount.text, sizeof amount.text, "%s", row->after.calls ? "new" : "gone");
    else if (before && before != after)
        snprintf(amount.text, sizeof amount.text, "%+.1f%%", percent(before, after));
    return amount;
}

/* "12", or "12 -> 15" if it has changed. */
static void add_counts(struct ht_text_table *table, uint64_t before, uint64_t after)
{
    char *text = before != after
                     ? ht_format("%s -> %s", ht_count(before).text, ht_count(after).text)
                     : ht_format("%s", before ? ht_count(before).text : "");

    ht_table_add(table, text);
    free(text);
}

static void add_cells(struct ht_text_table *table, const struct ht_diff_row *row, bool with_api)
{
    bool memory = ht_section_counts_bytes(row->section);
    struct ht_amount (*show)(uint64_t) = memory ? ht_size : ht_duration;
    uint64_t before = ht_diff_measure(row->section, &row->before);
    uint64_t after = ht_diff_measure(row->section, &row->after);
    char *name = row->file ? ht_format("%s (%s)", row->name, row->file) : NULL;
    char change[1 + sizeof(struct ht_amount)];

    snprintf(change, sizeof change, "%c%s", after > before ? '+' : '-',
             show(ht_distance(before, after)).text);
    ht_table_add(table, name ? name : row->name);
    free(name);
    ht_table_add(table, with_api ? row->api : "");
    ht_table_add(table, row->before.calls ? show(before).text : "-");
    ht_table_add(table, row->after.calls ? show(after).text : "-");
    ht_table_add(table, before == after ? "0" : change);
    ht_table_add(table, percent_text(row, before, after).text);
    add_counts(table, row->before.calls, row->after.calls);
    add_counts(table, memory ? 0 : row->before.failed, memory ? 0 : row->after.failed);
    add_counts(table, memory ? 0 : row->before.calls - row->before.returned,
               memory ? 0 : row->after.calls - row->after.returned);
    ht_table_add(table, row->over_limit ? "over" : "");
}

/* Nested calls overlap, so a sum of rows shows their self time, as in the tally. */
static void add_sum(struct ht_text_table *table, struct ht_diff_row sum, const char *name)
{
    sum.name = name;
    sum.before.total = sum.before.self;
    sum.after.total = sum.after.self;
    add_cells(table, &sum, false);
}

static void write_section(const struct ht_diff *diff, enum ht_section which, struct ht_out *out)
{
    const struct ht_diff_section *section = &diff->sections[which];
    struct ht_diff_row all = {which, "", .before = section->before, .after = section->after};
    struct ht_diff_row rest = all;
    char title[96], label[48];

    snprintf(title, sizeof title, section->api ? "%s (%.16s)" : "%s", ht_section_titles[which],
             section->api);

    const struct ht_column columns[] = {
        {title, true, 0},     {"API", true, 4},      {"Before", false, 0}, {"After", false, 0},
        {"Change", false, 0}, {"Percent", false, 0}, {"Calls", false, 3},  {"Failed", false, 2},
        {"Open", false, 1},   {"Limit", true, 0},
    };
    struct ht_text_table table = {.columns = columns, .column_count = HT_COUNT(columns)};
    HT_EACH (number, section->shown) {
        struct ht_diff_row row = ht_diff_row(diff, *number);

        add_cells(&table, &row, !section->api);
        ht_totals_subtract(&rest.before, &row.before);
        ht_totals_subtract(&rest.after, &row.after);
    }
    snprintf(label, sizeof label, "(%s more)",
             ht_count(section->count - section->shown.count).text);
    if (section->shown.count < section->count)
        add_sum(&table, rest, label);
    if (section->count > 1)
        add_sum(&table, all, "Total");
    ht_out_char(out, '\n');
    ht_table_print(&table, out);
}

static void write_heading(const char *which, const struct ht_tally *tally, struct ht_out *out)
{
    ht_out_format(out, "%s %s process%s, ", which, ht_count(tally->processes).text,
                  tally->processes == 1 ? "" : "es");
    ht_out_format(out, "%s event%s%s", ht_count(tally->events).text, tally->events == 1 ? "" : "s",
                  tally->complete ? "" : " (incomplete)");
    ht_tally_write_run(tally, out);
}

static void write_elapsed_change(const struct ht_diff *diff, struct ht_out *out)
{
    uint64_t before = diff->before->run.elapsed_ns, after = diff->after->run.elapsed_ns;

    if (before && before != after)
        ht_out_format(out, "; time %+.1f%%", percent(before, after));
    if (diff->elapsed_over_limit)
        ht_out_text(out, ", over the limit");
}

void ht_diff_write_table(const struct ht_diff *diff, struct ht_out *out)
{
    write_heading("Before:", diff->before, out);
    ht_out_char(out, '\n');
    write_heading("After: ", diff->after, out);
    write_elapsed_change(diff, out);
    ht_out_char(out, '\n');
    if (!has_rows(diff))
        ht_out_text(out, "No calls to show.\n");
    for (enum ht_section section = 0; section < HT_SECTIONS; section++) {
        if (diff->sections[section].count)
            write_section(diff, section, out);
    }
}

static void write_run(const char *key, const struct ht_tally *tally, struct ht_out *out)
{
    ht_out_format(out,
                  "  \"%s\": {\"hosts\": %" PRIu64 ", \"processes\": %" PRIu64
                  ", \"threads\": %" PRIu64 ", \"events\": %" PRIu64 ", \"lost_events\": %" PRIu64
                  ", \"complete\": %s, ",
                  key, tally->hosts, tally->processes, tally->threads, tally->events,
                  tally->lost_events, tally->complete ? "true" : "false");
    ht_tally_write_run_json(tally, ", ", out);
    ht_out_text(out, "},\n");
}

static void write_side(const char *key, const struct ht_totals *totals, bool has_sent,
                       struct ht_out *out)
{
    ht_out_format(out,
                  ", \"%s\": {\"calls\": %" PRIu64 ", \"failed\": %" PRIu64
                  ", \"unfinished\": %" PRIu64 ", \"total_ns\": %" PRIu64 ", \"self_ns\": %" PRIu64
                  ", \"bytes\": %" PRIu64,
                  key, totals->calls, totals->failed, totals->calls - totals->returned,
                  totals->total, totals->self, totals->bytes);
    if (has_sent)
        ht_out_format(out, ", \"sent_bytes\": %" PRIu64, totals->sent);
    ht_out_char(out, '}');
}

static void write_change(const char *key, uint64_t before, uint64_t after, struct ht_out *out)
{
    ht_out_format(out, ", \"%s\": %s%" PRIu64, key, after < before ? "-" : "",
                  ht_distance(before, after));
}

static void write_row(const struct ht_diff_row *row, struct ht_out *out)
{
    ht_out_format(out, "{\"section\": \"%s\", \"api\": ", ht_section_names[row->section]);
    ht_out_json(out, row->api, strlen(row->api));
    ht_out_text(out, ", \"name\": ");
    ht_out_json(out, row->name, strlen(row->name));
    if (row->file) {
        ht_out_text(out, ", \"file\": ");
        ht_out_json(out, row->file, strlen(row->file));
    }
    write_side("before", &row->before, row->section == HT_SECTION_SENT, out);
    write_side("after", &row->after, row->section == HT_SECTION_SENT, out);
    write_change("change_ns", row->before.total, row->after.total, out);
    write_change("change_bytes", row->before.bytes, row->after.bytes, out);
    if (row->before.total)
        ht_out_format(out, ", \"change_percent\": %.3f",
                      percent(row->before.total, row->after.total));
    else
        ht_out_text(out, ", \"change_percent\": null");
    ht_out_format(out, ", \"over_limit\": %s}", row->over_limit ? "true" : "false");
}

void ht_diff_write_json(const struct ht_diff *diff, struct ht_out *out)
{
    ht_out_format(out, "{\n  \"schema\": 1,\n  \"complete\": %s,\n",
                  diff->before->complete && diff->after->complete ? "true" : "false");
    write_run("before", diff->before, out);
    write_run("after", diff->after, out);
    if (diff->options.has_limit)
        ht_out_format(out, "  \"fail_above\": %.15g,\n", diff->options.limit);
    else
        ht_out_text(out, "  \"fail_above\": null,\n");
    ht_out_format(out, "  \"elapsed_over_limit\": %s,\n",
                  diff->elapsed_over_limit ? "true" : "false");
    ht_out_format(out, "  \"over_limit\": %" PRIu64 ",\n  \"rows\": [", diff->over_limit);

    size_t written = 0;
    for (size_t i = 0; i < HT_SECTIONS; i++) {
        HT_EACH (number, diff->sections[i].shown) {
            struct ht_diff_row row = ht_diff_row(diff, *number);

            ht_out_text(out, written++ ? ",\n    " : "\n    ");
            write_row(&row, out);
        }
    }
    ht_out_text(out, written ? "\n  ]\n}\n" : "]\n}\n");
}

void ht_diff_report(const struct ht_diff *diff)
{
    uint64_t reported = 0;

    if (diff->ended_worse)
        ht_report("the later run failed and the earlier one did not, so its times pass no limit");
    if (diff->elapsed_over_limit)
        ht_report("over the limit of %.15g%%: the elapsed time went from %s to %s",
                  diff->options.limit, ht_duration(diff->before->run.elapsed_ns).text,
                  ht_duration(diff->after->run.elapsed_ns).text);
    for (size_t i = 0; diff->over_limit && i < HT_SECTIONS; i++) {
        HT_EACH (number, diff->sections[i].shown) {
            struct ht_diff_row row = ht_diff_row(diff, *number);

            if (row.over_limit && reported++ < MOST_REPORTED)
                ht_report("over the limit of %.15g%%: %.200s (%s, %s) went from %s to %s",
                          diff->options.limit, row.name, row.api, ht_section_names[row.section],
                          row.before.calls ? ht_duration(row.before.total).text : "no calls",
                          ht_duration(row.after.total).text);
        }
    }
    if (reported > MOST_REPORTED)
        ht_report("over the limit: %s more", ht_count(reported - MOST_REPORTED).text);
}
