/*
 * The moments at which a process may be ending: a fatal signal, `_exit`, `exit` with a status, and
 * MPI's abort.
 *
 * A signal that the program handles is noted before its handler runs, since many handlers end the
 * process in ways that we cannot see. The reader works out whether it recovered.
 */
#include "capture/crash.h"

#include "capture/family.h"
#include "capture/leaving.h"
#include "capture/machine.h"
#include "capture/modules.h"
#include "capture/process.h"
#include "capture/thread.h"
#include "session/text.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define TIMEOUT_SECONDS 5

/* Runtimes that fault by design do so all the time, so only this many places are noted. */
#define PLACES 16

/* A signal's frame lies above its handler's, and above that of a handler that was chained to. */
#define FRAME_REACH ((uintptr_t)1 << 20)

/* The thread's own may be nearly used up, or be a small alternate one. */
static _Alignas(16) char stack[128 << 10];
static _Atomic int32_t stack_user; /* keeps it for good, if its signal is fatal */

/* 0 if nothing is noted. A child of vfork has another, and must leave its parent's memory alone. */
static int32_t our_pid;

/*
 * Whether a failing exit gets a stack, and so a stream, in a process that has made no traced call.
 * Forked children and the system's tools do not: thousands may fail, and the process log has their
 * statuses.
 */
static bool wants_exit_stack;

static struct place {
    _Atomic uintptr_t key;
    _Atomic bool repeated;
} places[PLACES + 1];

/* A forked child has its parent's list until it first records, but the kernel has wiped it. */
static bool has_recorded(void)
{
    return ht_writers() && ht_writers()->tid;
}

bool ht_crash_is_watching(void)
{
    return our_pid && (has_recorded() || !ht_process_is_sandboxed());
}

static bool is_noting(void)
{
    return ht_crash_is_watching() && our_pid == HT_SYS(getpid, 0);
}

static bool take_stack(void)
{
    int32_t tid = (int32_t)HT_SYS(gettid, 0);

    for (int ms = 0; ms < TIMEOUT_SECONDS * 1000 && stack_user != tid; ms++) {
        if (atomic_compare_exchange_strong(&stack_user, &(int32_t){0}, tid))
            return true;
        ht_sleep(HT_MILLISECOND);
    }
    return false;
}

static void note_plainly(void *ending)
{
    HT_KEEPING_ERRNO(ht_crash_note(ending));
}

/* A file system that does not answer, or a tool's full buffer, must not keep a dead program. */
static void note_against_the_clock(void *ending)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec limit = {.it_value.tv_sec = TIMEOUT_SECONDS};
    int timer;
    bool timed = HT_SYS(timer_create, CLOCK_MONOTONIC, &event, &timer) == 0;

    if (timed)
        HT_SYS(timer_settime, timer, 0, &limit, NULL);
    note_plainly(ending);
    if (timed)
        HT_SYS(timer_delete, timer);
}

static void note(struct ht_ending *ending)
{
    bool fatal = ending->info && ending->handling == HT_HANDLING_FATAL;
    uint64_t mask = ht_signals_block();

    if (take_stack()) {
        ht_call_on_stack(stack + sizeof stack, fatal ? note_against_the_clock : note_plainly,
                         ending);
        if (!fatal)
            stack_user = 0;
    }
    ht_signals_restore(mask);
}

/* The first fault at a place is noted, and so is the second, which shows a recovery. */
static bool is_news(uintptr_t key, enum ht_handling *handling)
{
    struct place *place = places;

    for (; place < places + PLACES; place++) {
        if (!place->key && atomic_compare_exchange_strong(&place->key, &(uintptr_t){0}, key))
            return true;
        if (place->key == key)
            break;
    }
    *handling = HT_HANDLING_RECOVERED;
    return !place->repeated && !atomic_exchange(&place->repeated, true);
}

/* Apart, so that a fault which is no news needs hardly any stack. */
static __attribute__((noinline)) void note_signal(const siginfo_t *info, const ucontext_t *context,
                                                  enum ht_handling handling)
{
    struct ht_ending ending = {.info = info, .handling = handling};

    if (handling != HT_HANDLING_RECOVERED)
        ht_registers_of_signal(&ending.registers, &context->uc_mcontext);
    note(&ending);
}

