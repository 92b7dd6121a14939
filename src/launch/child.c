/* Starting the program and the launcher's helpers, and waiting for the program. */
#include "launch/child.h"

#include "launch/drain.h"
#include "launch/relay.h"
#include "launch/sampler.h"
#include "launch/signals.h"
#include "session/process_log.h"
#include "util/memory.h"

#include <sched.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

typedef HT_VECTOR(int) descriptors;

static void note_descriptor(const char *folder, const char *name, void *open_ones)
{
    (void)folder;
    HT_PUSH(*(descriptors *)open_ones, (int)strtol(name, NULL, 10));
}

pid_t ht_helper_fork(int keep, bool detached)
{
    descriptors open_ones = {0};
    pid_t parent = getpid(), pid = fork();

    if (pid != 0)
        return pid;
    if (detached)
        setsid();
    else if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
        _exit(0);

    /* Whoever reads our output, or a pipe of the job's, must see its end when we exit. */
    ht_list("/proc/self/fd", note_descriptor, &open_ones);
    HT_EACH (fd, open_ones) {
        if (*fd != keep)
            close(*fd);
    }
    free(open_ones.items);
    if (detached)
        ht_signals_reset();
    return 0;
}

/* A process and not a thread: at idle priority on a busy host it may not run again for long. */
pid_t ht_drainer_start(const struct ht_session *session)
{
    pid_t pid = ht_helper_fork(-1, false);

    if (pid != 0)
        return pid;
    prctl(PR_SET_NAME, "ring-drainer");

    /* One is enough for a host. The others wait here to take over. */
    flock(ht_open(session->spool[0] ? session->spool : session->folder, O_RDONLY), LOCK_EX);
    sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
    ht_drain_continuously(session);
}

static pid_t start_program(const char *path, char **argv, const struct ht_session *session)
{
    int ends[2], error = 0;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;

    pid_t pid = fork();
    if (pid == 0) {
        ht_session_log_process(session,
                               (struct ht_process_entry){0, HT_PROCESS_LAUNCHED, getpid(),
                                                         getppid(), ht_job_rank(), ""},
                               path);
        ht_signals_reset();
        execvp(path, argv);
        HT_SYS(write, ends[1], &errno, sizeof error);
        _exit(127);
    }
    error = pid < 0 ? errno : 0;
    close(ends[1]);
    HT_SYS(read, ends[0], &error, sizeof error);
    close(ends[0]);
    return error ? -error : pid;
}

/*
 * The other end of a pipe must see it close when the program closes it. Hydra's socket stays, as
 * it takes its closing for the end of the rank. Our own descriptors are those that close on exec.
 */
static void let_go_of_streams(void)
{
    const char *hydra = getenv("PMI_FD");
    descriptors open_ones = {0};

    ht_list("/proc/self/fd", note_descriptor, &open_ones);
    HT_EACH (fd, open_ones) {
        if (*fd > STDERR_FILENO && fcntl(*fd, F_GETFD) == 0 &&
            !(hydra && *fd == strtol(hydra, NULL, 10)))
            close(*fd);
    }
    free(open_ones.items);

    int null = ht_open("/dev/null", O_RDWR);
    if (null >= 0) {
        dup2(null, STDIN_FILENO);
        dup2(null, STDOUT_FILENO);
        close(null);
    }
}

/*
 * A rank's parent does no job control, and the other hosts count on its launcher to answer. And
 * --hang-timeout stops the program just before it kills it.
 */
static bool follows_stop(const struct ht_meeting *meeting, int number)
{
    char path[PATH_MAX];

    return number != SIGSTOP ||
           (meeting->job.size == 1 &&
            !ht_exists(ht_path(path, "%s/" HT_TIMED_OUT_FILE, meeting->session.folder)));
}

/* Returns the status that waitpid gives. `drainer` is set if one was started. */
static int wait_for_program(const struct ht_meeting *meeting, struct ht_relay *relay,
                            pid_t *drainer)
{
    const struct ht_session *session = &meeting->session;
    uint64_t pause = 2 * HT_MILLISECOND;
    siginfo_t info;
    int status = 0;

    for (pid_t changed; (changed = waitpid(relay->program, &status, WNOHANG | WUNTRACED)) >= 0;) {
        if (changed && !WIFSTOPPED(status))
            break;
        if (changed && follows_stop(meeting, WSTOPSIG(status))) {
            ht_relay_stop(relay, WSTOPSIG(status));
        } else if (ht_signals_take(&info, pause)) {
            ht_relay_signal(relay, &info);
        } else if (*drainer) {
            ht_sweep_rings(session, false);
        } else if (session->page->streams) {
            *drainer = ht_drainer_start(session);
        }
        ht_relay_follow_group(relay);
        pause = *drainer ? HT_SECOND : HT_MIN(pause * 2, 50 * HT_MILLISECOND);
    }

    /* A signal to the whole group may have ended the program before we took our copy. */
    while (WIFSIGNALED(status) && ht_signals_take(&info, 0))
        ht_relay_note(relay, &info);
    ht_session_log_process(
        session,
        (struct ht_process_entry){0, HT_PROCESS_REAPED, relay->program, getpid(), status, ""},
        NULL);
    return status;
}

int ht_child_run(const char *path, char **argv, const struct ht_meeting *meeting,
                 struct ht_child_end *end)
{
    const struct ht_session *session = &meeting->session;
    struct ht_relay relay;
    pid_t drainer = 0;

    ht_relay_open(&relay, session);
    relay.program = start_program(path, argv, session);
    ht_samplers_start(session, relay.program);
    let_go_of_streams();

    int status = relay.program > 0 ? wait_for_program(meeting, &relay, &drainer) : 0;
    ht_samplers_stop(session);
    if (drainer > 0)
        kill(drainer, SIGKILL);
    ht_relay_close(&relay);

    /* Reaped if it goes quickly, which spares a container with no init a zombie. */
    for (int ms = 0; drainer > 0 && ms < 20 && waitpid(drainer, NULL, WNOHANG) == 0; ms++)
        ht_sleep(HT_MILLISECOND / 4);
    *end = (struct ht_child_end){0};
    if (relay.program < 0)
        return relay.program;
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    *end = (struct ht_child_end){WTERMSIG(status), WCOREDUMP(status),
                                 sigismember(&relay.taken, WTERMSIG(status)) == 1};
    return 128 + end->signal;
}
