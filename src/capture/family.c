/*
 * A process logs its own start, the signals that it sends, and the ends of its children. A parent
 * is the only witness of SIGKILL. Signal handlers call these functions, so they need little stack.
 */
#include "capture/family.h"

#include "capture/modules.h"
#include "capture/process.h"
#include "session/process_log.h"

#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static char log_path[PATH_MAX]; /* "" if nothing is logged */
static _Atomic bool sandboxed;

bool ht_process_is_sandboxed(void)
{
    return sandboxed;
}

static bool is_logging(void)
{
    return log_path[0] && !sandboxed;
}

static void log_start(enum ht_process_change change)
{
    if (is_logging())
        ht_process_log_add(log_path, ht_process.session.page,
                           (struct ht_process_entry){0, change, (int32_t)HT_SYS(getpid, 0),
                                                     (int32_t)HT_SYS(getppid, 0), ht_job_rank(),
                                                     ""},
                           (const char *)getauxval(AT_EXECFN));
}

static void log_other(enum ht_process_change change, pid_t pid, int value)
{
    if (is_logging())
        ht_process_log_add(
            log_path, ht_process.session.page,
            (struct ht_process_entry){0, change, pid, (int32_t)HT_SYS(getpid, 0), value, ""}, NULL);
}

static pid_t after_waiting(pid_t child, const int *status)
{
    if (child > 0 && (WIFEXITED(*status) || WIFSIGNALED(*status)))
        log_other(HT_PROCESS_REAPED, child, *status);
    return child;
}

/* The program may not want the status, and the log does. */
#define WAITER(name, parameters, ...)                                                              \
    HT_EXPORT pid_t name parameters                                                                \
    {                                                                                              \
        int unwanted;                                                                              \
                                                                                                   \
        status = status ? status : &unwanted;                                                      \
        return after_waiting(HT_NEXT(name)(__VA_ARGS__), status);                                  \
    }

WAITER(wait, (int *status), status)
WAITER(waitpid, (pid_t pid, int *status, int options), pid, status, options)
WAITER(wait3, (int *status, int options, struct rusage *usage), status, options, usage)
WAITER(wait4, (pid_t pid, int *status, int options, struct rusage *usage), pid, status, options,
       usage)

HT_EXPORT int waitid(idtype_t type, id_t id, siginfo_t *info, int options)
{
    int result = HT_NEXT(waitid)(type, id, info, options);

    if (result < 0 || !info || !info->si_pid || options & WNOWAIT)
        return result;
    if (info->si_code == CLD_EXITED)
        log_other(HT_PROCESS_REAPED, info->si_pid, W_EXITCODE(info->si_status, 0));
    else if (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED)
        log_other(HT_PROCESS_REAPED, info->si_pid, W_EXITCODE(0, info->si_status));
    return result;
}

/* A dying process gives up its memory before its sockets, whose closing its launcher may act on. */
static bool is_dying(uint32_t pid)
{
    char path[32] = "/proc/", digits[10], sizes[2];
    size_t count = 0, length = strlen(path);

    /* By hand, since snprintf takes kilobytes of stack. */
    do
        digits[count++] = (char)('0' + pid % 10);
    while (pid /= 10);
    while (count)
        path[length++] = digits[--count];
    memcpy(path + length, "/statm", sizeof "/statm");
    return ht_read_file(path, sizes, sizeof sizes) > 0 && sizes[0] == '0';
}

/* Before it is sent, since it may end the sender too. */
static void log_signal(pid_t target, int number)
{
    if (is_logging() && ht_signal_is_logged(number) &&
        !is_dying(target < 0 ? -(uint32_t)target : (uint32_t)target))
        log_other(HT_PROCESS_SIGNALLED, target ? target : -(pid_t)HT_SYS(getpgid, 0), number);
}

HT_EXPORT int kill(pid_t pid, int number)
{
    log_signal(pid, number);
    return HT_NEXT(kill)(pid, number);
}

HT_EXPORT int killpg(pid_t group, int number)
{
    if (group >= 0)
        log_signal(-group, number);
    return HT_NEXT(killpg)(group, number);
}

/* Without privileges, a seccomp filter can be installed only after PR_SET_NO_NEW_PRIVS. */
HT_EXPORT int prctl(int option, ...)
{
    unsigned long words[4];
    va_list rest;

    va_start(rest, option);
    for (size_t i = 0; i < HT_COUNT(words); i++)
        words[i] = va_arg(rest, unsigned long);
    va_end(rest);
    if (option == PR_SET_NO_NEW_PRIVS || option == PR_SET_SECCOMP)
        sandboxed = true;
    return HT_NEXT(prctl)(option, words[0], words[1], words[2], words[3]);
}

static void in_forked_child(void)
{
    log_start(HT_PROCESS_FORKED);
}

/* Our own samplers are no part of the program. */
__attribute__((constructor)) static void loaded(void)
{
    ht_process_start();
    if (!ht_process.storing || ht_first_module()->l_ld == _DYNAMIC)
        return;
    HT_KEEPING_ERRNO(ht_process_log_path(log_path, ht_process.session.folder));
    log_start(HT_PROCESS_EXECUTED);
    pthread_atfork(NULL, NULL, in_forked_child);
}
