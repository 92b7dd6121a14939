/* Sharing a trace's streams among threads, and merging and ordering their rows. */
#include "analysis/tally.h"

#include "analysis/tally_subtotal.h"
#include "session/text.h"
#include "util/demangle.h"
#include "util/workers.h"

const char *const ht_section_names[] = {"host", "device", "memory", "running", "waiting"};
const char *const ht_by_names[] = {"", "rank", "process", "thread", "device", "range", "line"};

struct reading {
    struct ht_trace *trace;
    struct ht_tally *parts; /* one for each worker */
};

static uint64_t saturating_sum(uint64_t a, uint64_t b)
{
    return a + b < a ? UINT64_MAX : a + b;
}

void ht_totals_add(struct ht_totals *sum, const struct ht_totals *more)
{
    if (more->returned)
        sum->min = sum->returned ? HT_MIN(sum->min, more->min) : more->min;
    sum->max = HT_MAX(sum->max, more->max);
    sum->calls += more->calls;
    sum->returned += more->returned;
    sum->failed += more->failed;
    sum->total = saturating_sum(sum->total, more->total);
    sum->self = saturating_sum(sum->self, more->self);
    sum->bytes = saturating_sum(sum->bytes, more->bytes);
}

const char *ht_tally_keep(struct ht_tally *tally, const char *text)
{
    return text ? ht_map_intern(&tally->strings, text, strlen(text)) : NULL;
}

size_t ht_tally_add_row(struct ht_tally *tally, const struct ht_row *row)
{
    struct ht_row fresh;

    /* Its bytes are the key, padding and all. */
    memset(&fresh, 0, sizeof fresh);
    fresh.section = row->section;
    fresh.group = row->group;
    fresh.group.range = ht_tally_keep(tally, row->group.range);
    fresh.group.file = ht_tally_keep(tally, row->group.file);
    fresh.group.function = ht_tally_keep(tally, row->group.function);
    fresh.api = ht_tally_keep(tally, row->api);
    fresh.name = ht_tally_keep(tally, row->name);
    fresh.file = ht_tally_keep(tally, row->file);
    fresh.line = row->line;
    tally->has_python |= row->file != NULL;

    size_t number = ht_map_add(&tally->row_keys, &fresh, offsetof(struct ht_row, totals));
    if (number == tally->rows.count)
        HT_PUSH(tally->rows, fresh);
    ht_totals_add(&tally->rows.items[number].totals, &row->totals);
    return number;
}

void ht_tally_drop_rows(struct ht_tally *tally)
{
    free(tally->rows.items);
    memset(&tally->rows, 0, sizeof tally->rows);
    ht_map_free(&tally->row_keys);
    tally->has_python = false;
}

static void read_stream(void *context, size_t index, size_t worker)
{
    const struct reading *reading = context;
    const struct ht_stream *stream = &reading->trace->streams.items[index];
    struct ht_tally *part = &reading->parts[worker];
    struct ht_bookmark bookmark = {0};

    if (part->options.subtotals)
        ht_subtotal_load(part, stream, &bookmark);
    ht_tally_add_stream(part, reading->trace, stream, &bookmark);
    free(bookmark.calls.items);
}

bool ht_tally_wants(const struct ht_tally *tally, const char *api)
{
    const char *apis = tally->options.apis, *item;
    size_t length;

    while (apis && ht_next_item(&apis, &item, &length)) {
        if (ht_item_is(item, length, api) || ht_item_is(item, length, "all"))
            return true;
    }
    return !tally->options.apis;
}

static void add_keys(struct ht_map *map, const struct ht_map *more)
{
    HT_EACH (key, more->keys)
        ht_map_add(map, key->bytes, key->size);
}

static void absorb(struct ht_tally *tally, struct ht_tally *part)
{
    HT_EACH (each, part->rows) {
        struct ht_row row = *each;
        char *demangled = row.file ? NULL : ht_demangle(row.name);

        if (demangled)
            row.name = demangled;
        if (ht_tally_wants(tally, row.api))
            ht_tally_add_row(tally, &row);
        free(demangled);
    }
    add_keys(&tally->seen_processes, &part->seen_processes);
    add_keys(&tally->seen_threads, &part->seen_threads);
    add_keys(&tally->seen_ranks, &part->seen_ranks);
    tally->has_python_lines |= part->has_python_lines;
    tally->events += part->events;
    ht_tally_free(part);
}

