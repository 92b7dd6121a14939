/*
 * --hang-timeout. One launcher on each host watches it. One that has been still for long enough
 * asks the others; if all have, it explains the hang, and leaves a file that has every host end its
 * part of the job.
 */
#include "analysis/explain/explain.h"
#include "launch/companion.h"
#include "launch/requests.h"
#include "launch/timeout/watch.h"
#include "session/clock.h"
#include "util/draft.h"
#include "util/report.h"
#include "util/table.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define TIMED_OUT 124
#define LOOKS_A_TIMEOUT 8
#define SHORTEST_PAUSE (50 * HT_MILLISECOND)
#define LONGEST_PAUSE HT_SECOND
#define STUDY (400 * HT_MILLISECOND)
#define PATIENCE (10 * HT_SECOND) /* with a host that does not answer */
#define TURN_LAPSES_AFTER_SECONDS 600

/* In a host's folder, where it says that the host would answer if it could. */
#define WATCHED_FILE ".watched"

static struct ht_meeting *meeting;
static uint64_t timeout_ns, pause_ns;
static struct ht_watch watch;

/* Held while the watcher is at work. The launcher takes it for good before it leaves. */
static pthread_mutex_t working = PTHREAD_MUTEX_INITIALIZER;
static int watcher_lock = -1;
static char turn[PATH_MAX]; /* the folder that says this host is the one to ask, while it is */

static const char *home_of(const struct ht_session *session)
{
    return session->spool[0] ? session->spool : session->folder;
}

static char *local_file(char path[PATH_MAX], const struct ht_session *session, const char *name)
{
    return ht_path(path, "%s/.%s", home_of(session), name);
}

/* A name with a dot in it is not taken for a request. */
static char *job_file(char path[PATH_MAX], const char *name)
{
    return ht_path(path, "%s/" HT_REQUESTS_FOLDER "/%s.%016" PRIx64, meeting->trace, name,
                   meeting->session.page->job);
}

/* For whichever launcher answers: when it looked, how long all was still, if any waits, the ranks.
 */
static void publish(void)
{
    char path[PATH_MAX];
    struct ht_draft draft;

    ht_draft_open(&draft, home_of(watch.session), "still-draft");
    ht_out_format(&draft.out, "%" PRIu64 " %" PRIu64 " %d", watch.now_ns + 2 * pause_ns,
                  watch.certain_ns - HT_MIN(watch.certain_ns, watch.progress_ns), watch.has_waiter);
    HT_EACH (each, watch.processes.values) {
        const struct ht_watched_process *process = *each;

        if (process->owner == HT_OWNER_JOB && process->rank >= 0)
            ht_out_format(&draft.out, " %d", process->rank);
    }
    ht_draft_publish(&draft, local_file(path, watch.session, "still"));
}

static void answer(const struct ht_session *session, const char *argument, struct ht_out *out)
{
    char path[PATH_MAX], text[16384] = "", *rest;

    (void)argument;
    ht_read_file(local_file(path, session, "still"), text, sizeof text);
    if (strtoull(text, &rest, 10) + HT_SECOND > ht_monotonic_ns())
        ht_out_text(out, rest);
    else
        ht_out_text(out, "0 0");
}

static const struct ht_service service = {"stillness", answer};
HT_REGISTER(services, service);

struct census {
    uint64_t still_ns; /* the least of any host */
    size_t hosts;
    bool has_waiter;
    ht_ranks watched;
};

static void count_answer(const struct ht_answer *reply, void *context)
{
    struct census *census = context;
    char path[PATH_MAX], *at, *end;

    census->hosts++;
    if (reply->state == HT_HOST_SILENT &&
        !ht_exists(ht_path(path, "%s/%s/" WATCHED_FILE, meeting->trace, reply->host)))
        census->still_ns = 0;
    if (reply->state != HT_HOST_ANSWERED)
        return;

    uint64_t still_ns = strtoull(reply->text, &at, 10);
    census->still_ns = HT_MIN(census->still_ns, still_ns);
    census->has_waiter |= strtol(at, &at, 10) != 0;
    for (long rank; rank = strtol(at, &end, 10), end > at; at = end)
        ht_ranks_add(&census->watched, (int32_t)rank);
}

/* A rank that is waited for, and that nobody can see, may well be computing. -1 if there is none.
 */
static int32_t find_unseen(const struct ht_explanation *explanation, const ht_ranks *watched)
{
    HT_EACH (run, explanation->strangers) {
        for (int32_t rank = run->first; rank <= run->last; rank++) {
            bool seen = false;

            HT_EACH (known, *watched)
                seen |= rank >= known->first && rank <= known->last;
            HT_EACH (host, explanation->steps.trace->hosts)
                seen |= (*host)->session && ht_session_has_rank((*host)->session, rank);
            if (!seen)
                return rank;
        }
    }
    return -1;
}

static void look(void)
{
    /* A job that was suspended, and we with it, was not waiting meanwhile. */
    if (ht_monotonic_ns() > watch.now_ns + pause_ns + HT_MAX(timeout_ns / 2, 2 * HT_SECOND))
        watch.progress_ns = ht_monotonic_ns();

    /* A loop of polls that makes other calls too buries its sign in them, until all are read. */
    watch.studies = watch.now_ns % HT_MAX(timeout_ns, HT_SECOND) < STUDY + 2 * pause_ns;
    if (!ht_watch_rings(&watch))
        ht_watch_processes(&watch);
    publish();
}

