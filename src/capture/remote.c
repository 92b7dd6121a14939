/* Starting a deputy for a process that a job has started on another host. */
#include "capture/remote.h"

#include "backends/sample/permit.h"
#include "capture/detach.h"
#include "capture/modules.h"
#include "capture/process.h"
#include "lttng/layout.h"
#include "session/deputy.h"
#include "session/text.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#define PATIENCE_SECONDS 30

static bool hear(int fd, char *answer, size_t size)
{
    struct pollfd ready = {fd, POLLIN, 0};
    long length = HT_SYS(ppoll, &ready, 1, &(struct timespec){.tv_sec = PATIENCE_SECONDS}) == 1
                      ? HT_SYS(read, fd, answer, size - 1)
                      : 0;

    answer[HT_MAX(length, 0)] = '\0';
    ht_close(fd);
    return length > 0;
}

/* The process is traced even if this fails, as it is with no launcher at all. */
static void summon(const char *path, const char *host)
{
    char text[PATH_MAX];

    snprintf(text, sizeof text, "%ld", HT_SYS(getpid, 0));

    int fd = ht_run_detached(path, (const char *const[]){HT_DEPUTY_NAME, "--", text, NULL});
    long deputy = fd >= 0 && hear(fd, text, sizeof text) ? strtol(text, NULL, 10) : 0;
    if (deputy <= 0) {
        ht_warn("%s did not start on %s, so ctl and stacks do not reach that host", path, host);
    } else if (ht_process.config.sample_hz) {
        HT_SYS(prctl, PR_SET_PTRACER, deputy);
        HT_NEXT(setenv)(HT_SAMPLER_VARIABLE, ht_path(text, "%ld@%s", deputy, host), 1);
    }
}

void ht_remote_arrive(const char *trace)
{
    const char *launcher = getenv(HT_LAUNCHER_VARIABLE);
    const char *colon = launcher ? strchr(launcher, ':') : NULL;
    char host[HT_HOST_NAME_SIZE], text[PATH_MAX];

    if (!colon)
        return;
    ht_host_name(host);
    if (ht_starts_with(launcher, ht_path(text, "%s:", host)))
        return;

    /* LTTng's session is on the launcher's host, so here events go to files. */
    HT_NEXT(unsetenv)(HT_LTTNG_VARIABLE);

    bool visible = ht_exists(trace);
    if (!visible)
        ht_warn(
            "%s cannot see %s, so nothing is traced there; give -o a folder that all hosts share",
            host, trace);
    else if (ht_job_is_running(trace))
        summon(colon + 1, host);

    /* Open MPI's daemon may leave its deputy behind by forking, so each rank gets its own. */
    if (!visible || !ht_is_job_launcher(program_invocation_name))
        HT_NEXT(setenv)(HT_LAUNCHER_VARIABLE, ht_path(text, "%s%s", host, colon), 1);
}
