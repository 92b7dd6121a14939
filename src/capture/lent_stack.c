/*
 * Runtimes manage alternate stacks by raw system calls, which we cannot answer: Go adopts the one
 * that it finds, and dies if that goes away. So nothing is lent until the main thread makes a
 * traced call, by when runtimes have started, and nothing at all if one uses such stacks.
 */
#include "capture/lent_stack.h"

#include "capture/modules.h"
#include "session/sys.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#define KERNEL_SIGNALS 64

/* As large as a usual stack, since a handler that another thread sets later may run on this one. */
#define SIZE ((size_t)8 << 20)

static _Atomic bool may_lend, may_take_back;
static void *lent;

static bool is_main_thread(void)
{
    return HT_SYS(gettid, 0) == HT_SYS(getpid, 0);
}

static bool wants_alternate_stack(const void *handler, uint64_t flags)
{
    return flags & SA_ONSTACK && handler && handler != (void *)SIG_IGN;
}

/* Our own handler asks for the stack too, but sigaction does not show that one. */
static bool has_other_users(void)
{
    for (int number = 1; number <= KERNEL_SIGNALS; number++) {
        struct sigaction action;

        if (sigaction(number, NULL, &action) == 0 &&
            wants_alternate_stack((void *)action.sa_handler, (uint32_t)action.sa_flags))
            return true;
    }
    return false;
}

void ht_lent_stack_start(void)
{
    may_lend = true;
}

void ht_lent_stack_offer(void)
{
    size_t guard = getauxval(AT_PAGESZ);
    stack_t present;

    if (!may_lend || !is_main_thread() || !atomic_exchange(&may_lend, false) ||
        HT_SYS(sigaltstack, NULL, &present) < 0 || !(present.ss_flags & SS_DISABLE) ||
        has_other_users())
        return;

    char *memory = ht_map_memory(guard + SIZE);
    if (memory) {
        HT_SYS(mprotect, memory, guard, PROT_NONE);
        lent = memory + guard;
        may_take_back = true;
        HT_SYS(sigaltstack, (&(stack_t){.ss_sp = lent, .ss_size = SIZE}), NULL);
    }
}

/* A runtime that adopts stacks blocks all signals in its handlers. Ours may be its own by now. */
static bool may_have_adopted(const struct sigaction *action)
{
    return sigismember(&action->sa_mask, SIGSEGV) && sigismember(&action->sa_mask, SIGRTMAX);
}

/*
 * A handler that asks for an alternate stack, and has none, should not find itself on ours. Only
 * the first such request can take the stack back: after one, the stack may have a user.
 */
void ht_lent_stack_before_action(const struct sigaction *action)
{
    stack_t present;

    if (!wants_alternate_stack((void *)action->sa_handler, (uint32_t)action->sa_flags))
        return;
    may_lend = false;
    if (atomic_exchange(&may_take_back, false) && !may_have_adopted(action) &&
        HT_SYS(sigaltstack, NULL, &present) == 0 && present.ss_sp == lent)
        HT_SYS(sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

HT_EXPORT int sigaltstack(const stack_t *stack, stack_t *old)
{
    int result = HT_NEXT(sigaltstack)(stack, old);

    if (result == 0 && old && lent && old->ss_sp == lent)
        *old = (stack_t){.ss_flags = SS_DISABLE};
    return result;
}
