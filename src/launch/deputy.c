/* Watching a process that is not our child. */
#include "launch/deputy.h"

#include "launch/child.h"
#include "launch/sampler.h"
#include "session/deputy.h"
#include "session/sweep.h"
#include "session/text.h"
#include "util/memory.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PAUSE_MS 50
#define SWEEP_EVERY_MS 1000

void ht_deputies_allow(const struct ht_meeting *meeting)
{
    char self[PATH_MAX];

    /* A launcher that is a rank has its like on every host. */
    unsetenv(HT_LAUNCHER_VARIABLE);
    if (meeting->job.size == 1 && realpath("/proc/self/exe", self)) {
        char *value = ht_format("%s:%s", ht_base_name(meeting->session.folder), self);

        setenv(HT_LAUNCHER_VARIABLE, value, 1);
        free(value);
    }
}

/* Before Linux 5.3 there is no such descriptor, and a process has ended once it is reaped. */
static bool await_end(pid_t process, int handle, int milliseconds)
{
    return poll(&(struct pollfd){handle, POLLIN, 0}, 1, milliseconds) > 0 ||
           (handle < 0 && kill(process, 0) < 0 && errno == ESRCH);
}

static int open_process(pid_t process)
{
#ifdef SYS_pidfd_open
    return (int)HT_SYS(pidfd_open, process, 0);
#else
    return -process;
#endif
}

static bool is_daemon(pid_t process)
{
    char path[PATH_MAX], name[PATH_MAX];

    ht_read_file(ht_path(path, "/proc/%d/cmdline", process), name, sizeof name);
    return ht_is_job_launcher(name);
}

void ht_deputy_watch(const struct ht_meeting *meeting, pid_t process)
{
    const struct ht_session *session = &meeting->session;
    int handle = open_process(process);
    pid_t drainer = 0, sampled = is_daemon(process) ? 0 : process;

    dprintf(STDERR_FILENO, "%d", getpid());
    dup2(STDIN_FILENO, STDERR_FILENO);
    ht_samplers_start(session, sampled);
    while (!await_end(process, handle, drainer ? SWEEP_EVERY_MS : PAUSE_MS)) {
        if (drainer)
            ht_sweep_rings(session, false);
        else if (session->page->streams)
            drainer = ht_drainer_start(session);
    }
    ht_samplers_stop(session);
    if (drainer > 0)
        kill(drainer, SIGKILL);
}