/* Returns whether the job is to end. Reading may take long, and the job may wake meanwhile. */
static bool explain(const struct census *census)
{
    static bool has_warned;
    struct ht_trace *trace =
        (census->hosts > 1 ? ht_trace_open : ht_trace_open_quietly)(meeting->trace);
    uint64_t progress_ns = watch.progress_ns;
    struct ht_explanation explanation;
    char path[PATH_MAX];
    struct ht_out out;

    if (!trace)
        return false;
    trace->quiet = true;
    ht_explain(&explanation, trace);
    watch.now_ns = ht_monotonic_ns();

    /* Of a flood of recorded polls, too much has gone unread by now to show anything. */
    if (!watch.is_flooded)
        look();

    int32_t unseen = find_unseen(&explanation, &census->watched);
    if (unseen >= 0 && !has_warned)
        ht_report("the job has waited %s, but is left running: --hang-timeout cannot see rank %d",
                  ht_duration(timeout_ns).text, unseen);
    has_warned |= unseen >= 0;

    bool ends =
        unseen < 0 && watch.progress_ns == progress_ns && !ht_exists(job_file(path, "hung"));
    if (ends) {
        ht_report("no progress for %s, so --hang-timeout ends the job",
                  ht_duration(timeout_ns).text);
        ht_out_open(&out, STDERR_FILENO);
        ht_explanation_write_findings(&explanation, &out);
        ht_out_flush(&out);
        ht_write_file(path, "", 0, 0);
    }
    ht_explanation_free(&explanation);
    ht_trace_close(trace);
    return ends;
}

/* Hosts take turns, or each would ask every other at once. */
static bool take_turn(void)
{
    char path[PATH_MAX];
    struct stat status;

    ht_mkdir(ht_path(path, "%s/" HT_REQUESTS_FOLDER, meeting->trace));
    if (mkdir(job_file(turn, "judging"), 0700) == 0)
        return true;
    if (stat(turn, &status) == 0 && time(NULL) - status.st_mtime > TURN_LAPSES_AFTER_SECONDS)
        rmdir(turn);
    return false;
}

static bool judge(void)
{
    static uint64_t next_ns;
    struct census census = {.still_ns = UINT64_MAX};

    if (meeting->is_deputy || watch.now_ns < next_ns)
        return false;
    if (turn[0])
        rmdir(turn);

    /* The launcher around mpirun may have no rank beside it. */
    bool is_due = watch.certain_ns >= watch.progress_ns + timeout_ns &&
                  (watch.has_waiter || meeting->job.size == 1);
    if (!is_due || !take_turn()) {
        turn[0] = '\0';
        return false;
    }
    if (!ht_request(meeting->trace, &service, "", PATIENCE, count_answer, &census))
        census.still_ns = 0;

    bool is_hung = census.has_waiter && census.still_ns >= timeout_ns;
    bool ends = is_hung && explain(&census);
    watch.now_ns = ht_monotonic_ns();
    next_ns = watch.now_ns + (census.still_ns < timeout_ns ? timeout_ns - census.still_ns
                              : is_hung                    ? 10 * timeout_ns
                                                           : timeout_ns / 2);
    free(census.watched.items);
    return ends;
}

static void *keep_watch(void *unused)
{
    char path[PATH_MAX];

    (void)unused;

    /* The other launchers' threads wait here to take over. */
    flock(watcher_lock, LOCK_EX);
    pthread_mutex_lock(&working);
    ht_write_file(ht_path(path, "%s/" WATCHED_FILE, meeting->session.folder), "", 0, 0);
    watch.session = &meeting->session;
    watch.progress_ns = watch.now_ns = ht_monotonic_ns();
    for (bool ends = false; !ends;) {
        pthread_mutex_unlock(&working);

        /* Events that --ring drops before they are read would count as progress. */
        ht_sleep(watch.is_flooded && watch.session->page->ring_size ? HT_MILLISECOND : pause_ns);
        pthread_mutex_lock(&working);
        look();
        ends = ht_exists(job_file(path, "hung")) || judge();
    }
    ht_watch_end_job(&watch);
    pthread_mutex_unlock(&working);
    return NULL;
}

static bool start(const struct ht_config *config, struct ht_meeting *joined)
{
    char path[PATH_MAX];
    pthread_t thread;

    if (!config->hang_timeout_ns)
        return true;
    meeting = joined;
    timeout_ns = config->hang_timeout_ns;
    pause_ns = HT_MIN(HT_MAX(timeout_ns / LOOKS_A_TIMEOUT, SHORTEST_PAUSE), LONGEST_PAUSE);
    watcher_lock = ht_open(local_file(path, &meeting->session, "watcher"), O_RDWR | O_CREAT);

    int error = watcher_lock < 0 ? -watcher_lock : pthread_create(&thread, NULL, keep_watch, NULL);
    if (watcher_lock < 0 || error)
        return HT_FAIL("cannot start --hang-timeout: %s", strerror(error));
    pthread_detach(thread);
    return true;
}

static void stop(const struct ht_config *config, struct ht_meeting *joined)
{
    char path[PATH_MAX];

    (void)config;
    if (watcher_lock < 0)
        return;
    pthread_mutex_lock(&working);
    flock(watcher_lock, LOCK_UN);
    if (turn[0])
        rmdir(turn);
    if (ht_exists(job_file(path, "hung"))) {
        joined->status_override = TIMED_OUT;
        ht_take_leave_of_hydra();
    }
}

static const struct ht_companion companion = {start, stop};
HT_REGISTER(companions, companion);
