/*
 * Share N of a tally has every host whose number is N modulo the count of shares, so that each
 * opens only its own. If there are more shares than hosts, several divide one host's streams.
 */
#include "analysis/tally_shares.h"

#include "analysis/tally_bytes.h"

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
    ht_pack_number(&out, share / hosts);
    ht_pack_number(&out, (shares->count - share % hosts + hosts - 1) / hosts);
    for (size_t n = 0; (host = host_of(shares, share, n)); n++)
        ht_pack_text(&out, host->folder);
    ht_pack_text(&out, NULL);
    return bytes_of(&out, size);
}

static void put_result(struct ht_out *out, const struct ht_tally *tally,
                       const struct ht_trace *trace)
{
    ht_pack_number(out, trace->problems);
    HT_EACH (host, trace->hosts) {
        ht_pack_number(out, (*host)->events_missing);
        ht_pack_number(out, (*host)->events_discarded);
        ht_pack_number(out, (*host)->events_dropped);
    }
    ht_tally_pack(out, tally, trace->hosts.items, trace->hosts.count);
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
    uint64_t part = ht_unpack_number(&task), parts = ht_unpack_number(&task);
    ht_paths folders = {0};
    struct ht_out out;

    for (const char *folder; (folder = ht_unpack_text(&task));)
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

void ht_share_add(struct ht_tally_shares *shares, size_t share, struct ht_trace *trace,
                  const char *result)
{
    HT_VECTOR(struct ht_host *) hosts = {0};

    trace->problems += (unsigned)ht_unpack_number(&result);
    for (struct ht_host *host; (host = host_of(shares, share, hosts.count));) {
        host->events_missing += ht_unpack_number(&result);
        host->events_discarded += ht_unpack_number(&result);
        host->events_dropped += ht_unpack_number(&result);
        HT_PUSH(hosts, host);
    }
    ht_tally_unpack(&result, shares->tally, hosts.items, hosts.count);
    free(hosts.items);
}
