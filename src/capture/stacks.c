/* Finding the bounds of the thread's stack, and noting those of fibers as they are made. */
#include "capture/stacks.h"

#include "capture/modules.h"
#include "capture/peek.h"
#include "session/sys.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <ucontext.h>

/* The smallest `struct pthread` that glibc has, and the most thread-local data above it. */
#define DESCRIPTOR_SIZE 1792
#define MOST_ABOVE_DESCRIPTOR ((uintptr_t)16 << 20)

#define LARGEST_STACK ((uintptr_t)1 << 40)
#define UNLIMITED_STACK ((uintptr_t)1 << 30)

/* On a stack of unknown bounds, addresses that are further apart are taken for two fibers'. */
#define LONGEST_STRETCH ((uintptr_t)64 << 10)

extern void *__libc_stack_end; /* NOLINT(bugprone-reserved-identifier): glibc's name */

__thread struct ht_address_range ht_ample_stack;

static __thread struct {
    struct ht_address_range range;
    bool sought;
} own __attribute__((tls_model("initial-exec")));

/* The latest stacks that were given to makecontext. A torn item only misjudges one longjmp. */
static struct {
    _Atomic uintptr_t low, size;
} fibers[1024];
static _Atomic size_t fibers_made;

/*
 * pthread_getattr_np calls malloc, which a signal handler must not. glibc keeps a thread's
 * descriptor at the top of its stack, and in the descriptor three words in a row: `stackblock`,
 * `stackblock_size` and `guardsize` (nptl/descr.h).
 */
static struct ht_address_range stack_in_descriptor(void)
{
    uintptr_t self = (uintptr_t)pthread_self();
    const uintptr_t *words = (const uintptr_t *)self;

    for (size_t i = 0; i + 2 < DESCRIPTOR_SIZE / sizeof *words; i++) {
        uintptr_t low = words[i], size = words[i + 1], guard = words[i + 2];

        if (low && low < self && size < LARGEST_STACK && self - low < size &&
            low + size - self < MOST_ABOVE_DESCRIPTOR && guard < self - low)
            return (struct ht_address_range){low + guard, self - low - guard};
    }
    return (struct ht_address_range){0};
}

static struct ht_address_range first_threads_stack(void)
{
    struct rlimit limit = {0};

    HT_SYS(prlimit64, 0, RLIMIT_STACK, NULL, &limit);

    /* The arguments and the environment may take a quarter of the limit. */
    uintptr_t size = HT_MIN(limit.rlim_cur, UNLIMITED_STACK) / 4 * 3;
    return (struct ht_address_range){(uintptr_t)__libc_stack_end - size, size};
}

struct ht_address_range ht_own_stack(void)
{
    if (own.sought)
        return own.range;

    struct ht_address_range range = stack_in_descriptor();
    if (!range.size && HT_SYS(gettid, 0) == HT_SYS(getpid, 0))
        range = first_threads_stack();
    own.range = range;
    ht_ample_stack.low = range.low + HT_AMPLE_STACK;
    atomic_signal_fence(memory_order_seq_cst);
    ht_ample_stack.size = range.size - HT_MIN(range.size, HT_AMPLE_STACK);
    own.sought = true;
    return range;
}

/* machine.S calls this before makecontext. */
void *ht_divert_makecontext(const uintptr_t *arguments)
{
    const stack_t *stack = &((const ucontext_t *)arguments[0])->uc_stack;
    size_t index = fibers_made++ % HT_COUNT(fibers);

    atomic_store_explicit(&fibers[index].low, (uintptr_t)stack->ss_sp, memory_order_relaxed);
    atomic_store_explicit(&fibers[index].size, stack->ss_size, memory_order_relaxed);

    /* A fiber whose stack is a local array lies in the thread's stack, without the room there. */
    if (ht_range_holds(ht_own_stack(), (uintptr_t)stack->ss_sp))
        ht_ample_stack.size = 0;
    return (void *)HT_NEXT(makecontext);
}

enum ht_likelihood ht_on_one_stack(uintptr_t low, uintptr_t high)
{
    struct ht_address_range stack = ht_own_stack();
    size_t made = fibers_made;

    for (size_t age = 1; age <= HT_MIN(made, HT_COUNT(fibers)); age++) {
        size_t index = (made - age) % HT_COUNT(fibers);
        struct ht_address_range fiber = {fibers[index].low, fibers[index].size};

        if (ht_range_holds(fiber, low) || ht_range_holds(fiber, high)) {
            stack = fiber;
            break;
        }
    }
    if (ht_range_holds(stack, low) || ht_range_holds(stack, high))
        return ht_range_holds(stack, low) && ht_range_holds(stack, high) ? HT_YES : HT_NO;

    /* Between two stacks there is most often a guard page. */
    size_t stretch = high - low;
    return stretch < LONGEST_STRETCH && ht_readable((const void *)low, stretch) == stretch
               ? HT_PROBABLY
               : HT_NO;
}

struct ht_address_range ht_signal_stack(void)
{
    stack_t stack = {0};

    HT_SYS(sigaltstack, NULL, &stack);
    return (struct ht_address_range){(uintptr_t)stack.ss_sp,
                                     stack.ss_flags & SS_ONSTACK ? stack.ss_size : 0};
}
