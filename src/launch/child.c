/* Starting the program, passing signals on, and waiting. */
#include "launch/child.h"

#include "launch/drain.h"
#include "launch/sampler.h"
#include "util/memory.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A scheduler signals each process in turn, so the witness may get its copy a little after ours. */
#define WITNESS_WAIT_MS 40
#define WITNESS_PATIENCE_MS 1000

typedef HT_VECTOR(int) descriptors;

static void note_descriptor(const char *folder, const char *name, void *open_ones)
{
    (void)folder;
    HT_PUSH(*(descriptors *)open_ones, (int)strtol(name, NULL, 10));
}

static sigset_t held, inherited_mask;
static struct sigaction inherited_sigchld;

/* libc takes these two over when we start a thread, and its own sigaction will not touch them. */
#define FIRST_LIBC_SIGNAL 32
static uint64_t inherited_libc_actions[2][4];

void ht_signals_hold(void)
{
    static const int left_alone[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGWINCH, SIGSEGV,
                                     SIGBUS,  SIGFPE,  SIGILL,  SIGTRAP, SIGSYS};

    sigfillset(&held);
    for (size_t i = 0; i < HT_COUNT(left_alone); i++)
        sigdelset(&held, left_alone[i]);
    sigprocmask(SIG_BLOCK, &held, &inherited_mask);

    /* If our parent ignores it, the kernel would throw the program's exit status away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited_sigchld);
    for (size_t i = 0; i < HT_COUNT(inherited_libc_actions); i++)
        HT_SYS(rt_sigaction, FIRST_LIBC_SIGNAL + i, NULL, inherited_libc_actions[i],
               sizeof(uint64_t));
}

void ht_signals_release(void)
{
    sigset_t interrupt;

    /* Whatever came while the program ended was meant for the program. */
    while (sigtimedwait(&held, NULL, &(struct timespec){0}) > 0) {
    }
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    sigaddset(&interrupt, SIGQUIT);
    sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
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
        sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
    return 0;
}

struct helper {
    pid_t pid;
    int socket;
};

/*
 * A signal sent to our process group has reached the program already, and one sent to us alone
 * has not. Nothing in the signal tells them apart, so a second member of the group is asked.
 */
static struct helper start_witness(void)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return (struct helper){-1, -1};

    pid_t pid = ht_helper_fork(ends[1], false);
    if (pid == 0) {
        /* So that `pkill hetrace` counts as sent to the launcher alone. */
        prctl(PR_SET_NAME, "signal-witness");
        for (uint8_t number; read(ends[1], &number, 1) == 1;) {
            sigset_t one;

            sigemptyset(&one);
            sigaddset(&one, number);
            number =
                sigtimedwait(&one, NULL, &(struct timespec){0, WITNESS_WAIT_MS * 1000000L}) > 0;
            send(ends[1], &number, 1, MSG_NOSIGNAL);
        }
        _exit(0);
    }
    close(ends[1]);
    return (struct helper){pid, ends[0]};
}

static bool witness_saw(const struct helper *witness, int signal)
{
    uint8_t answer = (uint8_t)signal;

    return send(witness->socket, &answer, 1, MSG_NOSIGNAL) == 1 &&
           poll(&(struct pollfd){witness->socket, POLLIN, 0}, 1, WITNESS_PATIENCE_MS) == 1 &&
           read(witness->socket, &answer, 1) == 1 && answer;
}

static void pass_on(pid_t program, const struct helper *witness, const siginfo_t *info)
{
    bool sent_to_group = witness_saw(witness, info->si_signo);

    /* What the program sends to its parent, it does not expect back. */
    if (info->si_pid == program || (sent_to_group && getpgid(program) == getpgrp()))
        return;

    /* A program that left our group, as a shell does, would not have had the terminal's either. */
    if (!sent_to_group || info->si_code != SI_KERNEL)
        kill(program, info->si_signo);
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

static pid_t start_program(const char *path, char **argv)
{
    int ends[2], error = 0;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;

    pid_t pid = fork();
    if (pid == 0) {
        sigaction(SIGCHLD, &inherited_sigchld, NULL);
        for (size_t i = 0; i < HT_COUNT(inherited_libc_actions); i++)
            HT_SYS(rt_sigaction, FIRST_LIBC_SIGNAL + i, inherited_libc_actions[i], NULL,
                   sizeof(uint64_t));
        sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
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

int ht_child_run(const char *path, char **argv, const struct ht_session *session)
{
    struct helper witness = start_witness();
    pid_t program = start_program(path, argv), drainer = 0;
    uint64_t pause = 2 * HT_MILLISECOND;
    int status = 0;

    ht_samplers_start(session, program);
    let_go_of_streams();
    while (program > 0 && waitpid(program, &status, WNOHANG) == 0) {
        struct timespec timeout = {(time_t)(pause / HT_SECOND), (long)(pause % HT_SECOND)};
        siginfo_t info;

        if (sigtimedwait(&held, &info, &timeout) > 0) {
            if (info.si_signo != SIGCHLD)
                pass_on(program, &witness, &info);
        } else if (drainer) {
            ht_sweep_rings(session, false);
        } else if (session->page->streams) {
            drainer = ht_drainer_start(session);
        }
        pause = drainer ? HT_SECOND : HT_MIN(pause * 2, 50 * HT_MILLISECOND);
    }
    ht_samplers_stop(session);
    if (drainer > 0)
        kill(drainer, SIGKILL);
    if (witness.pid > 0) {
        kill(witness.pid, SIGKILL);
        waitpid(witness.pid, NULL, 0);
    }

    /* Reaped if it goes quickly, which spares a container with no init a zombie. */
    for (int ms = 0; drainer > 0 && ms < 20 && waitpid(drainer, NULL, WNOHANG) == 0; ms++)
        ht_sleep(HT_MILLISECOND / 4);
    if (program < 0)
        return program;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
