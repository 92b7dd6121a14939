/*
 * killer program|launcher|all CALLS steps|microseconds COUNT COMMAND...
 *
 * Runs a command as the first process of a PID namespace, and sends SIGKILL when COUNT steps or
 * microseconds have passed since the ledger reached CALLS. A step is a system call that changes a
 * file or starts a process: the gaps between those are too short for a timer to hit them often.
 * It ends when every process has, with the command's status.
 */
#include "ledger.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { VICTIM = 1, CALLS, UNIT, COUNT, COMMAND };

#define STEP(name)                                                                                 \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1),                                         \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF)

static struct ledger *ledger;
static _Atomic pid_t command;

static bool has_reached_calls(void)
{
    long calls = 0;

    for (int i = 0; i < WORKERS; i++)
        calls += ledger->workers[i].ended;
    return calls >= number_argument(CALLS);
}

/* Returns false if the victim is not known yet. */
static bool strike(void)
{
    pid_t victim = strcmp(arguments[VICTIM], "program") == 0    ? (pid_t)ledger->pid
                   : strcmp(arguments[VICTIM], "launcher") == 0 ? command
                   : command                                    ? -1
                                                                : 0;

    if (victim)
        kill(victim, SIGKILL);
    return victim;
}

static void *keep_time(void *unused)
{
    while (!command || !has_reached_calls())
        usleep(20);
    usleep((useconds_t)number_argument(COUNT));
    while (!strike())
        usleep(20);
    return unused;
}

static _Noreturn void *count_steps(void *argument)
{
    _Atomic int *listener = argument;
    bool struck = false;

    while (!*listener)
        usleep(20);
    for (long left = number_argument(COUNT);;) {
        struct seccomp_notif step = {0};

        if (ioctl(*listener, SECCOMP_IOCTL_NOTIF_RECV, &step) < 0)
            continue;
        if (!struck && has_reached_calls() && left-- <= 0)
            struck = strike();
        ioctl(*listener, SECCOMP_IOCTL_NOTIF_SEND,
              &(struct seccomp_notif_resp){step.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE});
    }
}

/* It holds for this thread, and all that it starts. */
static int watch_steps(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        STEP(write),
        STEP(pwrite64),
        STEP(pwritev),
        STEP(fallocate),
        STEP(truncate),
        STEP(mkdirat),
        STEP(symlinkat),
        STEP(renameat),
        STEP(unlinkat),
        STEP(flock),
        STEP(clone),
        STEP(exit_group),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};

    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);

    long listener =
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program);
    CHECK(listener > 0);
    return (int)listener;
}

int main(int argc, char **argv)
{
    static _Atomic int listener;
    pthread_t thread;
    int result = 0, status;

    /* Outside a namespace of its own, "all" would be the whole machine. */
    CHECK(argc > COMMAND && getpid() == 1);
    arguments = argv;
    ledger = open_ledger();

    bool by_steps = strcmp(argv[UNIT], "steps") == 0;
    CHECK(pthread_create(&thread, NULL, by_steps ? count_steps : keep_time, &listener) == 0);
    if (by_steps)
        listener = watch_steps();
    command = fork();
    if (!command)
        CHECK(execvp(argv[COMMAND], argv + COMMAND) == 0);
    for (pid_t pid; (pid = wait(&status)) > 0;) {
        if (pid == command)
            result = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
    return result;
}
