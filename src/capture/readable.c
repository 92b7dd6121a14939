/* Which memory is readable. Asking the kernel costs more than an event, so what lasts is known. */
#include "capture/readable.h"

#include "capture/modules.h"
#include "capture/peek.h"

#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/uio.h>

#define STACK_REACH ((uintptr_t)8 << 20)
#define HEAP_REACH ((uintptr_t)4 << 20)

/* NOLINTBEGIN(bugprone-reserved-identifier): glibc's names */
extern void *__libc_stack_end;
extern void *__curbrk;
/* NOLINTEND(bugprone-reserved-identifier) */

/* Pages from here to the break have been readable, and the heap never shrinks from below. */
static _Atomic uintptr_t heap_low;

/* Pages that stay: ours, and the program's constants. One that is pushed out is asked about again.
 */
static _Atomic uintptr_t lasting[1024];

static _Atomic uintptr_t *slot_of(uintptr_t page)
{
    return &lasting[page / HT_PAGE % HT_COUNT(lasting)];
}

void ht_readable_for_good(const void *pages, size_t size)
{
    for (uintptr_t page = (uintptr_t)pages; page < (uintptr_t)pages + size; page += HT_PAGE)
        atomic_store_explicit(slot_of(page), page, memory_order_relaxed);
}

/* Literal names lie there. Unlike the program's data, no one puts a guard page among them. */
static bool is_constant(uintptr_t page)
{
    static const ElfW(Phdr) * _Atomic headers;
    static _Atomic size_t count;
    uintptr_t base = 0;

    if (!headers) {
        HT_KEEPING_ERRNO(count = getauxval(AT_PHNUM); headers = (void *)getauxval(AT_PHDR));
    }
    for (const ElfW(Phdr) *header = headers; header && header < headers + count; header++) {
        if (header->p_type == PT_PHDR)
            base = (uintptr_t)headers - header->p_vaddr;

        uintptr_t start = base + header->p_vaddr;
        if (header->p_type == PT_LOAD && !(header->p_flags & PF_W) && page + HT_PAGE > start &&
            page < start + header->p_memsz)
            return true;
    }
    return false;
}

static bool page_readable(uintptr_t page)
{
    static _Atomic int cheap; /* 1 if the cheap way works, -1 if not */
    char byte;

    /* Linux reads the signal set before it looks at `how`. Emulators may not; valgrind objects. */
    if (!cheap)
        cheap = !ht_modules_under_valgrind() && HT_SYS(rt_sigprocmask, -1, 8, NULL, 8) == -EFAULT
                    ? 1
                    : -1;
    if (cheap > 0)
        return page && HT_SYS(rt_sigprocmask, -1, page, NULL, 8) != -EFAULT;

    struct iovec to = {&byte, 1}, from = {(void *)page, 1};
    return HT_SYS(process_vm_readv, HT_SYS(getpid, 0), &to, 1, &from, 1, 0) == 1;
}

/* Walks down from `high` towards `goal` while pages are readable. */
static uintptr_t readable_down_to(uintptr_t high, uintptr_t goal)
{
    uintptr_t low = high;

    while (low > goal && page_readable((low - 1) & ~(HT_PAGE - 1)))
        low = (low - 1) & ~(HT_PAGE - 1);
    return low;
}

/* A stack's pages stay for the life of its thread. A guard page ends the walk on a foreign stack.
 */
static void learn_stack(struct ht_writer *writer)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    uintptr_t top = writer->stack_low + writer->stack_size;
    uintptr_t low = writer->stack_low;

    if (!top) {
        /* glibc puts a thread's descriptor at the top of its stack; the first thread's is apart. */
        top = (uintptr_t)__libc_stack_end;
        low = top = top - here < STACK_REACH ? top : (uintptr_t)pthread_self();
    }
    if (here >= low || low - here > STACK_REACH)
        return;
    low = readable_down_to(low, here);

    /* In this order a signal handler sees too little, never too much. */
    writer->stack_low = low;
    atomic_signal_fence(memory_order_seq_cst);
    writer->stack_size = top - low;
}

static bool on_heap(uintptr_t start, size_t size)
{
    uintptr_t top = (uintptr_t)__curbrk;

    if (start >= top || size > top - start)
        return false;
    if (!heap_low)
        heap_low = top;

    uintptr_t low = heap_low;
    if (start < low && low - start < HEAP_REACH && page_readable(start & ~(HT_PAGE - 1)))
        heap_low = low = readable_down_to(low, start);
    return start >= low;
}

static bool page_readable_or_lasting(uintptr_t page)
{
    if (page && atomic_load_explicit(slot_of(page), memory_order_relaxed) == page)
        return true;
    if (!page_readable(page))
        return false;
    if (is_constant(page))
        ht_readable_for_good((const void *)page, HT_PAGE);
    return true;
}

size_t ht_readable_slowly(const void *data, size_t size)
{
    uintptr_t start = (uintptr_t)data;
    struct ht_writer *writer = ht_self;
    uintptr_t below_environment = (uintptr_t)__libc_stack_end - start;
    size_t known = 0;

    /* A count that is too large must not lead from the first thread's stack into its secrets. */
    if (below_environment && below_environment < STACK_REACH)
        size = HT_MIN(size, below_environment);
    if (on_heap(start, size))
        return size;
    if (writer->owned) {
        learn_stack(writer);
        if (ht_on_stack(data, size))
            return size;
    }
    while (known < size && page_readable_or_lasting((start + known) & ~(HT_PAGE - 1)))
        known += HT_PAGE - (start + known) % HT_PAGE;
    return HT_MIN(known, size);
}
