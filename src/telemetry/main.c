/*
 * The sampler of --telemetry. Each launcher starts one with its program's pid, and closes its stdin
 * to end it. One of a host's samplers works for all, and the others wait to take over.
 */
#include "session/clock.h"
#include "telemetry/source.h"

#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <unistd.h>

#define INTERVAL_MS 100
#define PATIENCE HT_SECOND
#define LIST_FILE ".telemetry"

static struct worker {
    const struct ht_source *source;
    _Atomic bool done;
} workers[] = {{.source = &ht_programs_source},
               {.source = &ht_nvml_source},
               {.source = &ht_amdgpu_source},
               {.source = &ht_sysman_source}};

/* Before the capture core's constructor, which starts a trace of its own if it has none to join. */
__attribute__((constructor(101))) static void start_no_trace(void)
{
    setenv(HT_SESSION_VARIABLE, "", 0);
}

static bool is_told_to_stop(int within_ms)
{
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, within_ms) > 0;
}

/* Even the shortest run gets one sample. */
static void *work(void *argument)
{
    struct worker *worker = argument;

    if (worker->source->open()) {
        do {
            ht_counters_enable(ht_programs_are_recording());
            worker->source->sample();
        } while (!is_told_to_stop(INTERVAL_MS));
    }
    worker->done = true;
    return NULL;
}

/* A thread each, as a driver may take seconds to start, or never answer. */
static void sample_until_stopped(void)
{
    for (struct worker *worker = workers; worker < workers + HT_COUNT(workers); worker++) {
        pthread_t thread;
        int error = pthread_create(&thread, NULL, work, worker);

        if (error) {
            ht_warn("no telemetry from %s: %s", worker->source->title, strerror(error));
            worker->done = true;
        }
    }
    while (!is_told_to_stop(-1)) {
    }

    uint64_t deadline = ht_monotonic_ns() + PATIENCE;
    for (struct worker *worker = workers; worker < workers + HT_COUNT(workers); worker++) {
        while (!worker->done && ht_monotonic_ns() < deadline)
            ht_sleep(HT_MILLISECOND);
        if (!worker->done)
            ht_warn("telemetry from %s is incomplete: it had not answered when the program ended",
                    worker->source->title);
    }
}

static bool wait_for_turn(int list)
{
    while (flock(list, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        if (is_told_to_stop(INTERVAL_MS))
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    const struct ht_session *session = &ht_process.session;
    char path[PATH_MAX];

    if (argc != 2 || !session->page) {
        ht_warn("this is a part of hetrace --telemetry, and is not run by hand");
        return 2;
    }

    /* So that `pkill hetrace` counts as sent to the launcher alone. */
    prctl(PR_SET_NAME, "telemetry");
    ht_path(path, "%s/" LIST_FILE, session->spool[0] ? session->spool : session->folder);

    int list = ht_open(path, O_RDWR | O_CREAT | O_APPEND);
    int error = list < 0
                    ? list
                    : ht_programs_enlist(list, (pid_t)strtol(argv[1], NULL, 10), ht_process.rank);

    /* No API is traced here, and the counters are of no one rank. */
    ht_process.config.apis = 0;
    ht_process.rank = HT_NO_RANK;
    if (error)
        ht_warn("no telemetry: %s, writing %s", strerror(-error), path);
    else if (wait_for_turn(list))
        sample_until_stopped();

    /* A vendor's exit handlers could hang. The launcher finishes our rings. */
    _exit(0);
}
