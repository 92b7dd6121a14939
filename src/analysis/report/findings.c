/* What explain, advise and validate have to say. */
#include "analysis/advise/advise.h"
#include "analysis/explain/explain.h"
#include "analysis/report/page.h"
#include "analysis/validate/validate.h"

#define MOST_FINDINGS 200
#define LIST_BYTES 150000
#define MOST_DETAILS 64

static void write_gathered(struct ht_page *page, const char *key, struct ht_out *out)
{
    ht_out_flush(out);
    if (out->text_size)
        ht_page_text(page, key, out->text, HT_PAGE_NAME);
    free(out->text);
}

static void write_ranks(struct ht_page *page, const ht_ranks *ranks)
{
    struct ht_out out;

    ht_out_open(&out, HT_OUT_MEMORY);
    ht_out_ranks(&out, ranks);
    write_gathered(page, "ranks", &out);
}

static void write_moment(struct ht_page *page, const struct ht_moment *moment)
{
    struct ht_out out;

    if (moment->class)
        ht_page_text(page, "call", moment->class->name, HT_PAGE_NAME);
    ht_out_open(&out, HT_OUT_MEMORY);
    if (moment->origin)
        ht_out_origin(&out, moment->origin);
    write_gathered(page, "place", &out);
}

static void write_finding(struct ht_page *page, const struct ht_finding *finding, size_t end)
{
    size_t count = finding->details.count, shown = 0;

    ht_page_begin(page, NULL, '{');
    ht_page_text(page, "rule", finding->rule->name, HT_PAGE_NAME);
    ht_page_text(page, "severity", ht_severity_names[finding->rule->severity], HT_PAGE_NAME);
    ht_page_text(page, "message", finding->message, HT_PAGE_SENTENCE);
    write_moment(page, &finding->at);
    write_ranks(page, &finding->ranks);
    if (finding->at.thread)
        ht_page_number(page, "pid", (uint32_t)finding->at.thread->process->pid);
    ht_page_number(page, "count", finding->count);
    ht_page_number(page, "stake_ns", finding->stake_ns);
    ht_page_begin(page, "details", '[');
    for (; shown < count && shown < MOST_DETAILS && ht_page_size(&page->data) < end; shown++) {
        ht_page_begin(page, NULL, '{');
        ht_page_text(page, "text", finding->details.items[shown].text, HT_PAGE_SENTENCE);
        write_moment(page, &finding->details.items[shown].moment);
        ht_page_end(page, '}');
    }
    ht_page_end(page, ']');
    ht_page_number(page, "more", count - shown);
    ht_page_end(page, '}');
}

static void write_findings(struct ht_page *page, const char *key, const struct ht_findings *all)
{
    size_t end = ht_page_size(&page->data) + LIST_BYTES, count = all->list.count, shown = 0;

    ht_page_begin(page, key, '{');
    for (size_t severity = 0; severity < HT_COUNT(ht_severity_names); severity++)
        ht_page_number(page, ht_severity_names[severity],
                       ht_findings_count(all, (enum ht_severity)severity));
    ht_page_begin(page, "list", '[');
    for (; shown < count && shown < MOST_FINDINGS && ht_page_size(&page->data) < end; shown++)
        write_finding(page, all->list.items[shown], end);
    ht_page_end(page, ']');
    ht_page_number(page, "more", count - shown);
    ht_page_end(page, '}');
}

/* Each paragraph of the text becomes one line. */
static void gather_stood_down(struct ht_map *lines, const ht_stand_downs *all)
{
    struct ht_out out;

    ht_out_open(&out, HT_OUT_MEMORY);
    ht_stand_downs_write_text(all, &out);
    ht_out_flush(&out);
    for (char *at = out.text, *end; (end = strstr(at, "\n\n")); at = end + 2) {
        for (char *c = at; (c = memchr(c, '\n', (size_t)(end - c)));)
            *c = ' ';
        ht_map_add(lines, at, (size_t)(end - at));
    }
    free(out.text);
}

void ht_page_add_findings(struct ht_page *page)
{
    struct ht_explanation explanation;
    struct ht_advice advice;
    struct ht_validation validation;
    struct ht_map stood_down = {0};

    ht_page_reread(page);
    ht_explain(&explanation, page->trace);
    write_findings(page, "explain", &explanation.findings);
    ht_explanation_free(&explanation);

    ht_page_reread(page);
    ht_advise(&advice, page->trace, false);
    write_findings(page, "advise", &advice.findings);
    gather_stood_down(&stood_down, &advice.stood_down);
    ht_advice_free(&advice);

    ht_page_reread(page);
    ht_validate(&validation, page->trace);
    write_findings(page, "validate", &validation.findings);
    gather_stood_down(&stood_down, &validation.stood_down);
    ht_validation_free(&validation);
    ht_page_texts(page, "stood_down", &stood_down, SIZE_MAX);
}
