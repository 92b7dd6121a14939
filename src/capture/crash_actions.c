/*
 * Standing in front of the actions of fatal signals, unseen.
 *
 * Each entry is bound for good to one action of the program's, so the kernel alone knows which is
 * in force. A vfork child that resets its handlers then changes nothing of its parent's, and code
 * that saves, restores or calls an entry behind libc's back gets the action that it stands for.
 */
#include "capture/crash.h"
#include "capture/lent_stack.h"
#include "capture/modules.h"
#include "capture/stub.h"
#include "session/sys.h"

#include <pthread.h>
#include <unistd.h>
#if defined(__x86_64__)
#include <asm/prctl.h>
#endif

#define KERNEL_RESTORER 0x04000000U

struct kernel_action {
    void *handler;
    uint64_t flags;
    void (*restorer)(void);
    uint64_t mask;
};

static struct binding {
    void *handler;    /* NULL for the default */
    uint32_t toggled; /* the flags in which the kernel's action differs from the program's */
    bool resets;
    _Atomic bool ready;
} bindings[HT_CRASH_ENTRIES];

static _Atomic unsigned bound;
static _Atomic bool started;

static bool is_fatal(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGABRT || number == SIGTRAP || number == SIGSYS;
}

static bool swap_action(int number, const struct kernel_action *action, struct kernel_action *old)
{
    return HT_SYS(rt_sigaction, number, action, old, sizeof action->mask) == 0;
}

static const struct binding *binding_of(const void *handler)
{
    uintptr_t entry = ((uintptr_t)handler - (uintptr_t)ht_crash_entries) / HT_STUB_SIZE;

    return entry < HT_CRASH_ENTRIES ? &bindings[entry] : NULL;
}

/* NULL once all are taken. Two threads may bind one each for the same action, which is harmless. */
static void *entry_for(void *handler, uint32_t toggled, bool resets)
{
    unsigned entry = 0;

    while (entry < HT_CRASH_ENTRIES &&
           !(bindings[entry].ready && bindings[entry].handler == handler &&
             bindings[entry].toggled == toggled && bindings[entry].resets == resets))
        entry++;
    if (entry == HT_CRASH_ENTRIES) {
        if (bound >= HT_CRASH_ENTRIES || (entry = bound++) >= HT_CRASH_ENTRIES)
            return NULL;
        bindings[entry].handler = handler;
        bindings[entry].toggled = toggled;
        bindings[entry].resets = resets;
        bindings[entry].ready = true;
    }
    return (void *)(ht_crash_entries + (size_t)entry * HT_STUB_SIZE);
}

/* Puts an entry of ours in the place of the action's handler. Returns false if none is needed. */
static bool cover(int number, struct kernel_action *action)
{
    uint64_t flags = action->flags | SA_SIGINFO;

    /* Handlers of these two emulate system calls and set breakpoints, perhaps in what we call. */
    if (action->handler == (void *)SIG_IGN || binding_of(action->handler) ||
        (action->handler && (number == SIGSYS || number == SIGTRAP)))
        return false;

    /* Where the kernel cannot fit a frame on the alternate stack, the signal becomes SIGSEGV. */
    if (!action->handler)
        flags = (flags & ~(uint64_t)(SA_RESETHAND | SA_ONSTACK)) | KERNEL_RESTORER |
                (number == SIGSEGV ? SA_ONSTACK : 0);

    void *entry =
        entry_for(action->handler, (uint32_t)(flags ^ action->flags), flags & SA_RESETHAND);
    if (!entry)
        return false;
    if ((flags ^ action->flags) & KERNEL_RESTORER)
        action->restorer = ht_crash_return;
    action->handler = entry;
    action->flags = flags;
    return true;
}

static bool is_same(const struct kernel_action *a, const struct kernel_action *b)
{
    return a->handler == b->handler && a->flags == b->flags && a->mask == b->mask;
}

/* If another thread sets an action between our reading and our writing, that one is put back. */
static void install(int number, struct kernel_action action, struct kernel_action expected)
{
    for (struct kernel_action old; swap_action(number, &action, &old);) {
        if (is_same(&old, &expected))
            return;
        expected = action;
        action = old;
        cover(number, &action);
    }
}

/* After the program's call and not in its place, so that libc and other interposers act as ever. */
static void adopt(int number)
{
    struct kernel_action found, action;

    if (!started || !is_fatal(number) || !swap_action(number, NULL, &found))
        return;
    action = found;
    if (cover(number, &action))
        install(number, action, found);
}

