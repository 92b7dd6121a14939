/* The ids, texts, hosts and times that rows refer to. */
#include "compat/rpd/rows.h"
#include "util/escape.h"

/* Arguments often repeat, but need not, so only so many are remembered. */
#define ARGUMENTS_KEPT 16384

int64_t ht_rpd_next_id(struct ht_rpd_rows *rows, const struct ht_traced_process *process,
                       enum ht_rpd_table table)
{
    struct ht_rpd_ids *ids =
        ht_dict_add(&rows->sessions, &process->index, sizeof process->index, sizeof *ids);

    if (HT_UNLIKELY(!ids->last[HT_RPD_STRING] || (uint32_t)ids->last[table] == UINT32_MAX)) {
        int64_t base = ht_rpd_take_session(rows->rpd);

        /* RPD's own tracer takes the first text of the first session for the empty one. */
        *ids = (struct ht_rpd_ids){{base + 1, base + 1, base, base}};
        for (enum ht_rpd_table texts = HT_RPD_STRING; texts <= HT_RPD_USTRING; texts++)
            HT_RPD_INSERT(rows->rpd, texts, HT_RPD_NUMBER(base + 1), HT_RPD_TEXT(""));
    }
    return ++ids->last[table];
}

/* Python's sqlite3, which RPD's tools use, raises an exception on text that is not UTF-8. */
static char *as_utf8(const char *text, size_t size)
{
    char *clean = ht_resize(NULL, 3 * size + 1), *end = clean;

    for (size_t at = 0, length; at < size; at += HT_MAX(length, 1U)) {
        length =
            (uint8_t)text[at] < 0x80 ? 1 : ht_utf8_decode(text + at, size - at, &(uint32_t){0});
        if (length == 1 && text[at])
            *end++ = text[at];
        else
            end = length > 1 ? mempcpy(end, text + at, length) : stpcpy(end, "\xEF\xBF\xBD");
    }
    *end = '\0';
    return clean;
}

int64_t ht_rpd_text_id(struct ht_rpd_rows *rows, const struct ht_traced_process *process,
                       enum ht_rpd_table table, const char *text, size_t size)
{
    struct ht_rpd_texts *known = &rows->texts[table];

    if (table == HT_RPD_USTRING && known->ids.count == ARGUMENTS_KEPT) {
        ht_map_free(&known->texts);
        known->ids.count = 0;
    }

    size_t number = ht_map_add(&known->texts, text, size);
    if (number == known->ids.count) {
        int64_t id = ht_rpd_next_id(rows, process, table);
        char *clean = as_utf8(text, size);

        if (size)
            HT_RPD_INSERT(rows->rpd, table, HT_RPD_NUMBER(id), HT_RPD_TEXT(clean));
        HT_PUSH(known->ids, size ? id : id >> 32 << 32 | 1);
        free(clean);
    }
    return known->ids.items[number];
}

int64_t ht_rpd_node(struct ht_rpd_rows *rows, const struct ht_host *host)
{
    struct ht_host *const *hosts = rows->steps->trace->hosts.items;

    if (host != rows->host) {
        for (rows->node = 0; hosts[rows->node] != host;)
            rows->node++;
        rows->host = host;
    }
    return rows->node;
}

int64_t ht_rpd_time(const struct ht_rpd_rows *rows, uint64_t time_ns)
{
    const struct ht_clock_sample *origin = &rows->steps->trace->hosts.items[0]->preamble.origin;

    return (int64_t)(time_ns - origin->realtime_ns + origin->monotonic_ns);
}
