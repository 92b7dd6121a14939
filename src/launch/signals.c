/* The launcher's own mask and actions. */
#include "launch/signals.h"

#include <sys/prctl.h>

static sigset_t held, inherited_mask;
static struct sigaction inherited_sigchld;
static int fatal_signal;

/* libc takes these two over when we start a thread, and its own sigaction will not touch them. */
#define FIRST_LIBC_SIGNAL 32
static uint64_t inherited_libc_actions[2][4];

void ht_signals_hold(void)
{
    /* A fault of our own ends us whether it is blocked or not; one that is sent is passed on. */
    sigfillset(&held);
    sigprocmask(SIG_BLOCK, &held, &inherited_mask);

    /* If our parent ignores it, the kernel would throw the program's exit status away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited_sigchld);
    for (size_t i = 0; i < HT_COUNT(inherited_libc_actions); i++)
        HT_SYS(rt_sigaction, FIRST_LIBC_SIGNAL + i, NULL, inherited_libc_actions[i],
               sizeof(uint64_t));
}

void ht_signals_release(void)
{
    sigset_t keys;

    /* Whatever came while the program ended was meant for the program. */
    while (ht_signals_take(NULL, 0)) {
    }
    sigemptyset(&keys);
    sigaddset(&keys, SIGINT);
    sigaddset(&keys, SIGQUIT);
    sigaddset(&keys, SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &keys, NULL);
}

void ht_signals_reset(void)
{
    sigaction(SIGCHLD, &inherited_sigchld, NULL);
    for (size_t i = 0; i < HT_COUNT(inherited_libc_actions); i++)
        HT_SYS(rt_sigaction, FIRST_LIBC_SIGNAL + i, inherited_libc_actions[i], NULL,
               sizeof(uint64_t));
    sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
}

bool ht_signals_take(siginfo_t *info, uint64_t timeout_ns)
{
    struct timespec timeout = {(time_t)(timeout_ns / HT_SECOND), (long)(timeout_ns % HT_SECOND)};

    return sigtimedwait(&held, info, &timeout) > 0;
}

void ht_signal_self(int number)
{
    sigset_t one, before;

    sigemptyset(&one);
    sigaddset(&one, number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &one, &before);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

void ht_signals_note_death(int number)
{
    fatal_signal = number;
}

/* The first process of a container cannot be killed from within, and returns the status. */
int ht_signals_exit_status(int status)
{
    if (fatal_signal && status == 128 + fatal_signal) {
        /* A core of the launcher would overwrite the program's. */
        prctl(PR_SET_DUMPABLE, 0);
        ht_signal_self(fatal_signal);
    }
    return status;
}