void *ht_crash_action_taken(int number, unsigned entry)
{
    const struct binding *binding = &bindings[entry];
    struct kernel_action found, action;

    /* The kernel has put the default back, and has left our flags. */
    if (binding->resets && swap_action(number, NULL, &found) && !found.handler) {
        action = found;
        action.flags ^= binding->toggled;
        cover(number, &action);
        install(number, action, found);
    }
    return binding->handler;
}

/*
 * The signal is sent again, with what the kernel said of it, and comes when the registers are back.
 * Returning to the instruction would not do: it may succeed the second time.
 */
void ht_crash_action_finish(int number, const siginfo_t *info, ucontext_t *context)
{
    long pid = HT_SYS(getpid, 0), tid = HT_SYS(gettid, 0);

    swap_action(number, &(struct kernel_action){0}, NULL);
    if (!context || HT_SYS(rt_tgsigqueueinfo, pid, tid, number, info) < 0)
        HT_SYS(tgkill, pid, tid, number);

    /* No other handler may run first, and sigsuspend would put back a mask that holds this one. */
    if (context)
        *(uint64_t *)&context->uc_sigmask = ~(UINT64_C(1) << (number - 1));
}

/*
 * Go without cgo gives its threads a thread pointer of its own, and chains to the handlers that it
 * has found by raw system calls. Such a thread has no errno and none of our thread-local variables.
 */
static bool is_libc_thread(void)
{
#if defined(__x86_64__)
    uintptr_t pointer = 0;

    return syscall(SYS_arch_prctl, ARCH_GET_FS, &pointer) < 0 ||
           pointer == (uintptr_t)pthread_self();
#else
    return true; /* Go leaves the register as the first thread had it */
#endif
}

/* Called by each entry, as ht_crash_signalled would be. */
void *ht_crash_entered(int number, siginfo_t *info, ucontext_t *context, unsigned entry);
void *ht_crash_entered(int number, siginfo_t *info, ucontext_t *context, unsigned entry)
{
    if (bindings[entry].handler || is_libc_thread())
        return ht_crash_signalled(number, info, context, entry);

    /* HT_SYS saves errno, where libc's function touches it only on failure. */
    syscall(SYS_rt_sigaction, number, &(struct kernel_action){0}, NULL, sizeof(uint64_t));
    syscall(SYS_tgkill, syscall(SYS_getpid), syscall(SYS_gettid), number);
    return NULL;
}

void ht_crash_actions_start(void)
{
    ht_lent_stack_start();
    started = true;
    for (int number = 1; number <= SIGSYS; number++)
        adopt(number);
}

/*
 * Puts the program's own action back for the length of a call that sets another. An interposer
 * behind us, such as the JVM's libjsig, keeps the old action to chain to, and must not get an
 * entry.
 */
static void step_aside(int number)
{
    struct kernel_action found, action, old;

    if (!started || !is_fatal(number) || !swap_action(number, NULL, &found))
        return;

    const struct binding *binding = binding_of(found.handler);
    if (!binding)
        return;
    action = found;
    action.handler = binding->handler;
    action.flags ^= binding->toggled;
    if (binding->toggled & KERNEL_RESTORER)
        action.restorer = NULL;
    if (swap_action(number, &action, &old) && !is_same(&old, &found))
        install(number, old, action);
}

HT_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (action) {
        ht_lent_stack_before_action(action);
        step_aside(number);
    }

    int result = HT_NEXT(sigaction)(number, action, old);
    const struct binding *binding = result == 0 && old ? binding_of((void *)old->sa_handler) : NULL;
    if (binding) {
        old->sa_handler = (sighandler_t)binding->handler;
        old->sa_flags ^= (int)binding->toggled;
        if (binding->toggled & KERNEL_RESTORER)
            old->sa_restorer = NULL;
    }
    if (action)
        adopt(number);
    return result;
}

static sighandler_t after_setting(int number, sighandler_t old)
{
    const struct binding *binding = binding_of((void *)old);

    adopt(number);
    return binding ? (sighandler_t)binding->handler : old;
}

/* libc makes these with a sigaction of its own. Its header renames some, and deprecates others. */
#define SETTER(name)                                                                               \
    HT_EXPORT sighandler_t set_by_##name(int number, sighandler_t handler) __asm__(#name);         \
    sighandler_t set_by_##name(int number, sighandler_t handler)                                   \
    {                                                                                              \
        static void *_Atomic cache;                                                                \
        __typeof__(&set_by_##name) next = (__typeof__(next))ht_next(#name, &cache);                \
                                                                                                   \
        step_aside(number);                                                                        \
        return after_setting(number, next(number, handler));                                       \
    }

SETTER(signal)
SETTER(bsd_signal)
SETTER(ssignal)
SETTER(sysv_signal)
SETTER(__sysv_signal)
SETTER(sigset)
