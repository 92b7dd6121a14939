/* Dividing a tally's rows into tables, and choosing the rows that a table shows. */
#include "analysis/tally.h"

#include <string.h>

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

static int compare_kinds(const void *left, const void *right, void *rows)
{
    return compare_places(ht_rows_kind(rows, *(const uint32_t *)left),
                          ht_rows_kind(rows, *(const uint32_t *)right));
}

/* Makes the tables, with no rows yet. Returns the table of each kind, for the caller to free. */
static uint32_t *list_tables(struct ht_tally *tally)
{
    struct ht_top kinds = {.compare = compare_kinds, .context = &tally->rows};
    uint32_t *table_of = ht_zalloc(tally->rows.kinds.keys.count * sizeof *table_of);
    const struct ht_row *previous = NULL;

    for (uint32_t kind = 0; kind < tally->rows.kinds.keys.count; kind++)
        ht_top_offer(&kinds, kind);
    ht_top_finish(&kinds);
    tally->tables.count = 0;
    HT_EACH (number, kinds.kept) {
        const struct ht_row *kind = ht_rows_kind(&tally->rows, *number);

        if (!previous || compare_places(previous, kind) != 0)
            HT_PUSH(tally->tables, (struct ht_tally_table){kind->section, &kind->group, 0, 0});
        table_of[*number] = (uint32_t)tally->tables.count - 1;
        tally->has_python |= kind->file != NULL;
        tally->has_sent |= kind->section == HT_SECTION_SENT;
        previous = kind;
    }
    free(kinds.kept.items);
    return table_of;
}

void ht_tally_make_tables(struct ht_tally *tally)
{
    uint32_t *table_of = list_tables(tally), count = ht_rows_count(&tally->rows), end = 0;
    struct ht_tally_table *tables = tally->tables.items;

    for (uint32_t row = 0; tables && row < count; row++)
        tables[table_of[ht_rows_kind_of(&tally->rows, row)]].count++;
    HT_EACH (table, tally->tables)
        table->first = end += table->count;
    tally->by_table = ht_resize(tally->by_table, count * sizeof *tally->by_table);
    for (uint32_t row = count; tables && row-- > 0;)
        tally->by_table[--tables[table_of[ht_rows_kind_of(&tally->rows, row)]].first] = row;
    free(table_of);
}

struct ranking {
    const struct ht_rows *rows;
    enum ht_section section;
    bool by_self;
};

static int compare_sizes(const void *left, const void *right, void *context)
{
    const struct ranking *ranking = context;
    uint32_t numbers[] = {*(const uint32_t *)left, *(const uint32_t *)right};
    struct ht_totals a = ht_rows_totals(ranking->rows, numbers[0]);
    struct ht_totals b = ht_rows_totals(ranking->rows, numbers[1]);
    int order = ranking->section == HT_SECTION_SENT ? HT_ORDER(b.sent, a.sent) : 0;

    if (!order && ht_section_counts_bytes(ranking->section))
        order = HT_ORDER(b.bytes, a.bytes);
    order = order || !ranking->by_self ? order : HT_ORDER(b.self, a.self);
    order = order ? order : HT_ORDER(b.total, a.total);
    if (order)
        return order;

    struct ht_row rows[] = {ht_rows_get(ranking->rows, numbers[0]),
                            ht_rows_get(ranking->rows, numbers[1])};
    return ht_rows_compare_names(&rows[0], &rows[1]);
}

struct ht_selection ht_tally_select(const struct ht_tally *tally,
                                    const struct ht_tally_table *table, enum ht_which_rows which,
                                    size_t limit)
{
    struct ranking ranking = {&tally->rows, table->section,
                              table->section >= HT_SECTION_RUNNING || which == HT_PYTHON_ROWS};
    struct ht_top top = {.limit = limit, .compare = compare_sizes, .context = &ranking};
    struct ht_selection selection = {0};

    for (uint32_t i = table->first; i < table->first + table->count; i++) {
        struct ht_row row = ht_rows_get(&tally->rows, tally->by_table[i]);

        if (which != HT_ALL_ROWS && (row.file != NULL) != (which == HT_PYTHON_ROWS))
            continue;
        if (which == HT_OTHER_ROWS && row.section == HT_SECTION_SENT && !row.totals.sent)
            continue;
        selection.api = !selection.count++ || selection.api == row.api ? row.api : NULL;
        ht_totals_add(&selection.sum, &row.totals);
        ht_top_offer(&top, tally->by_table[i]);
    }
    ht_top_finish(&top);
    selection.largest = top.kept;
    return selection;
}

struct ht_totals ht_selection_rest(const struct ht_tally *tally,
                                   const struct ht_selection *selection, size_t shown)
{
    struct ht_totals rest = selection->sum;

    for (size_t i = 0; i < shown; i++) {
        struct ht_totals row = ht_rows_totals(&tally->rows, selection->largest.items[i]);

        ht_totals_subtract(&rest, &row);
    }
    return rest;
}
