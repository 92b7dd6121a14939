/* The life of a traced process. */
#include "capture/process.h"

#include "capture/exec.h"
#include "capture/leaving.h"
#include "capture/loader.h"
#include "capture/modules.h"
#include "capture/own_switch.h"
#include "capture/remote.h"
#include "capture/stream.h"
#include "capture/table.h"
#include "capture/tap.h"
#include "capture/warning.h"
#include "generated/core.h"
#include "session/job.h"
#include "session/sweep.h"
#include "session/switch.h"
#include "session/text.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum phase { UNSTARTED, STARTING, RUNNING };

/* Zero in a forked child, even one made by _Fork or a bare clone, which run no handler. */
struct incarnation {
    _Atomic int phase;
    _Atomic uint32_t number;
};

static const _Atomic uint32_t never;
static _Atomic int phase;
static _Atomic bool exiting, runtimes_ending;
static struct incarnation fallback, *incarnation = &fallback;

struct ht_process ht_process = {.tracing = &never};

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the C++ ABI's name */
int __cxa_atexit(void (*function)(void *), void *argument, void *module);

/* Returns true to the one caller that must do the work; the others return once it is done. */
static bool begin(_Atomic int *state)
{
    int unstarted = UNSTARTED;

    if (atomic_compare_exchange_strong(state, &unstarted, STARTING))
        return true;
    while (*state != RUNNING)
        ht_sleep(HT_MILLISECOND / 10);
    return false;
}

static int attach(const char *trace, uint64_t job)
{
    char host[HT_HOST_NAME_SIZE], folder[PATH_MAX];
    struct ht_job here = ht_job_identify();

    here.id = job;
    ht_host_name(host);
    ht_path(folder, "%s/%s", trace, host);

    int error = ht_session_attach(&ht_process.session, folder, job);
    if (error == -ENOENT && ht_job_owns(trace, job) &&
        !(error = ht_session_create(trace, &here, &ht_process.config, false)))
        error = ht_session_attach(&ht_process.session, folder, job);
    return error;
}

static void join_parent(const char *value)
{
    char *trace;
    uint64_t job = strtoull(value, &trace, 16);

    if (*trace != ':')
        return;
    ht_remote_arrive(trace + 1);

    /* A trace that is gone or replaced belonged to a run that is over. */
    int error = attach(trace + 1, job);
    if (error == -EACCES || (error && ht_job_owns(trace + 1, job))) {
        ht_warn("cannot join the trace in %s: %s; this process is not traced", trace + 1,
                error == -ESTALE ? "another build of hetrace made it" : strerror(-error));
        HT_NEXT(setenv)(HT_SESSION_VARIABLE, "", 1);
    }
}

static void warn_of_missing_launcher(void)
{
    const struct ht_config *config = &ht_process.config;
    const struct {
        bool wanted;
        const char *lack, *option;
    } needs[] = {
        {config->compress, "this trace is not compressed", "compress"},
        {config->telemetry, "this run has no telemetry", "telemetry"},
        {config->sample_hz, "this run has no stack samples", "sample"},
        {config->hang_timeout_ns, "this run has no time limit", "hang-timeout"},
    };

    for (size_t i = 0; i < HT_COUNT(needs); i++) {
        if (needs[i].wanted)
            ht_warn("%s, which needs the launcher: hetrace --%s", needs[i].lack, needs[i].option);
    }
}

/* With no launcher, the first process makes the trace and tells its children. */
static void start_trace(void)
{
    const char *output = getenv("HETRACE_OUTPUT");
    struct ht_job job = ht_job_identify();
    char here[PATH_MAX] = ".", trace[PATH_MAX], value[PATH_MAX];

    HT_SYS(getcwd, here, sizeof here);
    if (!output || !output[0])
        ht_path(trace, "%s/hetrace-%08" PRIx64, here, job.id >> 32);
    else
        ht_path(trace, "%s%s%s", output[0] == '/' ? "" : here, output[0] == '/' ? "" : "/", output);

    int error = ht_job_claim(trace, &job, ht_process.config.force);
    if (!error)
        error = attach(trace, job.id);
    if (!error)
        ht_session_add_rank(ht_process.session.page, job.rank);
    if (error == -EEXIST)
        ht_warn("%s holds another run's trace, so this run is not traced; "
                "HETRACE_FORCE=1 replaces it",
                trace);
    else if (error)
        ht_warn("cannot write %s: %s; this run is not traced", trace, strerror(-error));
    else if (ht_process.config.ring_size)
        ht_warn("with no launcher, --ring also drops old bookkeeping, call sites and Python names");
    if (!error)
        warn_of_missing_launcher();

    /* libc's own setenv, since bash defines another that works only once bash has started. */
    ht_path(value, "%016" PRIx64 ":%s", job.id, trace);
    HT_NEXT(setenv)(HT_SESSION_VARIABLE, error ? "" : value, 1);
}

static void in_forked_child(void)
{
    incarnation->phase = UNSTARTED;
    incarnation->number = 0;
    ht_thread_forget();
    ht_own_switch_start();
}

