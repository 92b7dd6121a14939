/*
 * Share N of a tally has every host whose number is N modulo the count of shares, so that each
 * opens only its own. If there are more shares than hosts, several divide one host's streams.
 */
#include "analysis/tally_shares.h"

#define NO_HOST UINT64_MAX

static void put(struct ht_out *out, uint64_t number)
{
    ht_out_bytes(out, &number, sizeof number);
}

static void put_text(struct ht_out *out, const char *text)
{
    put(out, text ? strlen(text) + 1 : 0);
    if (text)
        ht_out_bytes(out, text, strlen(text) + 1);
}

static void take_bytes(const char **at, void *bytes, size_t size)
{
    memcpy(bytes, *at, size);
    *at += size;
}

static uint64_t take(const char **at)
{
    uint64_t number;

    take_bytes(at, &number, sizeof number);
    return number;
}

static const char *take_text(const char **at)
{
    size_t size = take(at);

    *at += size;
    return size ? *at - size : NULL;
}

static char *bytes_of(struct ht_out *out, size_t *size)
{
    ht_out_flush(out);
    *size = out->text_size;
    return out->text;
}

void ht_shares_open(struct ht_tally_shares *shares, size_t count, struct ht_tally *tally,
                    const struct ht_trace *trace, const struct ht_tally_options *options)
{
    *tally = (struct ht_tally){.options = *options};
    *shares = (struct ht_tally_shares){tally, count, {0}};
    HT_EACH (stream, trace->streams) {
        if (stream == trace->streams.items || stream->host != stream[-1].host)
            HT_PUSH(shares->hosts, stream->host);
    }
}

void ht_shares_close(struct ht_tally_shares *shares)
{
    free(shares->hosts.items);
}

/* The share's host numbered `n`, from 0; or NULL. */
static struct ht_host *host_of(const struct ht_tally_shares *shares, size_t share, uint64_t n)
{
    size_t hosts = shares->hosts.count;

    if (n >= hosts || share % hosts + n * shares->count >= hosts)
        return NULL;
    return shares->hosts.items[share % hosts + n * shares->count];
}

char *ht_share_task(const struct ht_tally_shares *shares, size_t share, size_t *size)
{
    size_t hosts = HT_MAX(shares->hosts.count, 1U);
    const struct ht_host *host;
    struct ht_out out;

    ht_out_open(&out, HT_OUT_MEMORY);
    put(&out, share / hosts);
    put(&out, (shares->count - share % hosts + hosts - 1) / hosts);
    for (size_t n = 0; (host = host_of(shares, share, n)); n++)
        put_text(&out, host->folder);
    put_text(&out, NULL);
    return bytes_of(&out, size);
}

static void put_host(struct ht_out *out, const struct ht_map *numbers, const void *address)
{
    size_t number = ht_map_find(numbers, address, sizeof(void *));

    put(out, number == HT_MAP_MISSING ? NO_HOST : number);
}

/* The keys of processes and threads begin with their host's address. */
static void put_keys(struct ht_out *out, const struct ht_map *keys, const struct ht_map *numbers)
{
    size_t skipped = numbers ? sizeof(void *) : 0;

    put(out, keys->keys.count);
    HT_EACH (key, keys->keys) {
        if (numbers)
            put_host(out, numbers, key->bytes);
        put(out, key->size - skipped);
        ht_out_bytes(out, key->bytes + skipped, key->size - skipped);
    }
}

static void put_result(struct ht_out *out, const struct ht_tally *tally,
                       const struct ht_trace *trace)
{
    struct ht_map numbers = {0};

    put(out, trace->problems);
    put(out, tally->events);
    put(out, tally->has_python_lines);
    HT_EACH (host, trace->hosts) {
        ht_map_add(&numbers, (const void *)host, sizeof(void *));
        put(out, (*host)->events_missing);
        put(out, (*host)->events_discarded);
        put(out, (*host)->events_dropped);
    }
    put_keys(out, &tally->seen_processes, &numbers);
    put_keys(out, &tally->seen_threads, &numbers);
    put_keys(out, &tally->seen_ranks, NULL);
    put(out, tally->rows.count);
    HT_EACH (row, tally->rows) {
        const struct ht_group *group = &row->group;
        const char *texts[] = {row->api,     row->name,   row->file,
                               group->range, group->file, group->function};

        ht_out_bytes(out, row, offsetof(struct ht_row, spread));
        put_host(out, &numbers, (const void *)&group->host);
        for (size_t i = 0; i < HT_COUNT(texts); i++)
            put_text(out, texts[i]);
    }
    ht_map_free(&numbers);
}

static void read_part(struct ht_out *out, struct ht_trace *trace, uint64_t part, uint64_t parts,
                      const struct ht_tally_options *options)
{
    __auto_type all = trace->streams;
    struct ht_tally tally;

    memset(&trace->streams, 0, sizeof trace->streams);
    HT_EACH (stream, all) {
        if (stream->number % parts == part)
            HT_PUSH(trace->streams, *stream);
    }

    /* What opening it showed has been said and counted already. */
    trace->problems = 0;
    trace->quiet = false;
    ht_tally_read(&tally, trace, options);
    put_result(out, &tally, trace);
    ht_tally_free(&tally);
    free(trace->streams.items);
    trace->streams = all;
}

char *ht_share_work(const char *task, const struct ht_tally_options *options, size_t *size)
{
    uint64_t part = take(&task), parts = take(&task);
    ht_paths folders = {0};
    struct ht_out out;

    for (const char *folder; (folder = take_text(&task));)
        HT_PUSH(folders, (char *)folder);

    struct ht_trace *trace = ht_trace_open_hosts(&folders);
    ht_out_open(&out, HT_OUT_MEMORY);
    if (trace && trace->hosts.count == folders.count)
        read_part(&out, trace, part, parts, options);
    if (trace)
        ht_trace_close(trace);
    free(folders.items);
    return bytes_of(&out, size);
}

static void take_keys(const char **at, struct ht_map *keys, const struct ht_tally_shares *shares,
                      size_t share)
{
    for (uint64_t count = take(at); count > 0; count--) {
        size_t skipped = shares ? sizeof(void *) : 0;
        intptr_t key[4] = {shares ? (intptr_t)host_of(shares, share, take(at)) : 0};
        size_t size = take(at);

        take_bytes(at, (char *)key + skipped, size);
        ht_map_add(keys, key, skipped + size);
    }
}

void ht_share_add(struct ht_tally_shares *shares, size_t share, struct ht_trace *trace,
                  const char *result)
{
    struct ht_tally *tally = shares->tally;
    const char **at = &result;
    struct ht_host *host;

    trace->problems += (unsigned)take(at);
    tally->events += take(at);
    tally->has_python_lines |= take(at) != 0;
    for (size_t n = 0; (host = host_of(shares, share, n)); n++) {
        host->events_missing += take(at);
        host->events_discarded += take(at);
        host->events_dropped += take(at);
    }
    take_keys(at, &tally->seen_processes, shares, share);
    take_keys(at, &tally->seen_threads, shares, share);
    take_keys(at, &tally->seen_ranks, NULL, share);
    for (uint64_t count = take(at); count > 0; count--) {
        struct ht_row row = {0};
        struct ht_group *group = &row.group;
        const char **texts[] = {&row.api,      &row.name,    &row.file,
                                &group->range, &group->file, &group->function};

        take_bytes(at, &row, offsetof(struct ht_row, spread));
        group->host = host_of(shares, share, take(at));
        for (size_t i = 0; i < HT_COUNT(texts); i++)
            *texts[i] = take_text(at);
        ht_tally_add_row(tally, &row);
    }
}
