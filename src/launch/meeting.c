/* Joining a job's trace, and leaving it. */
#include "launch/meeting.h"

#include "launch/child.h"
#include "launch/drain.h"
#include "launch/pulse.h"
#include "session/clock.h"
#include "session/liveness.h"
#include "session/text.h"
#include "util/report.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long to allow for ranks that have not come: they may be slow, or not traced at all. */
#define GRACE (2 * HT_SECOND)
/* How long to allow for processes that the program left behind. */
#define STRAGGLERS (200 * HT_MILLISECOND)
#define PAUSE (5 * HT_MILLISECOND)

int ht_presence_open(const struct ht_session *session)
{
    char path[PATH_MAX];

    ht_path(path, "%s/" HT_SESSION_FILE, session->spool[0] ? session->spool : session->folder);

    int presence = ht_open(path, O_RDWR);
    if (presence >= 0 && session->spool[0])
        ht_spool_mark_in_use(presence);
    return presence;
}

bool ht_is_own_folder(const char *folder, struct stat *status)
{
    return lstat(folder, status) == 0 && S_ISDIR(status->st_mode) && status->st_uid == geteuid();
}

/* Hosts share no /tmp, so a job that may span them meets in the folder that it runs in. */
static int claim_temporary(struct ht_meeting *meeting, bool starts_remote_ranks)
{
    struct ht_job *job = &meeting->job;
    const char *base = getenv("TMPDIR");
    bool here = (starts_remote_ranks || job->local_size != job->size) && access(".", W_OK) == 0;
    char folder[PATH_MAX];
    struct stat status;
    int error = -EEXIST;

    if (!realpath(here ? "." : base && base[0] ? base : "/tmp", folder))
        strcpy(folder, "/tmp");
    for (int attempt = 0; attempt < 100 && error == -EEXIST; attempt++) {
        ht_path(meeting->trace, "%s/%shetrace-%012" PRIx64 "-%d", folder, here ? "." : "",
                job->id >> 16, attempt);
        error = ht_mkdir(meeting->trace);
        if (!error || (error == -EEXIST && ht_is_own_folder(meeting->trace, &status)))
            error = ht_job_claim(meeting->trace, job, false);
    }
    return error;
}

static int attend(struct ht_meeting *meeting, const struct ht_config *config, bool spooled)
{
    char host[HT_HOST_NAME_SIZE], folder[PATH_MAX], page[PATH_MAX];
    struct ht_session *session = &meeting->session;

    ht_host_name(host);
    ht_path(folder, "%s/%s", meeting->trace, host);

    int error = ht_exists(ht_path(page, "%s/" HT_SESSION_FILE, folder))
                    ? 0
                    : ht_session_create(meeting->trace, &meeting->job, config, spooled);
    for (int attempt = 0; !error; attempt++) {
        if ((error = ht_session_attach(session, folder, meeting->job.id)))
            break;
        meeting->presence = ht_presence_open(session);

        /* This waits only while an earlier launcher is moving the page, and then we follow it. */
        if (meeting->presence >= 0)
            flock(meeting->presence, LOCK_SH);
        if (meeting->presence >= 0 && !(session->page->streams & HT_SESSION_MOVED))
            break;
        if (meeting->presence >= 0)
            close(meeting->presence);
        error = attempt < 2 ? 0 : -EAGAIN;
    }
    return error;
}

/* Hydra ends a failed job by killing each rank's process group. This then leaves in our place. */
static void appoint_heir(struct ht_meeting *meeting)
{
    pid_t launcher = getpid();

    meeting->heir = ht_helper_fork(meeting->presence, true);
    if (meeting->heir != 0)
        return;
    prctl(PR_SET_NAME, "trace-finisher");

    sigset_t bereaved;
    sigemptyset(&bereaved);
    sigaddset(&bereaved, SIGUSR1);
    sigprocmask(SIG_BLOCK, &bereaved, NULL);
    prctl(PR_SET_PDEATHSIG, SIGUSR1);
    while (getppid() == launcher)
        sigwaitinfo(&bereaved, NULL);
    if (ht_meeting_leave(meeting) && meeting->temporary)
        ht_meeting_discard(meeting);
    _exit(0);
}

bool ht_meeting_join(struct ht_meeting *meeting, const struct ht_meeting_options *options)
{
    const char *output = options->output;

    meeting->job = ht_job_identify();
    meeting->temporary = !output;
    meeting->made_folder = output && !ht_exists(output);

    int error = output ? ht_job_claim(output, &meeting->job, options->config->force)
                       : claim_temporary(meeting, options->starts_remote_ranks);
    if (error == -EEXIST && output)
        return HT_FAIL("%s holds another run's trace; --force replaces it", output);
    if (!error && output && !realpath(output, meeting->trace))
        error = -errno;
    if (!error && (error = attend(meeting, options->config, true)) && meeting->job.size == 1)
        ht_meeting_discard(meeting);
    if (error)
        return HT_FAIL("cannot write %s: %s", output ? output : meeting->trace, strerror(-error));

    meeting->session.page->finished = 0;
    ht_session_add_rank(meeting->session.page, meeting->job.rank);
    meeting->session.page->launchers++;
    if (meeting->job.size > 1)
        appoint_heir(meeting);
    return true;
}

