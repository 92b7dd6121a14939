/* The tally's counts and its largest rows. What is left out of a table is added up in one more. */
#include "analysis/report/page.h"
#include "analysis/tally.h"
#include "util/signal_name.h"

#define MOST_ROWS 500
#define TABLE_BYTES 160000
#define PLAIN_ROWS 15

static void write_totals(struct ht_page *page, enum ht_section section,
                         const struct ht_totals *totals)
{
    ht_page_number(page, "calls", totals->calls);
    ht_page_number(page, "returned", totals->returned);
    ht_page_number(page, "failed", totals->failed);
    ht_page_number(page, "total", totals->total);
    ht_page_number(page, "self", totals->self);
    ht_page_number(page, "min", totals->min);
    ht_page_number(page, "max", totals->max);
    ht_page_number(page, "bytes", ht_section_bytes(section, totals));
}

static void write_place(struct ht_page *page, const char *file, uint64_t line)
{
    if (file && file[0]) {
        ht_page_text(page, "file", file, HT_PAGE_NAME);
        ht_page_number(page, "line", line);
    }
}

static void write_row(struct ht_page *page, const struct ht_tally *tally, uint32_t number)
{
    const struct ht_spread *spread = tally->spreads ? &tally->spreads[number] : NULL;
    struct ht_row row = ht_rows_get(&tally->rows, number);

    ht_page_begin(page, NULL, '{');
    ht_page_text(page, "name", row.name, HT_PAGE_NAME);
    ht_page_text(page, "api", row.api, HT_PAGE_LABEL);
    write_place(page, row.file, row.line);
    write_totals(page, row.section, &row.totals);
    if (spread && spread->max && !ht_section_counts_bytes(row.section)) {
        ht_page_begin(page, "spread", '[');
        ht_page_number(page, NULL, spread->min);
        ht_page_number(page, NULL, spread->mean);
        ht_page_number(page, NULL, spread->max);
        ht_page_number(page, NULL, (uint64_t)spread->min_rank);
        ht_page_number(page, NULL, (uint64_t)spread->max_rank);
        ht_page_end(page, ']');
    }
    ht_page_end(page, '}');
}

static void write_table(struct ht_page *page, const struct ht_tally *tally, const char *key,
                        enum ht_section section, enum ht_which_rows which)
{
    size_t end = ht_page_size(&page->data) + TABLE_BYTES, shown = 0;
    struct ht_selection rows = {0};

    HT_EACH (table, tally->tables) {
        if (table->section == section)
            rows = ht_tally_select(tally, table, which, MOST_ROWS);
    }
    ht_page_begin(page, key, '{');
    ht_page_begin(page, "rows", '[');
    for (; shown < rows.largest.count && ht_page_size(&page->data) < end; shown++)
        write_row(page, tally, rows.largest.items[shown]);
    ht_page_end(page, ']');

    struct ht_totals rest = ht_selection_rest(tally, &rows, shown);
    ht_page_number(page, "more", rows.count - shown);
    ht_page_begin(page, "rest", '{');
    write_totals(page, section, &rest);
    ht_page_end(page, '}');
    ht_page_end(page, '}');
    free(rows.largest.items);
}

static void write_cost(struct ht_page *page, const char *key, const struct ht_line_cost *cost)
{
    ht_page_begin(page, key, '{');
    ht_page_text(page, "name", cost->function ? cost->function : "", HT_PAGE_NAME);
    write_place(page, cost->file, (uint64_t)cost->line);
    ht_page_number(page, "total", cost->device.total);
    ht_page_number(page, "operations", cost->device.calls);
    ht_page_number(page, "self", cost->calls.self);
    ht_page_number(page, "calls", cost->calls.calls);
    ht_page_end(page, '}');
}

static void write_lines(struct ht_page *page, const struct ht_tally *tally)
{
    size_t end = ht_page_size(&page->data) + TABLE_BYTES, count = tally->lines.count, shown = 0;
    struct ht_line_cost rest = {0};

    ht_page_begin(page, "lines", '{');
    ht_page_begin(page, "rows", '[');
    for (; shown < count && shown < MOST_ROWS && ht_page_size(&page->data) < end; shown++)
        write_cost(page, NULL, &tally->lines.items[shown]);
    ht_page_end(page, ']');
    for (size_t i = shown; i < count; i++) {
        ht_totals_add(&rest.calls, &tally->lines.items[i].calls);
        ht_totals_add(&rest.device, &tally->lines.items[i].device);
    }
    ht_page_number(page, "more", count - shown);
    write_cost(page, "rest", &rest);
    ht_page_end(page, '}');
}

void ht_page_add_tally(struct ht_page *page)
{
    struct ht_tally tally;

    ht_tally_compute(&tally, page->trace, &(struct ht_tally_options){0});
    ht_page_number(page, "hosts", tally.hosts);
    ht_page_number(page, "ranks", tally.ranks);
    ht_page_number(page, "processes", tally.processes);
    ht_page_number(page, "threads", tally.threads);
    ht_page_number(page, "events", tally.events);
    ht_page_number(page, "lost_events", tally.lost_events);
    ht_page_number(page, "dropped_events", tally.dropped_events);
    ht_page_number(page, "complete", tally.complete);
    ht_page_number(page, "elapsed_ns", tally.run.elapsed_ns);
    if (tally.run.has_exit && tally.run.signal)
        ht_page_text(page, "signal", ht_signal_name(tally.run.signal).text, HT_PAGE_LABEL);
    else if (tally.run.has_exit)
        ht_page_number(page, "status", (uint64_t)tally.run.status);
    ht_page_begin(page, "tallies", '{');
    for (enum ht_section section = 0; section < HT_SECTIONS; section++)
        write_table(page, &tally, section == HT_SECTION_SENT ? "sent" : ht_section_names[section],
                    section, HT_OTHER_ROWS);
    write_table(page, &tally, "python", HT_SECTION_HOST, HT_PYTHON_ROWS);
    write_lines(page, &tally);
    ht_page_end(page, '}');
    tally.options.top = PLAIN_ROWS;
    ht_tally_write_table(&tally, &page->plain);
    ht_tally_free(&tally);
}
