/* Saying what a trace lacks, and why. */
#include "reader/trace.h"
#include "reader/version.h"
#include "util/report.h"
#include "util/table.h"

#include <stdarg.h>
#include <stdio.h>

#define PROBLEMS_SHOWN 20

void ht_trace_problem(struct ht_trace *trace, const char *format, ...)
{
    unsigned earlier = trace->problems++;
    char text[2048];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (earlier <= PROBLEMS_SHOWN && !trace->quiet)
        ht_report("%s", earlier < PROBLEMS_SHOWN ? text : "further damage is not listed");
}

/* While a run is `live`, device work that has not finished is still to come. */
static bool report_page(const struct ht_session_page *page, const char *folder, bool live)
{
    bool lacks_times = page->device_pending > 0 && !live;

    for (size_t i = 0; i < HT_SESSION_WARNINGS; i++) {
        if (page->warnings[i].text[0])
            ht_report("%.*s", (int)sizeof page->warnings[i].text, page->warnings[i].text);
    }
    if (lacks_times)
        ht_report("%s: no times for %s device operation%s that a process never saw finish", folder,
                  ht_count((uint64_t)page->device_pending).text,
                  page->device_pending > 1 ? "s" : "");
    if (page->lost && page->loss_errno == ENODATA)
        ht_report("%s: a device gave no usable times; %s events lost", folder,
                  ht_count(page->lost).text);
    else if (page->lost && page->loss_errno == HT_REACHED_MAX_SIZE)
        ht_report("%s reached its --max-size of %s; %s events lost", folder,
                  ht_size(page->max_size).text, ht_count(page->lost).text);
    else if (page->lost)
        ht_report("cannot write %s: %s; %s events lost", folder, strerror((int)page->loss_errno),
                  ht_count(page->lost).text);
    return page->lost || page->truncated || lacks_times;
}

bool ht_session_report(const struct ht_session_page *page, const char *folder)
{
    return report_page(page, folder, false);
}

uint64_t ht_trace_conclude(struct ht_trace *trace)
{
    uint64_t lost = 0;

    HT_EACH (each, trace->hosts) {
        const struct ht_host *host = *each;
        uint64_t counted = host->session ? host->session->lost : 0;
        char problem[HT_VERSION_PROBLEM];

        if (ht_version_find_later(host->folder, problem))
            ht_trace_problem(trace, "%s", problem);
        if (host->session && report_page(host->session, host->folder, host->live))
            trace->problems++;
        else if (host->events_discarded)
            ht_trace_problem(trace, "%s: %s events were lost while recording", host->folder,
                             ht_count(host->events_discarded).text);
        if (host->events_dropped && !trace->quiet)
            ht_report("%s: --ring has dropped %s older events", host->folder,
                      ht_count(host->events_dropped).text);
        lost += HT_MAX(counted, host->events_discarded) + host->events_missing;
    }
    return lost;
}