static bool is_above_us(const void *address)
{
    return (uintptr_t)address - (uintptr_t)__builtin_frame_address(0) < FRAME_REACH;
}

void *ht_crash_signalled(int number, siginfo_t *info, ucontext_t *context, unsigned entry)
{
    void *handler = ht_crash_action_taken(number, entry);
    enum ht_handling handling = handler ? HT_HANDLING_PROGRAM : HT_HANDLING_FATAL;

    /* A handler that has found an entry behind libc's back may call it with the number alone. */
    if (!is_above_us(info) || !is_above_us(context) || info->si_signo != number)
        context = NULL;
    if (!handler && context)
        ht_signals_block();

    uintptr_t pc = context ? HT_SIGNAL_REGISTER(&context->uc_mcontext, HT_REGISTER_PC) : 0;
    if (context && (!handler || is_news(pc * HT_CRASH_ENTRIES + entry + 1, &handling)) &&
        is_noting())
        note_signal(info, context, handling);
    if (!handler)
        ht_crash_action_finish(number, info, context);
    return handler;
}

/* Inlined, so that the registers are those of a frame that is still there when they are noted. */
static inline __attribute__((always_inline)) void take_registers(struct ht_ending *ending)
{
    ht_crash_registers(ending->registers.value);
    ending->registers.known = (UINT64_C(1) << HT_REGISTER_COUNT) - 1;
}

void ht_crash_note_abort(void)
{
    struct ht_ending ending = {.is_abort = true};

    take_registers(&ending);
    if (is_noting())
        note(&ending);
}

/* Waiting for the stack also keeps this exit from overtaking another thread's crash. */
static void note_exit(int status, bool always)
{
    struct ht_ending ending = {.status = status & 0xFF};
    bool suspect = ending.status || places[0].key;

    if (!stack_user && !(has_recorded() && (always || suspect)) &&
        !(ending.status && wants_exit_stack))
        return;
    if (suspect)
        take_registers(&ending);
    if (is_noting())
        note(&ending);
}

static void at_exit(int status, void *unused)
{
    (void)unused;
    note_exit(status, false);
}

/* So that it is not taken for a process that was killed. A drop-in may have its own. */
HT_EXPORT __attribute__((weak)) void _exit(int status) /* NOLINT(bugprone-reserved-identifier) */
{
    ht_leaving_drain();
    note_exit(status, true);
    HT_NEXT(_exit)(status);
    __builtin_unreachable();
}

HT_EXPORT __attribute__((weak)) void _Exit(int status) /* NOLINT(bugprone-reserved-identifier) */
{
    ht_leaving_drain();
    note_exit(status, true);
    HT_NEXT(_Exit)(status);
    __builtin_unreachable();
}

static void in_forked_child(void)
{
    our_pid = (int32_t)HT_SYS(getpid, 0);
    stack_user = 0;
    wants_exit_stack = false;
    for (size_t i = 0; i < HT_COUNT(places); i++) {
        places[i].key = 0;
        places[i].repeated = false;
    }
}

/*
 * Not if we were loaded late, when the program would see our handlers; nor in our own samplers; nor
 * in a container's first process, which the default action of a signal does not end.
 */
__attribute__((constructor)) static void loaded(void)
{
    const char *chosen = getenv("HETRACE_CRASHES");

    ht_process_start();
    if (!ht_process.storing || ht_modules_came_late() || ht_first_module()->l_ld == _DYNAMIC ||
        HT_SYS(getpid, 0) == 1)
        return;

    int saved = errno;
    char program[PATH_MAX] = "";
    HT_SYS(readlinkat, AT_FDCWD, "/proc/self/exe", program, sizeof program - 1);
    our_pid = (int32_t)HT_SYS(getpid, 0);
    wants_exit_stack = !ht_process.session.page->subtotals &&
                       !ht_list_matches("/usr/bin/* /usr/sbin/* /usr/lib* /bin/* /sbin/*", program);
    pthread_atfork(NULL, NULL, in_forked_child);
    on_exit(at_exit, NULL);
    if (!chosen || !ht_item_is(chosen, strlen(chosen), "off"))
        ht_crash_actions_start();
    errno = saved;
}
