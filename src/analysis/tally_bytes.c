/* Packing a tally's counts and rows, with each host's address replaced by its number. */
#include "analysis/tally_bytes.h"

void ht_pack_number(struct ht_out *out, uint64_t number)
{
    ht_out_bytes(out, &number, sizeof number);
}

void ht_pack_text(struct ht_out *out, const char *text)
{
    ht_pack_number(out, text ? strlen(text) + 1 : 0);
    if (text)
        ht_out_bytes(out, text, strlen(text) + 1);
}

void ht_unpack_bytes(const char **at, void *bytes, size_t size)
{
    memcpy(bytes, *at, size);
    *at += size;
}

uint64_t ht_unpack_number(const char **at)
{
    uint64_t number;

    ht_unpack_bytes(at, &number, sizeof number);
    return number;
}

const char *ht_unpack_text(const char **at)
{
    size_t size = ht_unpack_number(at);

    *at += size;
    return size ? *at - size : NULL;
}

static void pack_host(struct ht_out *out, const struct ht_map *numbers, const void *address)
{
    ht_pack_number(out, ht_map_find(numbers, address, sizeof(void *)));
}

static struct ht_host *unpack_host(const char **at, struct ht_host *const *hosts, size_t count)
{
    uint64_t number = ht_unpack_number(at);

    return number < count ? hosts[number] : NULL;
}

/* The keys of processes and threads begin with their host's address. */
static void pack_keys(struct ht_out *out, const struct ht_map *keys, const struct ht_map *numbers)
{
    size_t skipped = numbers ? sizeof(void *) : 0;

    ht_pack_number(out, keys->keys.count);
    HT_EACH (key, keys->keys) {
        if (numbers)
            pack_host(out, numbers, key->bytes);
        ht_pack_number(out, key->size - skipped);
        ht_out_bytes(out, key->bytes + skipped, key->size - skipped);
    }
}

static void unpack_keys(const char **at, struct ht_map *keys, struct ht_host *const *hosts,
                        size_t host_count)
{
    for (uint64_t count = ht_unpack_number(at); count > 0; count--) {
        size_t skipped = hosts ? sizeof(void *) : 0;
        intptr_t key[4] = {hosts ? (intptr_t)unpack_host(at, hosts, host_count) : 0};
        size_t size = ht_unpack_number(at);

        ht_unpack_bytes(at, (char *)key + skipped, size);
        ht_map_add(keys, key, skipped + size);
    }
}

void ht_tally_pack(struct ht_out *out, const struct ht_tally *tally, struct ht_host *const *hosts,
                   size_t host_count)
{
    struct ht_map numbers = {0};

    for (size_t i = 0; i < host_count; i++)
        ht_map_add(&numbers, (const void *)&hosts[i], sizeof(void *));
    ht_pack_number(out, tally->span_ns);
    ht_pack_number(out, tally->events);
    ht_pack_number(out, tally->has_python_lines);
    pack_keys(out, &tally->seen_processes, &numbers);
    pack_keys(out, &tally->seen_threads, &numbers);
    pack_keys(out, &tally->seen_ranks, NULL);
    ht_pack_number(out, ht_rows_count(&tally->rows));
    for (uint32_t number = 0; number < ht_rows_count(&tally->rows); number++) {
        struct ht_row row = ht_rows_get(&tally->rows, number);
        const struct ht_group *group = &row.group;
        const char *texts[] = {row.api,      row.name,    row.file,
                               group->range, group->file, group->function};

        ht_out_bytes(out, &row, sizeof row);
        pack_host(out, &numbers, (const void *)&group->host);
        for (size_t i = 0; i < HT_COUNT(texts); i++)
            ht_pack_text(out, texts[i]);
    }
    ht_map_free(&numbers);
}

void ht_tally_unpack(const char **at, struct ht_tally *tally, struct ht_host *const *hosts,
                     size_t host_count)
{
    uint64_t span_ns = ht_unpack_number(at);

    tally->span_ns = HT_MAX(tally->span_ns, span_ns);
    tally->events += ht_unpack_number(at);
    tally->has_python_lines |= ht_unpack_number(at) != 0;
    unpack_keys(at, &tally->seen_processes, hosts, host_count);
    unpack_keys(at, &tally->seen_threads, hosts, host_count);
    unpack_keys(at, &tally->seen_ranks, NULL, 0);
    for (uint64_t count = ht_unpack_number(at); count > 0; count--) {
        struct ht_row row = {0};
        struct ht_group *group = &row.group;
        const char **texts[] = {&row.api,      &row.name,    &row.file,
                                &group->range, &group->file, &group->function};

        ht_unpack_bytes(at, &row, sizeof row);
        group->host = unpack_host(at, hosts, host_count);
        for (size_t i = 0; i < HT_COUNT(texts); i++)
            *texts[i] = ht_unpack_text(at);
        ht_rows_add(&tally->rows, &row);
    }
}