bool ht_meeting_deputise(struct ht_meeting *meeting, const struct ht_config *config)
{
    const char *value = getenv(HT_SESSION_VARIABLE);
    char *trace = "";

    meeting->is_deputy = true;
    meeting->job = ht_job_identify();
    meeting->job.id = value ? strtoull(value, &trace, 16) : 0;
    if (*trace != ':' || !ht_job_owns(ht_path(meeting->trace, "%s", trace + 1), meeting->job.id))
        return HT_FAIL("there is no run to join");

    /*
     * These schedulers kill all that is left on a host the moment its last rank ends. So no process
     * may count on us there: each keeps its rings in the trace, and finishes them itself.
     */
    bool lasts = !getenv("SLURM_STEP_ID") && !getenv("PALS_APID");
    int error = attend(meeting, config, lasts);
    if (error)
        return HT_FAIL("cannot write %s: %s", meeting->trace, strerror(-error));
    meeting->session.page->finished = 0;
    meeting->session.page->launchers += lasts;
    return true;
}

static void count_launchers(const char *trace, const char *name, void *count)
{
    struct ht_session_page page;
    char folder[PATH_MAX];

    if (name[0] != '.' && ht_session_read(ht_path(folder, "%s/%s", trace, name), &page))
        *(uint64_t *)count += page.launchers;
}

static bool all_came_to_host(const struct ht_meeting *meeting)
{
    const struct ht_job *job = &meeting->job;
    uint64_t launchers = 0;

    /* A rank that comes later starts another. */
    if (meeting->is_deputy)
        return true;
    if (job->local_size)
        return meeting->session.page->launchers >= (uint32_t)job->local_size;
    ht_list(meeting->trace, count_launchers, &launchers);
    return launchers >= (uint64_t)job->size;
}

/* On success the lock is held exclusively. Of several that leave at once, at least one gets it. */
static bool is_last_on_host(const struct ht_meeting *meeting, uint64_t deadline)
{
    for (;; ht_sleep(PAUSE)) {
        flock(meeting->presence, LOCK_UN);
        if (flock(meeting->presence, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
            return false;
        if (all_came_to_host(meeting) || ht_monotonic_ns() >= deadline)
            return true;
        flock(meeting->presence, LOCK_UN);
    }
}

static void close_host(const struct ht_meeting *meeting)
{
    const struct ht_session *session = &meeting->session;
    uint64_t deadline = ht_monotonic_ns() + STRAGGLERS;
    char path[PATH_MAX];
    bool closed;

    session->page->end = ht_clock_sample(session->page->uses_counter);
    session->page->finished = 1;
    while (!(closed = ht_drain_close(session, true)) && ht_monotonic_ns() < deadline)
        ht_sleep(PAUSE);
    if (closed)
        return;

    /* Other hosts cannot see into the spool. */
    if (session->spool[0])
        ht_write_file(ht_path(path, "%s/" HT_SESSION_FILE, session->folder), session->page,
                      sizeof *session->page, 0);
    if (meeting->temporary) {
        ht_report("the program left processes running; their later calls are not in the tally");
    } else if (ht_helper_fork(-1, true) == 0) {
        /* A daemon goes on recording. This stays behind to finish its rings. */
        ht_presence_open(session);
        while (!ht_drain_close(session, true))
            ht_sleep(STRAGGLERS);
        _exit(0);
    }
}

/* Any host that is still running will ask this later. One that has died never will. */
static bool is_last_in_job(const struct ht_meeting *meeting, uint64_t deadline)
{
    bool is_outside = meeting->job.size == 1;

    for (;; ht_sleep(PAUSE)) {
        struct ht_census census = ht_census_take(meeting->trace, is_outside);

        if (census.running && !is_outside)
            return false;
        if (census.running || census.dead || census.launchers >= (uint64_t)meeting->job.size)
            return ht_job_finish(meeting->trace);
        if (ht_monotonic_ns() >= deadline || !census.launchers)
            return true;
    }
}

bool ht_meeting_leave(struct ht_meeting *meeting)
{
    uint64_t deadline = ht_monotonic_ns() + GRACE;

    ht_sweep_rings(&meeting->session, true);

    bool last = is_last_on_host(meeting, deadline);
    if (last) {
        close_host(meeting);
        ht_pulse_end(meeting->session.folder);
    }
    last = last && !meeting->is_deputy && is_last_in_job(meeting, deadline);
    if (meeting->heir > 0 && kill(meeting->heir, SIGKILL) == 0)
        waitpid(meeting->heir, NULL, 0);
    close(meeting->presence);
    return last;
}

void ht_meeting_discard(const struct ht_meeting *meeting)
{
    ht_job_release(meeting->trace);
    ht_remove_tree(meeting->session.spool);
    if (meeting->temporary)
        ht_remove_tree(meeting->trace);
    else if (meeting->made_folder)
        rmdir(meeting->trace);
}
