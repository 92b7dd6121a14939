/* The sampler of --sample. A launcher starts it with its program's pid, and closes its stdin. */
#include "capture/thread.h"
#include "inspect/sampler/sampler.h"
#include "session/clock.h"
#include "session/job.h"

#include <pthread.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define SHORTEST_SLICE_NS 100000

struct ht_sampler_state ht_sampling;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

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

/*
 * Ticks have a thread of their own, which stays off the core that the other follows. Each falls at
 * random within its period, so as not to keep step with the program.
 */
static void *keep_ticking(void *writer)
{
    uint64_t period = ht_sampling.period_ns, period_start = ht_monotonic_ns();

    /* Numbers have their meaning within a stream, so both threads write one, under the lock. */
    ht_self = writer;
    prctl(PR_SET_TIMERSLACK, 1L);
    for (;;) {
        pthread_mutex_lock(&lock);

        uint64_t periods = (ht_monotonic_ns() - period_start) / period + 1;
        ht_family_tick((uint32_t)HT_MIN(periods, UINT32_MAX));
        pthread_mutex_unlock(&lock);
        period_start += periods * period;

        uint64_t next = period_start + (uint64_t)random() % period;
        struct timespec when = {(time_t)(next / HT_SECOND), (long)(next % HT_SECOND)};
        while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &when, NULL) == EINTR) {
        }
    }
    return NULL;
}

/* Returns with the lock held. */
static void collect_until_stopped(void)
{
    struct epoll_event events[64];

    for (;;) {
        uint64_t closed = ht_sampling.closed;
        int count = epoll_wait(ht_sampling.poller, events, HT_COUNT(events), -1), cpu = -1;

        /* If a thread has been freed meanwhile, the next tick collects what these have. */
        pthread_mutex_lock(&lock);
        for (int i = 0; i < count; i++) {
            if (!events[i].data.ptr)
                return;

            int sampled =
                closed == ht_sampling.closed ? ht_watched_collect(events[i].data.ptr) : -1;
            cpu = sampled < 0 ? cpu : sampled;
        }
        pthread_mutex_unlock(&lock);
        if (cpu >= 0)
            follow(cpu);
    }
}

static int start(pid_t program)
{
    struct ht_writer *writer = ht_writer();
    pthread_t thread;

    ht_sampling.period_ns = HT_SECOND / ht_process.config.sample_hz;
    ht_sampling.poller = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_ctl(ht_sampling.poller, EPOLL_CTL_ADD, STDIN_FILENO,
                  &(struct epoll_event){.events = EPOLLIN}) < 0)
        return errno;
    ht_family_add(program);
    return writer ? pthread_create(&thread, NULL, keep_ticking, writer) : ENOMEM;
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

    int error = start((pid_t)strtol(argv[1], NULL, 10));
    if (error) {
        ht_warn("no samples: %s", strerror(error));
    } else {
        collect_until_stopped();
        ht_family_close();
    }

    /* The launcher finishes our ring. */
    _exit(0);
}
