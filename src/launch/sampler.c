/* Starting and ending the samplers. */
#include "launch/sampler.h"

#include "backends/sample/permit.h"
#include "launch/child.h"
#include "launch/companion.h"
#include "launch/preload.h"
#include "session/clock.h"
#include "session/job.h"
#include "session/text.h"
#include "util/memory.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_AFTER_KILL (100 * HT_MILLISECOND)

struct sampler {
    const char *kind, *file;
    uint64_t patience;
    pid_t pid; /* 0 if it does not run */
    int socket;
};

/* Telemetry gets longer than it allows its own sources, so that it can name one that hangs. */
static struct sampler telemetry = {"telemetry", "hetrace-telemetry",
                                   .patience = 1400 * HT_MILLISECOND};
static struct sampler stacks = {"stack", "hetrace-sampler", .patience = 5 * HT_SECOND};

static void warn(const struct sampler *sampler, const struct ht_session *session, const char *what,
                 const char *why)
{
    char *text = ht_format("the %s sampler %s: %s", sampler->kind, what, why);

    ht_session_warn(session->page, text);
    free(text);
}

/* It keeps our blocked signals, so what is sent to the job's process group does not end it. */
static _Noreturn void become_sampler(const struct sampler *sampler,
                                     const struct ht_session *session, const char *folder,
                                     pid_t program, int socket)
{
    char path[PATH_MAX], number[16];

    /* A vendor's library may print, and must not do so into the job's output or our files. */
    dup2(socket, STDIN_FILENO);
    fcntl(STDIN_FILENO, F_SETFD, 0);

    int null = ht_open("/dev/null", O_WRONLY);
    dup2(null, STDOUT_FILENO);
    dup2(null, STDERR_FILENO);
    unsetenv("LD_PRELOAD");
    snprintf(number, sizeof number, "%d", program);
    execl(ht_path(path, "%s/hetrace/%s", folder, sampler->file),
          ht_format("%s-sampler", sampler->kind), number, (char *)NULL);
    warn(sampler, session, "could not start", ht_format("%s: %s", strerror(errno), path));
    _exit(0);
}

/* In a PID namespace that has mounted no /proc of its own, each pid there is someone else's. */
static bool proc_is_ours(void)
{
    char text[16] = "";

    return readlink("/proc/self", text, sizeof text - 1) > 0 && strtol(text, NULL, 10) == getpid();
}

static void start(struct sampler *sampler, const struct ht_session *session, pid_t program)
{
    char folder[PATH_MAX];
    int ends[2];

    if (!ht_library_folder(folder))
        return;
    if (!proc_is_ours()) {
        warn(sampler, session, "could not start", "/proc is not that of this PID namespace");
        return;
    }
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        warn(sampler, session, "could not start", strerror(errno));
        return;
    }

    pid_t pid = ht_helper_fork(ends[1], false);
    if (pid == 0)
        become_sampler(sampler, session, folder, program, ends[1]);
    if (pid < 0) {
        warn(sampler, session, "could not start", strerror(errno));
        close(ends[0]);
    }
    close(ends[1]);
    sampler->pid = HT_MAX(pid, 0);
    sampler->socket = ends[0];
}

static bool name_launcher(const struct ht_config *config, struct ht_meeting *meeting)
{
    char *value = ht_format("%d@%s", getpid(), ht_base_name(meeting->session.folder));

    if (config->sample_hz)
        setenv(HT_SAMPLER_VARIABLE, value, 1);
    free(value);
    return true;
}

static const struct ht_companion companion = {name_launcher, NULL};
HT_REGISTER(companions, companion);

void ht_samplers_start(const struct ht_session *session, pid_t program)
{
    struct ht_config config;
    char problem[HT_CONFIG_PROBLEM];

    if (program <= 0 || !ht_config_read(&config, problem) ||
        !ht_config_selects_rank(&config, ht_job_rank()))
        return;
#ifndef HT_HAVE_LIBDW
    if (config.sample_hz)
        warn(&stacks, session, "could not start", "this hetrace was built without libdw");
    config.sample_hz = 0;
#endif
    if (config.sample_hz)
        start(&stacks, session, program);
    if (config.telemetry)
        start(&telemetry, session, program);
}

static bool reap(pid_t pid, uint64_t patience, int *status)
{
    uint64_t deadline = ht_monotonic_ns() + patience;

    while (waitpid(pid, status, WNOHANG) == 0) {
        if (ht_monotonic_ns() >= deadline)
            return false;
        ht_sleep(HT_MILLISECOND);
    }
    return true;
}

static void stop(const struct sampler *sampler, const struct ht_session *session)
{
    int status = 0;

    if (!sampler->pid)
        return;
    close(sampler->socket);
    if (!reap(sampler->pid, sampler->patience, &status)) {
        /* One that is stuck in a driver may not even die. */
        kill(sampler->pid, SIGKILL);
        reap(sampler->pid, PATIENCE_AFTER_KILL, &status);
        warn(sampler, session, "was killed", "it did not stop when the program did");
    } else if (status) {
        warn(sampler, session, "ended early",
             WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited with an error");
    }
}

void ht_samplers_stop(const struct ht_session *session)
{
    stop(&telemetry, session);
    stop(&stacks, session);
}
