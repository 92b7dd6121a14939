/* Signals and job control, between the program and whoever started the launcher. */
#include "launch/relay.h"

#include "launch/child.h"
#include "launch/signals.h"
#include "launch/stopped.h"
#include "session/process_log.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* A scheduler signals each process in turn, so the witness may get its copy a little after ours. */
#define WITNESS_WAIT_MS 40
#define WITNESS_TIMEOUT_MS 1000
#define WAKER_PERIOD (100 * HT_MILLISECOND)

static bool is_pipe(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode);
}

/*
 * A signal sent to our process group has reached the program already, and one sent to us alone
 * has not. Nothing in the signal tells them apart, so a second member of the group is asked.
 */
void ht_relay_open(struct ht_relay *relay, const struct ht_session *session)
{
    int ends[2];

    *relay = (struct ht_relay){.session = session, .witness = -1, .socket = -1};
    relay->may_take_terminal = !is_pipe(STDOUT_FILENO) && !is_pipe(STDERR_FILENO);
    sigemptyset(&relay->taken);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    relay->witness = ht_helper_fork(ends[1], false);
    if (relay->witness == 0) {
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
    relay->socket = ends[0];
}

static bool witness_saw(const struct ht_relay *relay, int signal)
{
    uint8_t answer = (uint8_t)signal;

    return send(relay->socket, &answer, 1, MSG_NOSIGNAL) == 1 &&
           poll(&(struct pollfd){relay->socket, POLLIN, 0}, 1, WITNESS_TIMEOUT_MS) == 1 &&
           read(relay->socket, &answer, 1) == 1 && answer;
}

/*
 * Shells and `timeout` make themselves leaders of a process group. Untraced, in the place of a
 * launcher that is a leader already, that changes nothing. So their new group stands for ours.
 */
static bool leads_in_our_place(pid_t program)
{
    return getpgrp() == getpid() && getpgid(program) == program && getsid(program) == getsid(0);
}

/* If the terminal is with the group `from`, hands it to `to`. Returns whether it was. */
static bool move_terminal(pid_t from, pid_t to)
{
    int terminal = ht_open("/dev/tty", O_RDWR | O_NOCTTY | O_NONBLOCK);
    bool moves = terminal >= 0 && tcgetpgrp(terminal) == from && tcsetpgrp(terminal, to) == 0;

    if (terminal >= 0)
        close(terminal);
    return moves;
}

/* Any member of the program's group that has tried to use the terminal is stopped by now. */
static bool give_terminal(pid_t program)
{
    return move_terminal(getpgrp(), program) && kill(-program, SIGCONT) == 0;
}

void ht_relay_follow_group(struct ht_relay *relay)
{
    if (relay->may_take_terminal && leads_in_our_place(relay->program)) {
        relay->may_take_terminal = false;
        relay->owes_terminal = !give_terminal(relay->program);
    }
}

void ht_relay_note(struct ht_relay *relay, const siginfo_t *info)
{
    struct ht_process_entry entry = {
        0, HT_PROCESS_SIGNALLED, relay->program, info->si_pid, info->si_signo, ""};

    sigaddset(&relay->taken, info->si_signo);
    if (ht_signal_is_logged(info->si_signo) && info->si_pid != relay->program)
        ht_session_log_process(relay->session, entry, NULL);
}

void ht_relay_signal(struct ht_relay *relay, const siginfo_t *info)
{
    pid_t program = relay->program;
    int number = info->si_signo;

    if (number == SIGCHLD)
        return;
    ht_relay_note(relay, info);

    /* What the program sends to its parent, it does not expect back. */
    bool sent_to_group = witness_saw(relay, number);
    if (info->si_pid == program || (relay->waker && info->si_pid == relay->waker) ||
        (sent_to_group && getpgid(program) == getpgrp()))
        return;
    if (number == SIGCONT && relay->owes_terminal)
        relay->owes_terminal = !move_terminal(getpgrp(), program);

    /* A program that has really left our group would not have had the terminal's signal either. */
    if (sent_to_group && leads_in_our_place(program))
        kill(-program, number);
    else if (!sent_to_group || info->si_code != SI_KERNEL)
        kill(program, number);
}

/* The program alone may be continued or killed. A stopped launcher would never learn of that. */
static pid_t start_waker(pid_t program)
{
    pid_t launcher = getpid(), waker = ht_helper_fork(-1, false);

    if (waker != 0)
        return waker;
    prctl(PR_SET_NAME, "launcher-waker");
    for (;; ht_sleep(WAKER_PERIOD)) {
        if (!ht_process_is_stopped(program, launcher))
            kill(launcher, SIGCONT);
    }
}

static void end_helper(pid_t helper)
{
    if (helper > 0 && kill(helper, SIGKILL) == 0)
        waitpid(helper, NULL, 0);
}

void ht_relay_stop(struct ht_relay *relay, int number)
{
    pid_t program = relay->program;
    bool leads = leads_in_our_place(program);

    /* Our own stop would discard a SIGCONT that has already come for the program. */
    for (siginfo_t info; ht_signals_take(&info, 0);)
        ht_relay_signal(relay, &info);
    if (!ht_process_is_stopped(program, getpid()))
        return;

    /* It has asked for the terminal, which its group would have had untraced. */
    if (leads && (number == SIGTTIN || number == SIGTTOU) && give_terminal(program))
        return;
    relay->owes_terminal |= leads && move_terminal(program, getpgrp());
    ht_log_stopped_processes(relay->session);
    relay->waker = start_waker(program);
    if (relay->waker > 0)
        ht_signal_self(number);
    end_helper(relay->waker);
    ht_session_log_process(
        relay->session, (struct ht_process_entry){.change = HT_PROCESS_CONTINUED, .pid = program},
        NULL);
}

void ht_relay_close(struct ht_relay *relay)
{
    end_helper(relay->witness);
}
