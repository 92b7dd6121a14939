/* Packing a tally's rows into their store, and unpacking them. */
#include "analysis/tally_rows.h"

#include <string.h>

const char *const ht_section_names[] = {"host", "device", "memory", "memory", "running", "waiting"};
const char *const ht_section_titles[] = {
    "Host calls", "Device work",           "Memory traffic",
    "Bytes sent", "Sampled while running", "Sampled while waiting"};

/* The totals of one call that went well and moved nothing, which is what most rare names have. */
struct ht_brief_totals {
    uint64_t total, self;
};

/* As a brief's `self`, this says that its `total` is the place of the row's whole totals. */
#define SEE_TOTALS UINT64_MAX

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
    sum->sent = saturating_sum(sum->sent, more->sent);
}

void ht_totals_subtract(struct ht_totals *sum, const struct ht_totals *part)
{
    sum->min = sum->max = 0;
    sum->calls -= part->calls;
    sum->returned -= part->returned;
    sum->failed -= part->failed;
    sum->total -= HT_MIN(part->total, sum->total);
    sum->self -= HT_MIN(part->self, sum->self);
    sum->bytes -= HT_MIN(part->bytes, sum->bytes);
    sum->sent -= HT_MIN(part->sent, sum->sent);
}

static struct ht_totals expand(struct ht_brief_totals brief)
{
    return (struct ht_totals){1, 1, 0, brief.total, brief.self, brief.total, brief.total, 0, 0};
}

static const char *keep(struct ht_rows *rows, const char *text)
{
    return text ? ht_map_intern(&rows->texts, text, strlen(text)) : NULL;
}

/* A kind's bytes are a key, padding and all. */
static void make_kind(struct ht_rows *rows, const struct ht_row *row, struct ht_row *kind)
{
    memset(kind, 0, sizeof *kind);
    kind->section = row->section;
    kind->group = row->group;
    kind->group.range = keep(rows, row->group.range);
    kind->group.file = keep(rows, row->group.file);
    kind->group.function = keep(rows, row->group.function);
    kind->api = keep(rows, row->api);
    kind->file = keep(rows, row->file);
    kind->line = row->line;
}

static void make_key(struct ht_rows *rows, uint32_t kind, const char *name)
{
    size_t length = strlen(name);

    rows->key.count = sizeof kind + length;
    while (rows->key.capacity < rows->key.count)
        rows->key.items = ht_vector_grow(rows->key.items, &rows->key.capacity, 1);
    memcpy(mempcpy(rows->key.items, &kind, sizeof kind), name, length);
}

static void set_totals(struct ht_rows *rows, uint32_t number, const struct ht_totals *totals)
{
    struct ht_brief_totals *brief = &rows->briefs.items[number];
    struct ht_totals as_brief = expand((struct ht_brief_totals){totals->total, totals->self});

    if (brief->self == SEE_TOTALS) {
        rows->totals.items[brief->total] = *totals;
    } else if (totals->self != SEE_TOTALS && memcmp(totals, &as_brief, sizeof as_brief) == 0) {
        *brief = (struct ht_brief_totals){totals->total, totals->self};
    } else {
        *brief = (struct ht_brief_totals){rows->totals.count, SEE_TOTALS};
        HT_PUSH(rows->totals, *totals);
    }
}

uint32_t ht_rows_add(struct ht_rows *rows, const struct ht_row *row)
{
    struct ht_totals sum = {0};
    struct ht_row kind;

    make_kind(rows, row, &kind);
    make_key(rows, (uint32_t)ht_map_add(&rows->kinds, &kind, sizeof kind), row->name);

    uint32_t number = (uint32_t)ht_map_add(&rows->keys, rows->key.items, rows->key.count);
    if (number == rows->briefs.count)
        HT_PUSH(rows->briefs, (struct ht_brief_totals){0});
    else
        sum = ht_rows_totals(rows, number);
    ht_totals_add(&sum, &row->totals);
    set_totals(rows, number, &sum);
    return number;
}

void ht_rows_count_late_ends(struct ht_rows *rows)
{
    HT_EACH (totals, rows->totals)
        totals->calls = HT_MAX(totals->calls, totals->returned);
}

uint32_t ht_rows_find(struct ht_rows *rows, const struct ht_row *row)
{
    struct ht_row kind;

    /* A missing kind gives a number that no key has. */
    make_kind(rows, row, &kind);
    make_key(rows, (uint32_t)ht_map_find(&rows->kinds, &kind, sizeof kind), row->name);
    return (uint32_t)ht_map_find(&rows->keys, rows->key.items, rows->key.count);
}

struct ht_totals ht_rows_totals(const struct ht_rows *rows, uint32_t number)
{
    struct ht_brief_totals brief = rows->briefs.items[number];

    return brief.self == SEE_TOTALS ? rows->totals.items[brief.total] : expand(brief);
}

uint32_t ht_rows_kind_of(const struct ht_rows *rows, uint32_t number)
{
    return *(const uint32_t *)rows->keys.keys.items[number].bytes;
}

struct ht_row ht_rows_get(const struct ht_rows *rows, uint32_t number)
{
    struct ht_row row = *ht_rows_kind(rows, ht_rows_kind_of(rows, number));

    row.name = rows->keys.keys.items[number].bytes + sizeof(uint32_t);
    row.totals = ht_rows_totals(rows, number);
    return row;
}

int ht_rows_compare_names(const struct ht_row *a, const struct ht_row *b)
{
    int order = a->api == b->api ? 0 : strcmp(a->api, b->api);

    order = order ? order : strcmp(a->name, b->name);
    order = order ? order : strverscmp(a->file ? a->file : "", b->file ? b->file : "");
    return order ? order : HT_ORDER(a->line, b->line);
}

bool ht_rows_ungroup(struct ht_rows *rows)
{
    struct ht_map kinds = {0};
    struct ht_row kind;

    HT_EACH (grouped, rows->kinds.keys) {
        memcpy(&kind, grouped->bytes, sizeof kind);
        memset(&kind.group, 0, sizeof kind.group);
        ht_map_add(&kinds, &kind, sizeof kind);
    }

    /* If no two kinds have merged, each has kept its number, and the rows' keys still hold. */
    bool distinct = kinds.keys.count == rows->kinds.keys.count;
    ht_map_free(distinct ? &rows->kinds : &kinds);
    if (distinct)
        rows->kinds = kinds;
    return distinct;
}

void ht_rows_free(struct ht_rows *rows)
{
    ht_map_free(&rows->texts);
    ht_map_free(&rows->kinds);
    ht_map_free(&rows->keys);
    free(rows->briefs.items);
    free(rows->totals.items);
    free(rows->key.items);
    *rows = (struct ht_rows){0};
}
