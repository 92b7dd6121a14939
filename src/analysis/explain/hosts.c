/* Whether each host has finished, is still running, or has fallen silent. */
#include "analysis/explain/hang.h"

#include "launch/requests.h"
#include "launch/stopped.h"
#include "session/clock.h"
#include "session/process_log.h"

#include <unistd.h>

#define PATIENCE (3 * HT_SECOND)
#define HOSTS_NAMED 8

HT_REGISTRY(services);

static const struct ht_rule silent_host = {"silent-host", HT_SEVERITY_WARNING,
                                           "A host neither finished its part nor answers"};

static void answer(const struct ht_session *session, const char *argument, struct ht_out *out)
{
    (void)argument;

    /* With no launcher and no stream, no lock shows whether the run goes on. */
    if (ht_log_stopped_processes(session) || session->page->launchers || session->page->streams)
        ht_out_text(out, "yes");
}

static const struct ht_service service = {"alive", answer};
HT_REGISTER(services, service);

static void note_answer(const struct ht_answer *reply, void *alive)
{
    if (reply->state == HT_HOST_ANSWERED && reply->size)
        ht_map_add(alive, reply->host, strlen(reply->host));
}

/* A process that was preloaded by hand has no launcher to finish its host, or to answer. */
static bool is_open(const struct ht_host *host)
{
    return host->session && !host->session->finished;
}

static void find_alive(const struct ht_trace *trace, struct ht_map *alive)
{
    char path[PATH_MAX];

    HT_EACH (host, trace->hosts) {
        if (!is_open(*host))
            continue;
        if (trace->hosts.count > 1)
            ht_path(path, "%s/..", (*host)->folder);
        else
            ht_path(path, "%s", (*host)->folder);

        /* A copy that cannot be written to is no running job's. */
        if (access(path, W_OK) == 0)
            ht_request(path, &service, "", PATIENCE, note_answer, alive);
        return;
    }
}

/* Nothing ran after this, however long mpirun then took to go. 0 if the job ended another way. */
static uint64_t read_timeout(const struct ht_host *host)
{
    char path[PATH_MAX], text[32];

    ht_read_file(ht_path(path, "%s/" HT_TIMED_OUT_FILE, host->folder), text, sizeof text);
    return strtoull(text, NULL, 10);
}

void ht_hang_ask_hosts(struct ht_hang *hang)
{
    const struct ht_trace *trace = hang->explanation->steps.trace;
    uint64_t now = ht_clock_read_ns(CLOCK_REALTIME);
    uint64_t timed_out_ns = UINT64_MAX;
    struct ht_map alive = {0};

    find_alive(trace, &alive);
    hang->explanation->live = alive.keys.count;
    HT_EACH (each, trace->hosts) {
        const struct ht_host *host = *each;
        const char *name = ht_base_name(host->folder);
        struct ht_host_ending *ending =
            ht_dict_add(&hang->endings, each, sizeof(void *), sizeof *ending);
        uint64_t timed_out = read_timeout(host);

        if (timed_out)
            timed_out_ns = HT_MIN(timed_out_ns, ht_host_time(host, timed_out));
        if (ht_map_find(&alive, name, strlen(name)) != HT_MAP_MISSING)
            *ending = (struct ht_host_ending){HT_HOST_RUNS, now};
        else if (is_open(host))
            ending->fate = alive.keys.count ? HT_HOST_LOST : HT_HOST_ENDED;
        else if (timed_out)
            ending->end_ns = ht_host_time(host, timed_out);
        else if (host->session && host->session->end.ticks)
            ending->end_ns = ht_host_time(host, host->session->end.ticks);
    }
    hang->explanation->timed_out_ns = timed_out_ns < UINT64_MAX ? timed_out_ns : 0;
    ht_map_free(&alive);
}

const struct ht_host_ending *ht_hang_ending(const struct ht_hang *hang, const struct ht_host *host)
{
    return ht_dict_find(&hang->endings, &host, sizeof(void *));
}

static void keep_answer(const struct ht_answer *reply, void *text)
{
    if (reply->state == HT_HOST_ANSWERED && reply->size)
        *(char **)text = ht_copy_text(reply->text, reply->size);
}

void ht_hang_locate(struct ht_hang *hang, struct ht_finding *finding, struct ht_party *party)
{
    const struct ht_traced_thread *thread = party->at.thread;
    const struct ht_service *locator;
    char *where = NULL;

    if (party->kind != HT_PARTY_RUNS || !thread ||
        ht_hang_ending(hang, party->process->host)->fate != HT_HOST_RUNS)
        return;

    /* A build that cannot take stacks has no such service. */
    HT_EACH_REGISTERED (locator, services) {
        if (strcmp(locator->name, "whereabouts") == 0)
            ht_request(party->process->host->folder, locator, ht_hang_text(hang, "%d", thread->tid),
                       PATIENCE, keep_answer, &where);
    }
    if (where)
        ht_finding_detail(finding, (struct ht_moment){.thread = thread}, "%s is now %s",
                          ht_parties_name(hang, &party, 1), where);
    free(where);
}

/* Once a job is over, a host that never finished may only have been killed harder. */
static bool is_silent(const struct ht_hang *hang, const struct ht_host *host, bool some_finished)
{
    enum ht_host_fate fate = ht_hang_ending(hang, host)->fate;

    return fate == HT_HOST_LOST || (fate == HT_HOST_ENDED && some_finished && is_open(host));
}

void ht_hang_report_hosts(struct ht_hang *hang)
{
    struct ht_explanation *explanation = hang->explanation;
    const struct ht_trace *trace = explanation->steps.trace;
    const char *names = "";
    bool some_finished = false;
    size_t count = 0;

    HT_EACH (host, trace->hosts)
        some_finished |= (*host)->session && (*host)->session->finished;
    HT_EACH (host, trace->hosts) {
        if (is_silent(hang, *host, some_finished) && count++ < HOSTS_NAMED)
            names = ht_hang_text(hang, "%s%s%s", names, count > 1 ? ", " : "",
                                 (*host)->preamble.hostname);
    }
    if (!count)
        return;
    if (count > HOSTS_NAMED)
        names = ht_hang_text(hang, "%s and %zu more", names, count - HOSTS_NAMED);

    struct ht_finding *finding =
        ht_findings_add(&explanation->findings, &silent_host, (struct ht_moment){0},
                        "%s %s neither finished nor answered, so %s last events may be missing",
                        count > 1 ? "hosts" : "host", names, count > 1 ? "their" : "its");
    HT_EACH (process, explanation->steps.processes) {
        if (is_silent(hang, (*process)->host, some_finished))
            ht_ranks_add(&finding->ranks, (*process)->rank);
    }
    if (finding->ranks.count)
        ht_finding_detail(finding, (struct ht_moment){0}, "%s ran there",
                          ht_ranks_phrase(hang, "rank", &finding->ranks));
}
