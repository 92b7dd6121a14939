/* Weighing a thread's polls against what it does between them, four times a second. */
#include "capture/polls.h"

#include "capture/spare_stack.h"
#include "generated/core.h"

#include <sys/resource.h>

#define WINDOWS_A_SECOND 4

/* The CPU time that a loop which only waits may take for each poll, and for each sleep. */
#define POLL_NS 2000
#define SLEEP_NS 200000

static __thread struct window {
    uint64_t begin_ticks, end_ticks, cpu_ns, sleeps;
    uint64_t polls, ticks_in_polls;
} window __attribute__((tls_model("initial-exec")));

/* Either figure may overstate the work between polls: one has sleep in it, and one the polls. */
static bool only_waited(const struct window *next, uint64_t frequency)
{
    uint64_t ticks_outside = next->begin_ticks - window.begin_ticks - window.ticks_in_polls;
    double outside_ns = (double)ticks_outside * HT_SECOND / (double)frequency;
    uint64_t sleeps = HT_MIN(next->sleeps - window.sleeps, window.polls);
    uint64_t allowed_ns = window.polls * POLL_NS + sleeps * SLEEP_NS;

    return outside_ns < (double)allowed_ns || next->cpu_ns - window.cpu_ns < allowed_ns;
}

struct poll {
    uint64_t end_ticks;
    const char *function;
    const void *caller;
    uintptr_t first_argument;
};

static void end_window(void *pointer)
{
    const struct poll *last = pointer;
    uint64_t now = last->end_ticks;
    const struct ht_session_page *page = ht_process.session.page;
    struct rusage usage = {0};

    if (!page)
        return;
    HT_SYS(getrusage, RUSAGE_THREAD, &usage);

    struct window next = {
        .begin_ticks = now,
        .end_ticks = now + page->frequency / WINDOWS_A_SECOND,
        .cpu_ns = ht_clock_read_ns(CLOCK_THREAD_CPUTIME_ID),
        .sleeps = (uint64_t)usage.ru_nvcsw,
    };
    if (window.begin_ticks && only_waited(&next, page->frequency) && ht_process.session.folder[0] &&
        *ht_process.tracing & 1)
        ht_core_emit_polling(last->function, (uintptr_t)last->caller, last->first_argument);
    window = next;
}

void ht_poll_ended(uint64_t begin_ticks, const char *function, const void *caller,
                   uintptr_t first_argument)
{
    uint64_t now = ht_now();

    window.polls++;
    window.ticks_in_polls += now - begin_ticks;
    if (HT_UNLIKELY(now >= window.end_ticks))
        ht_on_spare_stack(end_window, &(struct poll){now, function, caller, first_argument});
}