static int compare_texts(const char *a, const char *b)
{
    return a == b ? 0 : strverscmp(a ? a : "", b ? b : "");
}

static int compare_places(const struct ht_row *a, const struct ht_row *b)
{
    const struct ht_group *g = &a->group, *h = &b->group;
    int order = compare_texts(g->host ? g->host->folder : NULL, h->host ? h->host->folder : NULL);

    order = order ? order : compare_texts(g->range, h->range);
    order = order ? order : compare_texts(g->file, h->file);
    order = order ? order : HT_ORDER(g->pid, h->pid);
    order = order ? order : HT_ORDER(g->process, h->process);
    order = order ? order : HT_ORDER(g->value, h->value);
    order = order ? order : compare_texts(g->function, h->function);
    return order ? order : HT_ORDER(a->section, b->section);
}

static int compare_rows(const void *left, const void *right)
{
    const struct ht_row *a = left, *b = right;
    int order = compare_places(a, b);

    if (!order && a->section == HT_SECTION_MEMORY)
        order = HT_ORDER(b->totals.bytes, a->totals.bytes);
    if (!order && a->section >= HT_SECTION_RUNNING)
        order = HT_ORDER(b->totals.self, a->totals.self);
    order = order ? order : HT_ORDER(b->totals.total, a->totals.total);
    order = order ? order : strcmp(a->api, b->api);
    order = order ? order : strcmp(a->name, b->name);
    order = order ? order : compare_texts(a->file, b->file);
    return order ? order : HT_ORDER(a->line, b->line);
}

size_t ht_tally_run_length(const struct ht_tally *tally, size_t first)
{
    size_t end = first + 1;

    while (end < tally->rows.count &&
           compare_places(&tally->rows.items[first], &tally->rows.items[end]) == 0)
        end++;
    return end - first;
}

void ht_tally_read(struct ht_tally *tally, struct ht_trace *trace,
                   const struct ht_tally_options *options)
{
    size_t count = ht_workers_for(trace->streams.count);
    struct reading reading = {.trace = trace, .parts = ht_zalloc(count * sizeof *tally)};

    *tally = (struct ht_tally){.options = *options};
    for (size_t i = 0; i < count; i++)
        reading.parts[i] = *tally;
    ht_workers_run(count, trace->streams.count, read_stream, &reading);
    for (size_t i = 0; i < count; i++)
        absorb(tally, &reading.parts[i]);
    free(reading.parts);
}

void ht_tally_compute(struct ht_tally *tally, struct ht_trace *trace,
                      const struct ht_tally_options *options)
{
    ht_tally_read(tally, trace, options);
    ht_tally_finish(tally, trace);
}

void ht_tally_finish(struct ht_tally *tally, struct ht_trace *trace)
{
    const struct ht_tally_options *options = &tally->options;

    tally->ranks = tally->seen_ranks.keys.count;
    tally->hosts = trace->hosts.count;
    tally->processes = tally->seen_processes.keys.count;
    tally->threads = tally->seen_threads.keys.count;
    tally->lost_events = ht_trace_conclude(trace);
    HT_EACH (host, trace->hosts)
        tally->dropped_events += (*host)->events_dropped;
    tally->complete = trace->problems == 0;

    if (options->by == HT_BY_LINE || (options->by == HT_BY_NOTHING && tally->has_python_lines))
        ht_tally_add_lines(tally, trace);
    HT_SORT(tally->rows, compare_rows);
    if (options->by == HT_BY_NOTHING) {
        ht_tally_fold_ranks(tally);
        HT_SORT(tally->rows, compare_rows);
    }
}

void ht_tally_free(struct ht_tally *tally)
{
    ht_tally_drop_rows(tally);
    free(tally->lines.items);
    ht_map_free(&tally->strings);
    ht_map_free(&tally->seen_ranks);
    ht_map_free(&tally->seen_processes);
    ht_map_free(&tally->seen_threads);
}
