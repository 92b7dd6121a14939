/* Starting and ending the telemetry sampler. */
#include "launch/sampler.h"

#include "launch/child.h"
#include "launch/preload.h"
#include "session/clock.h"
#include "session/job.h"
#include "util/memory.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define SAMPLER "hetrace/hetrace-telemetry"

/* Longer than the sampler allows its own sources, so that it can name one that hangs. */
#define PATIENCE (1400 * HT_MILLISECOND)
#define PATIENCE_AFTER_KILL (100 * HT_MILLISECOND)

static void warn(const struct ht_session *session, const char *what, const char *why)
{
    char *text = ht_format("the telemetry sampler %s: %s", what, why);

    ht_session_warn(session->page, text);
    free(text);
}

/* It keeps our blocked signals, so what is sent to the job's process group does not end it. */
static _Noreturn void become_sampler(const struct ht_session *session, const char *folder,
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
    execl(ht_path(path, "%s/" SAMPLER, folder), "telemetry-sampler", number, (char *)NULL);
    warn(session, "could not start", ht_format("%s: %s", strerror(errno), path));
    _exit(0);
}

struct ht_sampler ht_sampler_start(const struct ht_session *session, pid_t program)
{
    struct ht_config config;
    char problem[HT_CONFIG_PROBLEM], folder[PATH_MAX];
    int ends[2];

    if (program <= 0 || !ht_config_read(&config, problem) || !config.telemetry ||
        !ht_config_selects_rank(&config, ht_job_rank()) || !ht_library_folder(folder))
        return (struct ht_sampler){0};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        warn(session, "could not start", strerror(errno));
        return (struct ht_sampler){0};
    }

    pid_t pid = ht_helper_fork(ends[1], false);
    if (pid == 0)
        become_sampler(session, folder, program, ends[1]);
    if (pid < 0) {
        warn(session, "could not start", strerror(errno));
        close(ends[0]);
    }
    close(ends[1]);
    return (struct ht_sampler){HT_MAX(pid, 0), ends[0]};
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

void ht_sampler_stop(const struct ht_sampler *sampler, const struct ht_session *session)
{
    int status = 0;

    if (!sampler->pid)
        return;
    close(sampler->socket);
    if (!reap(sampler->pid, PATIENCE, &status)) {
        /* One that is stuck in a driver may not even die. */
        kill(sampler->pid, SIGKILL);
        reap(sampler->pid, PATIENCE_AFTER_KILL, &status);
        warn(session, "was killed", "it did not stop when the program did");
    } else if (status) {
        warn(session, "ended early",
             WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited with an error");
    }
}
