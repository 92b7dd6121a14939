/* The pool of spare stacks. It grows to the most that were ever in use at once. */
#include "capture/spare_stack.h"

#include "capture/machine.h"
#include "session/sys.h"

#include <sys/mman.h>

/* A whole number of pages, whatever their size. */
#define GUARD_SIZE ((size_t)64 << 10)

#define VALGRIND_STACK_REGISTER 0x1501

/* ThreadSanitizer's, if the program is built with it. */
void AnnotateBenignRaceSized(const char *file, int line, const volatile void *start, size_t size,
                             const char *description) __attribute__((weak));

/* Lies at the top of its stack. */
struct spare {
    _Alignas(64) _Atomic bool taken;
    struct spare *next;
};

static struct spare *_Atomic spares;

/* The one that this thread had last, and tries first. */
static __thread struct spare *latest __attribute__((tls_model("initial-exec")));

static struct spare *make(void)
{
    long start = HT_SYS(mmap, NULL, GUARD_SIZE + HT_AMPLE_STACK, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);

    if (start < 0)
        return NULL;
    HT_SYS(mprotect, start, GUARD_SIZE, PROT_NONE);

    uintptr_t low = (uintptr_t)start + GUARD_SIZE, high = low + HT_AMPLE_STACK;
    struct spare *spare = (struct spare *)high - 1;

    /* valgrind takes a move to a stack that it does not know for a huge frame. */
    ht_tell_valgrind((const uintptr_t[6]){VALGRIND_STACK_REGISTER, low, high - 1});

    /* ThreadSanitizer sees what libc writes on the stack, but not how threads take turns. */
    if (AnnotateBenignRaceSized)
        AnnotateBenignRaceSized("hetrace", 0, (void *)low, HT_AMPLE_STACK, "a spare stack");
    spare->taken = true;
    spare->next = spares;
    while (!atomic_compare_exchange_weak(&spares, &spare->next, spare)) {
    }
    return spare;
}

static bool try_to_take(struct spare *spare)
{
    return !spare->taken && !atomic_exchange(&spare->taken, true);
}

static struct spare *take(void)
{
    struct spare *spare = latest;

    if (spare && try_to_take(spare))
        return spare;
    for (spare = spares; spare && !try_to_take(spare);)
        spare = spare->next;
    return latest = spare ? spare : make();
}

/* Where no memory is left for a stack, the program's own is the only hope. */
static void run_on_spare(void (*work)(void *argument), void *argument)
{
    char here;
    bool on_one = (uintptr_t)latest - (uintptr_t)&here < HT_AMPLE_STACK / 2;
    struct spare *spare = on_one ? NULL : take();

    if (spare) {
        ht_call_on_stack(spare, work, argument);
        atomic_store_explicit(&spare->taken, false, memory_order_release);
    } else {
        work(argument);
    }
}

void ht_on_spare_stack(void (*work)(void *argument), void *argument)
{
    uint64_t mask = ht_signals_block();

    HT_KEEPING_ERRNO(run_on_spare(work, argument));
    ht_signals_restore(mask);
}

void ht_on_ample_stack(void (*work)(void *argument), void *argument)
{
    int saved = errno;

    if (!ht_stack_is_ample())
        ht_own_stack();
    if (ht_stack_is_ample())
        work(argument);
    else
        run_on_spare(work, argument);
    errno = saved;
}
