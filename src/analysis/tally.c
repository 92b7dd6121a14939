/* Sharing a trace's streams among threads, and merging their rows. */
#include "analysis/tally.h"

#include "analysis/tally_subtotal.h"
#include "session/text.h"
#include "util/demangle.h"
#include "util/workers.h"

#include <pthread.h>

#define MOST_ROWS_IN_A_PART 4096U

const char *const ht_by_names[] = {"", "rank", "process", "thread", "device", "range", "line"};

struct ht_tally_reading {
    struct ht_trace *trace;
    struct ht_tally *parts; /* one for each worker */
    struct ht_tally *whole;
    pthread_mutex_t lock; /* of `whole` */
};

const char *ht_tally_keep(struct ht_tally *tally, const char *text)
{
    return text ? ht_map_intern(&tally->strings, text, strlen(text)) : NULL;
}

static void read_stream(void *context, size_t index, size_t worker)
{
    const struct ht_tally_reading *reading = context;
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

static void move_rows(struct ht_tally *tally, struct ht_tally *part)
{
    for (uint32_t i = 0; i < ht_rows_count(&part->rows); i++) {
        struct ht_row row = ht_rows_get(&part->rows, i);
        char *demangled = row.file ? NULL : ht_demangle(row.name);

        if (demangled)
            row.name = demangled;
        if (row.file && tally->options.ignore_python_places) {
            row.file = ht_base_name(row.file);
            row.line = 0;
        }
        if (ht_tally_wants(tally, row.api))
            ht_rows_add(&tally->rows, &row);
        free(demangled);
    }
    ht_rows_free(&part->rows);
}

void ht_tally_pass_on(struct ht_tally *part)
{
    if (part->reading && ht_rows_count(&part->rows) >= MOST_ROWS_IN_A_PART) {
        pthread_mutex_lock(&part->reading->lock);
        move_rows(part->reading->whole, part);
        pthread_mutex_unlock(&part->reading->lock);
    }
}

static void absorb(struct ht_tally *tally, struct ht_tally *part)
{
    move_rows(tally, part);
    add_keys(&tally->seen_processes, &part->seen_processes);
    add_keys(&tally->seen_threads, &part->seen_threads);
    add_keys(&tally->seen_ranks, &part->seen_ranks);
    tally->has_python_lines |= part->has_python_lines;
    tally->events += part->events;
    tally->span_ns = HT_MAX(tally->span_ns, part->span_ns);
    ht_tally_free(part);
}

void ht_tally_read(struct ht_tally *tally, struct ht_trace *trace,
                   const struct ht_tally_options *options)
{
    size_t count = ht_workers_for(trace->streams.count);
    struct ht_tally_reading reading = {trace, ht_zalloc(count * sizeof *tally), tally,
                                       PTHREAD_MUTEX_INITIALIZER};

    *tally = (struct ht_tally){.options = *options};
    for (size_t i = 0; i < count; i++)
        reading.parts[i] = (struct ht_tally){.options = *options, .reading = &reading};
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

/* A program may go on long after its last event, which only its session's end shows. */
static uint64_t longest_session(const struct ht_trace *trace)
{
    uint64_t longest = 0;

    HT_EACH (each, trace->hosts) {
        const struct ht_host *host = *each;

        if (host->session)
            longest = HT_MAX(longest, ht_host_age(host, host->session->end.ticks));
    }
    return longest;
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
    tally->run = ht_run_read(trace);
    if (!tally->run.elapsed_ns)
        tally->run.elapsed_ns = HT_MAX(tally->span_ns, longest_session(trace));

    ht_rows_count_late_ends(&tally->rows);
    if (options->by == HT_BY_LINE || (options->by == HT_BY_NOTHING && tally->has_python_lines))
        ht_tally_add_lines(tally, trace);
    if (options->by == HT_BY_NOTHING)
        ht_tally_fold_ranks(tally);
    ht_tally_make_tables(tally);
}

void ht_tally_free(struct ht_tally *tally)
{
    ht_rows_free(&tally->rows);
    free(tally->tables.items);
    free(tally->by_table);
    free(tally->spreads);
    free(tally->lines.items);
    ht_map_free(&tally->strings);
    ht_map_free(&tally->seen_ranks);
    ht_map_free(&tally->seen_processes);
    ht_map_free(&tally->seen_threads);
}
