/* Gathering the parts of a report, and putting them into the page's markup. */
#include "analysis/report/report.h"

#include "analysis/report/page.h"
#include "session/text.h"
#include "util/markup.h"

/* The files in page/, which tools/embed.py turns into strings. */
extern const unsigned char ht_page_markup[], ht_page_style[], ht_page_script[];

/* Returns whether there was device work. */
static bool follow_run(struct ht_page *page)
{
    struct ht_steps steps;

    ht_page_reread(page);
    ht_steps_open(&steps, page->trace);

    struct ht_page_threads *threads = ht_page_threads_open(&steps);
    struct ht_page_devices *devices = ht_page_devices_open(&steps);
    struct ht_page_messages *messages = ht_page_messages_open(&steps);
    for (const struct ht_step *step; (step = ht_steps_next(&steps));) {
        ht_page_threads_step(threads, step);
        ht_page_devices_step(devices, step);
        ht_page_messages_step(messages, step);
    }

    uint64_t start = page->trace->start_ns, work_end = ht_page_devices_end(devices);
    uint64_t calls_end = ht_page_threads_finish(threads), end = HT_MAX(calls_end, work_end);
    page->duration_ns = end > start ? end - start : 1;
    ht_page_number(page, "start_ms", start / 1000000);
    ht_page_number(page, "duration_ns", page->duration_ns);
    ht_page_add_recording(page, &steps);
    ht_page_add_threads(page, threads);
    ht_page_add_devices(page, devices);
    ht_page_add_messages(page, messages);
    ht_steps_close(&steps);
    return work_end;
}

static void write_lines(char *text, struct ht_out *out)
{
    while (text) {
        ht_out_markup(out, strsep(&text, "\n"));
        ht_out_char(out, '\n');
    }
}

/* Only the markup is searched for {{slots}}, so what fills one is never taken for another. */
static void fill_in(struct ht_page *page, const char *title, struct ht_out *out)
{
    const char *at = (const char *)ht_page_markup;

    for (const char *slot; (slot = strstr(at, "{{")); at = strstr(slot, "}}") + 2) {
        ht_out_bytes(out, at, (size_t)(slot - at));
        if (ht_starts_with(slot, "{{title"))
            ht_out_markup(out, title);
        else if (ht_starts_with(slot, "{{style"))
            ht_out_text(out, (const char *)ht_page_style);
        else if (ht_starts_with(slot, "{{plain"))
            write_lines(page->plain.text, out);
        else if (ht_starts_with(slot, "{{graphs"))
            ht_out_text(out, page->graphs.text);
        else if (ht_starts_with(slot, "{{data"))
            ht_out_text(out, page->data.text);
        else
            ht_out_text(out, (const char *)ht_page_script);
    }
    ht_out_text(out, at);
}

void ht_page_write(struct ht_trace *trace, const char *name, struct ht_out *out)
{
    struct ht_page *page = ht_zalloc(sizeof *page);
    struct ht_out *parts[] = {&page->data, &page->graphs, &page->plain};

    page->trace = trace;
    page->opening_problems = trace->problems;
    for (size_t i = 0; i < HT_COUNT(parts); i++)
        ht_out_open(parts[i], HT_OUT_MEMORY);
    ht_page_begin(page, NULL, '{');
    ht_page_number(page, "schema", 1);
    ht_page_text(page, "trace", name, HT_PAGE_NAME);
    ht_page_add_tally(page);
    ht_page_add_flames(page, follow_run(page));
    ht_page_add_findings(page);
    ht_page_add_warnings(page);
    ht_page_number(page, "texts_cut", page->texts_cut);
    ht_page_end(page, '}');

    for (size_t i = 0; i < HT_COUNT(parts); i++)
        ht_out_flush(parts[i]);
    fill_in(page, name, out);
    for (size_t i = 0; i < HT_COUNT(parts); i++)
        free(parts[i]->text);
    free(page);
}
