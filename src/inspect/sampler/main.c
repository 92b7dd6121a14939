/* The sampler of --sample. A launcher starts it with its program's pid, and closes its stdin. */
#include "inspect/sampler/sampler.h"
#include "session/clock.h"
#include "session/job.h"

#include <sched.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define SHORTEST_SLICE_NS 100000

struct ht_sampler_state ht_sampling;

static int timer;
static uint64_t period_start_ns;

/* Before the capture core's constructor, which starts a trace of its own if it has none to join. */
__attribute__((constructor(101))) static void start_no_trace(void)
{
    setenv(HT_SESSION_VARIABLE, "", 0);
}

/* From Linux 6.12 a task that asks for a short slice runs as soon as it wakes, with no privilege.
 */
static void ask_for_prompt_wakeups(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice, deadline, period;
    } attributes = {sizeof attributes, SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0),
                    .slice = SHORTEST_SLICE_NS};

    HT_SYS(sched_setattr, 0, &attributes, 0);
}

/*
 * The kernel's sample has the native stack, but Python's frames lie elsewhere. If we wake on the
 * thread's own core, it stands still at that very instruction while they are read. So we stay on a
 * core for as long as the samples of Python come from it alone.
 */
static void follow(int cpu)
{
    static cpu_set_t anywhere;
    static int previous = -1, pinned = -1;
    int wanted = cpu == previous && cpu < CPU_SETSIZE ? cpu : -1;
    cpu_set_t there;

    previous = cpu;
    if (wanted == pinned)
        return;
    if (pinned < 0)
        sched_getaffinity(0, sizeof anywhere, &anywhere);
    CPU_ZERO(&there);
    if (wanted >= 0)
        CPU_SET(wanted, &there);
    sched_setaffinity(0, sizeof there, wanted >= 0 ? &there : &anywhere);
    pinned = wanted;
}

/* Each tick falls at random within its period, so as not to keep step with the program. */
static void tick(void)
{
    uint64_t period = ht_sampling.period_ns;
    uint64_t periods = (ht_monotonic_ns() - period_start_ns) / period + 1;

    ht_family_tick((uint32_t)HT_MIN(periods, UINT32_MAX));
    period_start_ns += periods * period;

    uint64_t next = period_start_ns + (uint64_t)random() % period;
    struct itimerspec when = {.it_value = {(time_t)(next / HT_SECOND), (long)(next % HT_SECOND)}};
    timerfd_settime(timer, TFD_TIMER_ABSTIME, &when, NULL);
}

static void sample_until_stopped(void)
{
    struct epoll_event events[64];

    period_start_ns = ht_monotonic_ns();
    tick();
    for (;;) {
        int count = epoll_wait(ht_sampling.poller, events, HT_COUNT(events), -1), cpu = -1;
        bool is_due = false;

        /* A tick may free threads, so it comes last. */
        for (int i = 0; i < count; i++) {
            if (!events[i].data.ptr)
                return;
            if (events[i].data.ptr == &timer) {
                is_due = true;
            } else {
                int sampled = ht_watched_collect(events[i].data.ptr);

                cpu = sampled < 0 ? cpu : sampled;
            }
        }
        if (cpu >= 0)
            follow(cpu);
        if (is_due)
            tick();
    }
}

static bool watch(int fd, void *data)
{
    return epoll_ctl(ht_sampling.poller, EPOLL_CTL_ADD, fd,
                     &(struct epoll_event){EPOLLIN, {.ptr = data}}) == 0;
}

int main(int argc, char **argv)
{
    struct rlimit files;

    if (argc != 2 || !ht_process.session.page || !ht_process.config.sample_hz) {
        ht_warn("this is a part of hetrace --sample, and is not run by hand");
        return 2;
    }

    /* So that `pkill hetrace` counts as sent to the launcher alone. */
    prctl(PR_SET_NAME, "stack-sampler");
    ask_for_prompt_wakeups();
    srandom((unsigned)ht_random());
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    if (!ht_exists("/proc/thread-self/children"))
        ht_warn("the program's children are not sampled, as this /proc does not list them");

    /* No API is traced here, and each sampled thread has its own rank. */
    ht_process.config.apis = 0;
    ht_process.rank = HT_NO_RANK;
    ht_sampling.period_ns = HT_SECOND / ht_process.config.sample_hz;
    ht_sampling.poller = epoll_create1(EPOLL_CLOEXEC);
    timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (watch(STDIN_FILENO, NULL) && watch(timer, &timer)) {
        ht_family_add((pid_t)strtol(argv[1], NULL, 10));
        sample_until_stopped();
        ht_family_close();
    } else {
        ht_warn("no samples: %s", strerror(errno));
    }

    /* The launcher finishes our ring. */
    _exit(0);
}
