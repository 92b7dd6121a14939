/*
 * Standing in front of the actions of fatal signals, unseen.
 *
 * Each entry is bound for good to one action of the program's, so the kernel alone knows which is
 * in force. A vfork child that resets its handlers then changes nothing of its parent's, and code
 * that saves, restores or calls an entry behind libc's back gets the action that it stands for.
 */
#include "capture/crash.h"
#include "capture/modules.h"
#include "capture/stub.h"
#include "session/sys.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#define KERNEL_SIGNALS 64
#define KERNEL_RESTORER 0x04000000U
#define LENT_STACK_SIZE ((size_t)256 << 10)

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
static void *lent_stack;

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

/* Returns whether there is anything to change. */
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

/* If another thread sets an action between our reading and our writing, that one is put back. */
static void install(int number, struct kernel_action action, struct kernel_action expected)
{
    for (struct kernel_action old; swap_action(number, &action, &old);) {
        if (old.handler == expected.handler && old.flags == expected.flags &&
            old.mask == expected.mask)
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

/* A handler that asks for an alternate stack, and has none, must not find itself on ours. */
static bool wants_alternate_stack(const void *handler, uint64_t flags)
{
    return flags & SA_ONSTACK && handler && handler != (void *)SIG_IGN;
}

/* When the main thread's stack overflows, there is no room on it for a handler. */
static void lend_stack(void)
{
    size_t guard = getauxval(AT_PAGESZ);
    struct kernel_action action;
    stack_t present;

    if (HT_SYS(sigaltstack, NULL, &present) < 0 || !(present.ss_flags & SS_DISABLE))
        return;
    for (int number = 1; number <= KERNEL_SIGNALS; number++) {
        if (swap_action(number, NULL, &action) &&
            wants_alternate_stack(action.handler, action.flags))
            return;
    }

    char *memory = ht_map_memory(guard + LENT_STACK_SIZE);
    if (memory) {
        HT_SYS(mprotect, memory, guard, PROT_NONE);
        lent_stack = memory + guard;
        HT_SYS(sigaltstack, (&(stack_t){.ss_sp = lent_stack, .ss_size = LENT_STACK_SIZE}), NULL);
    }
}

static void take_stack_back(void)
{
    stack_t present;

    if (lent_stack && HT_SYS(sigaltstack, NULL, &present) == 0 && present.ss_sp == lent_stack)
        HT_SYS(sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

void ht_crash_actions_start(void)
{
    lend_stack();
    started = true;
    for (int number = 1; number <= SIGSYS; number++)
        adopt(number);
}

HT_EXPORT int sigaltstack(const stack_t *stack, stack_t *old)
{
    int result = HT_NEXT(sigaltstack)(stack, old);

    if (result == 0 && old && lent_stack && old->ss_sp == lent_stack)
        *old = (stack_t){.ss_flags = SS_DISABLE};
    return result;
}

HT_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (lent_stack && action && number > 0 && number <= KERNEL_SIGNALS &&
        wants_alternate_stack((void *)action->sa_handler, (uint32_t)action->sa_flags))
        take_stack_back();

    int result = HT_NEXT(sigaction)(number, action, old);
    const struct binding *binding = result == 0 && old ? binding_of((void *)old->sa_handler) : NULL;
    if (binding) {
        old->sa_handler = (sighandler_t)binding->handler;
        old->sa_flags ^= (int)binding->toggled;
        if (binding->toggled & KERNEL_RESTORER)
            old->sa_restorer = NULL;
    }
    if (result == 0 && action)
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
        return after_setting(number, next(number, handler));                                       \
    }

SETTER(signal)
SETTER(bsd_signal)
SETTER(ssignal)
SETTER(sysv_signal)
SETTER(__sysv_signal)
SETTER(sigset)