static void at_exit(void *unused)
{
    const struct ht_session_page *page = ht_process.session.page;
    int saved = errno;

    (void)unused;
    ht_loader_settle();
    if (incarnation->phase == RUNNING && incarnation->number)
        ht_core_emit_process_end();
    ht_warnings_end();

    /* With no launcher, no one else finishes the rings of children that left by _exit or exec. */
    if (!ht_has_launcher() && ht_process.session.folder[0])
        ht_sweep_rings(&ht_process.session, false);
    if (incarnation->phase == RUNNING && !ht_has_launcher() && ht_threads_finish() &&
        ht_process.session.folder[0]) {
        char text[480];

        snprintf(text, sizeof text, "cannot write %.300s: %s; %" PRIu64 " events lost",
                 ht_process.session.folder,
                 page->loss_errno == HT_REACHED_MAX_SIZE ? "it has reached its --max-size"
                                                         : strerror((int)page->loss_errno),
                 page->lost);
        ht_say(text);
    }
    errno = saved;
}

static void start(void)
{
    const char *parent = ht_drop_in_session ? ht_drop_in_session() : getenv(HT_SESSION_VARIABLE);
    char problem[HT_CONFIG_PROBLEM];
    struct incarnation *page = ht_map_memory(sizeof *page);

    if (page) {
        HT_SYS(madvise, page, sizeof *page, MADV_WIPEONFORK);
        incarnation = page;
    }
    incarnation->phase = RUNNING;
    ht_warnings_start();
    ht_process.rank = ht_job_rank();
    ht_modules_start();
    ht_threads_start();
    pthread_atfork(NULL, NULL, in_forked_child);

    if (parent && !parent[0]) {
        /* The parent asked for no tracing, or has already said why there is none. */
    } else if (!ht_config_read(&ht_process.config, problem)) {
        ht_warn("%s; this run is not traced", problem);
        HT_NEXT(setenv)(HT_SESSION_VARIABLE, "", 1);
    } else if (parent) {
        join_parent(parent);
    } else if (!getenv("HETRACE_OUTPUT") && ht_tools_present()) {
        ht_session_create_private(&ht_process.session);
    } else {
        start_trace();
    }
    ht_process.storing = ht_process.session.folder[0];
    ht_exec_start();
    if (!ht_process.session.page)
        return;

    /* mpirun asks OpenCL and others about the host's devices, which is no part of the job. */
    if (ht_is_job_launcher(program_invocation_name)) {
        ht_process.config.apis = 0;
        ht_process.session.page->has_job_launcher = 1;
    }
    ht_process.uses_counter = ht_process.session.page->uses_counter;
    ht_process.tracing = ht_process.session.page->switches;
    ht_own_switch_start();

    /* Tied to no module, so it runs after every library's destructors and not among them. */
    __cxa_atexit(at_exit, NULL, NULL);
}

void ht_process_start(void)
{
    if (phase == RUNNING)
        return;

    int saved = errno;
    uint64_t mask = ht_signals_block();
    if (begin(&phase)) {
        start();
        phase = RUNNING;
    }
    ht_signals_restore(mask);
    errno = saved;
}

__attribute__((constructor)) static void loaded(void)
{
    ht_process_start();
    if (ht_modules_came_late() && ht_process.session.page)
        HT_KEEPING_ERRNO(ht_loader_catch_up());
    ht_taps_start_transport();
    ht_taps_start_tools();
}

void ht_process_notice_fork(void)
{
    if (incarnation->phase != RUNNING && begin(&incarnation->phase)) {
        ht_threads_forked();
        ht_keep_forked();
        ht_leaving_forked();
        ht_units_forked();
        incarnation->phase = RUNNING;
    }
}

void ht_process_drain(void)
{
    /* What a forked child inherited is its parent's to report. */
    if (incarnation->phase == RUNNING && !runtimes_ending)
        ht_units_drain();
}

static void drain_for_the_last_time(void *unused)
{
    (void)unused;
    exiting = true;
    HT_KEEPING_ERRNO(ht_process_drain());
    runtimes_ending = true;
}

void ht_process_drain_at_exit(void)
{
    __cxa_atexit(drain_for_the_last_time, NULL, NULL);
    ht_leaving_prepare();
}

bool ht_process_is_exiting(void)
{
    return exiting || ht_leaving_is_draining();
}

void ht_process_pause(bool paused)
{
    ht_process_start();
    if (!ht_process.session.page)
        return;

    const _Atomic uint32_t *before = ht_process.tracing;
    ht_process.tracing = ht_switch_choose(ht_process.session.page, !paused);
    if (ht_process.tracing != before)
        ht_own_switch_publish();
}

bool ht_process_traces_unit(unsigned unit)
{
    return ht_process_traces(UINT64_C(1) << ht_unit_infos[unit].api);
}

bool ht_process_traces(uint64_t apis)
{
    ht_process_start();
    return ht_process.session.page && ht_process.config.apis & apis &&
           ht_config_selects_rank(&ht_process.config, ht_process.rank);
}

bool ht_process_leaves_out(uint64_t apis)
{
    return phase == RUNNING && !(ht_process.session.page && ht_process.config.apis & apis);
}

uint32_t ht_process_number(bool *first)
{
    uint32_t none = 0;

    *first = !incarnation->number &&
             atomic_compare_exchange_strong(&incarnation->number, &none,
                                            ++ht_process.session.page->processes);
    return incarnation->number;
}

void ht_process_set_rank(int rank)
{
    ht_process.rank = rank;
    if (ht_self->packet)
        ht_self->packet->rank = rank;
}
