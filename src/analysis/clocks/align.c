/* Aligning a trace's clocks as it is opened, and saying where that cannot be done. */
#include "analysis/clocks/clocks.h"
#include "reader/aids.h"
#include "util/report.h"

/* A host with no events, such as one that only ran mpirun, has no times to be wrong. */
static void report_unlinked(const struct ht_trace *trace, const struct ht_links *links)
{
    bool *linked = ht_zalloc(trace->hosts.count * sizeof *linked);
    const struct ht_stream *stream = trace->streams.items, *end = stream + trace->streams.count;
    const char *example = NULL;
    size_t alone = 0, with_events = 0;

    HT_EACH (each, links->links.values) {
        const struct ht_link *link = *each;

        linked[link->from] = linked[link->to] = true;
    }
    for (size_t i = 0; i < trace->hosts.count && stream < end; i++) {
        const struct ht_host *host = trace->hosts.items[i];

        with_events += stream->host == host;
        if (stream->host == host && !linked[i] && !alone++)
            example = host->preamble.hostname;
        while (stream < end && stream->host == host)
            stream++;
    }
    if (alone == with_events && alone > 1)
        ht_report("hosts' clocks are taken as they are, since no MPI message links them");
    else if (alone && with_events > 1)
        ht_report("no MPI message links %s%s to the other hosts, so %s taken as %s", example,
                  alone > 1 ? " and others" : "", alone > 1 ? "their clocks are" : "its clock is",
                  alone > 1 ? "they are" : "it is");
    free(linked);
}

static void align(struct ht_trace *trace)
{
    struct ht_links links;

    ht_links_gather(&links, trace);
    if (links.broken && !ht_links_solve(&links, trace))
        ht_report("hosts' clocks are taken as they are, since no steady drift fits their messages; "
                  "some arrive before they are sent");
    else if (trace->streams.count)
        report_unlinked(trace, &links);
    ht_links_free(&links);
}

static const struct ht_reader_aid aid = {.align = align};
HT_REGISTER(aids, aid);
