/* Adding up samples by function. */
#include "analysis/tally_samples.h"

#include "reader/samples.h"
#include "session/text.h"
#include "util/table.h"

#include <stdio.h>

/* A program has hundreds of functions, most with a sample or two. */
#define ROWS_UNLESS_ASKED 12U

/* The samples of one stack in one group. All but `count` is its key. */
struct pile {
    struct ht_group group;
    const struct ht_sampled_stack *stack;
    uint64_t period_ns, waiting;
    uint64_t count;
};

static void set_group(struct ht_group *group, enum ht_by by, const struct ht_sampled_thread *thread)
{
    if (by == HT_BY_PROCESS || by == HT_BY_THREAD) {
        group->host = thread->host;
        group->pid = thread->pid;
        group->value = by == HT_BY_THREAD ? thread->tid : thread->pid;
    } else {
        group->value = by == HT_BY_RANK || by == HT_BY_NOTHING ? HT_MAX(thread->rank, -1) : -1;
    }
}

/* The innermost frame that is in none of these, or else the outermost. */
static const struct ht_sampled_stack *outside(const struct ht_sampled_stack *stack,
                                              const char *binaries)
{
    while (stack->caller && !stack->function->is_python &&
           (!stack->function->file[0] ||
            ht_list_matches(binaries, ht_base_name(stack->function->file))))
        stack = stack->caller;
    return stack;
}

/* Every wait ends in libc, so it is its caller's. What the interpreter does is the script's. */
static const struct ht_sampled_function *function_at_work(const struct pile *pile)
{
    const struct ht_sampled_stack *stack =
        pile->waiting ? outside(pile->stack, "libc.so* libc-* libpthread*") : pile->stack;
    const struct ht_sampled_stack *script = outside(stack, "python* libpython*");

    return (script->function->is_python ? script : stack)->function;
}

static char *name_of(const struct ht_sampled_function *function)
{
    return ht_format(function->is_python ? "%s (%s)" : "%s", function->name,
                     ht_source_name(function->file));
}

static void add_pile(struct ht_tally *tally, const struct pile *pile)
{
    char *at_work = name_of(function_at_work(pile));
    uint64_t time = pile->count * pile->period_ns;
    struct ht_map seen = {0};

    for (const struct ht_sampled_stack *stack = pile->stack; stack; stack = stack->caller) {
        char *name = name_of(stack->function);
        size_t known = seen.keys.count;
        struct ht_row row = {
            pile->waiting ? HT_SECTION_WAITING : HT_SECTION_RUNNING,
            pile->group,
            stack->function->is_python ? "python" : "native",
            name,
            .totals = {pile->count, pile->count, .total = time,
                       .self = strcmp(name, at_work) == 0 ? time : 0},
        };

        /* Recursion counts once. */
        if (ht_map_add(&seen, name, strlen(name)) == known)
            ht_rows_add(&tally->rows, &row);
        free(name);
    }
    ht_map_free(&seen);
    free(at_work);
}

static bool has_an_api(const struct ht_schema *schema)
{
    HT_EACH (class, schema->classes) {
        if (!(*class)->is_own)
            return true;
    }
    return false;
}

/* The heading counts those that made calls. On a host with no calls, it counts those sampled. */
static void count_thread(struct ht_tally *tally, const struct ht_sampled_thread *thread,
                         bool has_calls)
{
    int64_t key[] = {(intptr_t)thread->host, thread->pid, thread->tid};

    if (thread->rank >= 0)
        ht_map_add(&tally->seen_ranks, &thread->rank, sizeof thread->rank);
    if (!has_calls) {
        ht_map_add(&tally->seen_processes, key, 2 * sizeof *key);
        ht_map_add(&tally->seen_threads, key, sizeof key);
    }
}

void ht_tally_add_sampler(struct ht_tally *tally, struct ht_cursor *cursor)
{
    bool has_calls = has_an_api(cursor->stream->host->schema);
    struct ht_samples samples = {0};
    struct ht_dict piles = {0};
    struct ht_record record;
    struct ht_sample sample;
    struct pile key;

    do {
        while (ht_cursor_next_in_packet(cursor, &record)) {
            if (!ht_samples_take(&samples, cursor, &record, &sample))
                continue;
            count_thread(tally, sample.thread, has_calls);
            memset(&key, 0, sizeof key);
            set_group(&key.group, tally->options.by, sample.thread);
            key.stack = sample.stack;
            key.period_ns = sample.thread->period_ns;
            key.waiting = sample.waiting;

            struct pile *pile = ht_dict_add(&piles, &key, sizeof key, sizeof key);
            key.count = pile->count + sample.count;
            memcpy(pile, &key, sizeof key);
        }
        tally->events += cursor->index - cursor->packet->first_event;
    } while (ht_cursor_next_packet(cursor));
    HT_EACH (pile, piles.values)
        add_pile(tally, *pile);
    ht_dict_free(&piles);
    ht_samples_free(&samples);
}

static void add_cells(struct ht_text_table *table, const char *name, const struct ht_totals *totals,
                      uint64_t whole)
{
    char share[32];

    sprintf(share, "%.1f%%", 100.0 * (double)totals->self / (double)HT_MAX(whole, 1U));
    ht_table_add(table, name);
    ht_table_add(table, ht_duration(totals->self).text);
    ht_table_add(table, share);
    ht_table_add(table, totals->calls ? ht_duration(totals->total).text : "");
    ht_table_add(table, totals->calls ? ht_count(totals->calls).text : "");
}

void ht_tally_write_samples(const struct ht_tally *tally, const struct ht_tally_table *source,
                            struct ht_out *out)
{
    const struct ht_column columns[] = {{ht_section_titles[source->section], true, 0},
                                        {"Self", false, 0},
                                        {"Share", false, 1},
                                        {"With callees", false, 2},
                                        {"Samples", false, 3}};
    struct ht_text_table table = {.columns = columns, .column_count = HT_COUNT(columns)};
    struct ht_selection rows = ht_tally_select(
        tally, source, HT_ALL_ROWS, tally->options.top ? tally->options.top : ROWS_UNLESS_ASKED);
    size_t shown = rows.largest.count;
    uint64_t whole = rows.sum.self;
    char more[48];

    while (!tally->options.top && shown > 1 &&
           !ht_rows_totals(&tally->rows, rows.largest.items[shown - 1]).self)
        shown--;
    for (size_t i = 0; i < shown; i++) {
        struct ht_row row = ht_rows_get(&tally->rows, rows.largest.items[i]);

        add_cells(&table, row.name, &row.totals, whole);
    }
    sprintf(more, "(%s more)", ht_count(rows.count - shown).text);
    if (shown < rows.count)
        add_cells(&table, more,
                  &(struct ht_totals){.self = ht_selection_rest(tally, &rows, shown).self}, whole);
    add_cells(&table, "Total", &(struct ht_totals){.self = whole}, whole);
    free(rows.largest.items);
    ht_out_char(out, '\n');
    ht_table_print(&table, out);
}
