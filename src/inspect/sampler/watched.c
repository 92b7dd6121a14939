/*
 * Sampling one thread. While it runs, its probe gives a sample for each period of CPU time. While
 * it waits, each tick counts as one, and its stack is read again only after it has run.
 */
#include "inspect/sampler/sampler.h"
#include "inspect/stack.h"
#include "session/clock.h"
#include "session/job.h"

#include <sys/epoll.h>
#include <unistd.h>

/* A probe locks memory, so a thread that only ever waits gets none. */
#define WORTH_A_PROBE HT_MILLISECOND

/* One event stands for no more waiting than this, which is also the most that a kill can cost. */
#define LONGEST_WAIT (250 * HT_MILLISECOND)

/* Where a thread is now says nothing of where it was longer ago than this. */
#define LATEST_TICK (20 * HT_MILLISECOND)

static ht_frames frames;

/* Gives false for a thread that has ended. A kernel that keeps no count gives zeros. */
static bool read_statistics(const struct ht_watched *thread, uint64_t *cpu_ns, uint64_t *turns)
{
    char text[80] = "", *at;
    bool alive = thread->statistics < 0 ? pread(thread->syscall, text, 1, 0) > 0
                                        : pread(thread->statistics, text, sizeof text - 1, 0) > 0;

    *cpu_ns = thread->statistics < 0 ? 0 : strtoull(text, NULL, 10);
    *turns = (at = strrchr(text, ' ')) ? strtoull(at, NULL, 10) : 0;
    return alive;
}

void ht_watched_open(struct ht_watched *thread, struct ht_subject *subject, pid_t tid, bool is_new)
{
    struct ht_own_id own = ht_proc_own_id(tid);

    /* A random start, so that threads of less than a period count for what they are on average. */
    *thread = (struct ht_watched){.subject = subject,
                                  .tid = tid,
                                  .process = {own.namespace, subject->own_pid},
                                  .own_tid = own.id,
                                  .statistics = ht_proc_open(subject->pid, tid, "schedstat"),
                                  .syscall = ht_proc_open(subject->pid, tid, "syscall"),
                                  .owed_ns = (int64_t)(ht_random() % ht_sampling.period_ns)};
    if (thread->syscall == -EMFILE)
        ht_warn("some threads are not sampled: there are too many for 'ulimit -n'");
    if (!is_new)
        read_statistics(thread, &thread->cpu_ns, &thread->turns);
}

static void open_probe(struct ht_watched *thread)
{
    static bool warned;
    int error = ht_probe_open(&thread->probe, thread->tid, ht_sampling.period_ns);

    thread->refused = error;
    if (!error) {
        epoll_ctl(ht_sampling.poller, EPOLL_CTL_ADD, thread->probe.fd,
                  &(struct epoll_event){EPOLLIN | EPOLLET, {.ptr = thread}});
    } else if (error != -ESRCH && !warned && ht_subject_is_same(thread->subject)) {
        char *why = ht_probe_refusal(error);

        ht_warn("samples of running threads lack native frames: %s", why);
        free(why);
        warned = true;
    }
}

static void take_stack(struct ht_watched *thread, const struct ht_context *context)
{
    ht_stack_take(thread->subject, thread->own_tid, context, &thread->python_state, &frames);
}

static uint64_t recording_for(const struct ht_watched *thread)
{
    return ht_recording_for(&ht_process.session, thread->process);
}

/* How many of the last periods, the present one included, the process has been recording for. */
static uint32_t periods_recorded(const struct ht_watched *thread, uint64_t most)
{
    uint64_t period = ht_sampling.period_ns;

    return (uint32_t)HT_MIN((recording_for(thread) + period - 1) / period, most);
}

/* Python's frames are read later than the sample, so the process must have recorded ever since. */
static bool is_wanted(const struct ht_watched *thread, const struct ht_probe_sample *sample)
{
    uint64_t age = ht_monotonic_ns() - sample->monotonic_ns;

    return recording_for(thread) > age;
}

static void store_waiting(struct ht_watched *thread)
{
    if (thread->waiting_count)
        ht_store_sample(thread, thread->waiting_stack, thread->waiting_count, thread->waiting_ns,
                        true);
    thread->waiting_count = 0;
}

int ht_watched_collect(struct ht_watched *thread)
{
    int64_t period = (int64_t)ht_sampling.period_ns;
    struct ht_probe_sample sample;
    int cpu = -1;

    while (ht_probe_next(&thread->probe, thread->subject, &sample)) {
        bool wanted = is_wanted(thread, &sample);

        if (wanted)
            take_stack(thread, &sample.context);

        /* It is in no code that we know of, as just after exec. */
        if (wanted && frames.count == 1 && !frames.items[0].routine->file[0])
            continue;

        /* The probe's clock runs ahead of the scheduler's when a hypervisor takes the core. */
        thread->owed_ns = HT_MAX(thread->owed_ns - period, -16 * period);
        if (!wanted || !is_wanted(thread, &sample))
            continue;

        /* The wait came first, and a reader that looks for the nearest sample needs them in order.
         */
        store_waiting(thread);
        ht_store_sample(thread, ht_store_stack(&frames), 1, sample.monotonic_ns, false);
        cpu = thread->python_state ? (int)sample.cpu : -1;
    }
    return cpu;
}

/* CPU time for which the probe gave nothing still counts, under a note that says why. */
static void make_up(struct ht_watched *thread, int64_t slack_ns, const char *why, bool with_python)
{
    int64_t period = (int64_t)ht_sampling.period_ns, count = (thread->owed_ns - slack_ns) / period;

    if (count <= 0)
        return;
    thread->owed_ns -= count * period;
    if (!periods_recorded(thread, 1))
        return;
    frames.count = 0;
    if (with_python)
        take_stack(thread, &(struct ht_context){0});
    ht_stack_note(&ht_sampling.images, why, &frames);

    uint32_t recorded = periods_recorded(thread, (uint64_t)count);
    if (recorded)
        ht_store_sample(thread, ht_store_stack(&frames), recorded, ht_monotonic_ns(), false);
}

static void count_waiting(struct ht_watched *thread, uint32_t stack, uint32_t periods)
{
    if (stack != thread->waiting_stack ||
        thread->waiting_count * ht_sampling.period_ns >= LONGEST_WAIT)
        store_waiting(thread);
    thread->waiting_stack = stack;
    thread->waiting_count += stack ? periods : 0;
    thread->waiting_ns = ht_monotonic_ns();
}

static bool is_late(uint32_t periods)
{
    return periods > 1 && periods * ht_sampling.period_ns > LATEST_TICK;
}

static void note_waiting(struct ht_watched *thread, const struct ht_context *context,
                         uint32_t periods, uint64_t used_ns)
{
    take_stack(thread, context);
    if (!periods_recorded(thread, 1)) {
        count_waiting(thread, 0, 0);
        return;
    }

    uint32_t stack = ht_store_stack(&frames);
    bool was_late = is_late(periods);

    /* After a late tick, the periods that it spent running are already counted. */
    periods -= (uint32_t)HT_MIN(used_ns / ht_sampling.period_ns, periods - 1);
    if (was_late && stack != thread->waiting_stack) {
        frames.count = 0;
        ht_stack_note(&ht_sampling.images, "[not sampled]", &frames);
        count_waiting(thread, ht_store_stack(&frames), periods - 1);
        periods = 1;
    }
    count_waiting(thread, stack, periods);
}

static void note_running(struct ht_watched *thread, uint32_t periods)
{
    int64_t slack = (int64_t)ht_sampling.period_ns;

    count_waiting(thread, 0, 0);
    if (thread->refused)
        make_up(thread, 0, "[running]", true);
    else if (thread->probe.page && !thread->probe.sees_kernel && !is_late(periods))
        make_up(thread, slack, "[in the kernel]", true);
    else
        make_up(thread, slack, "[not sampled]", false);
}

bool ht_watched_tick(struct ht_watched *thread, uint32_t periods)
{
    struct ht_context context;
    uint64_t cpu_ns, turns;

    if (!read_statistics(thread, &cpu_ns, &turns))
        return false;

    uint64_t used = cpu_ns - HT_MIN(thread->cpu_ns, cpu_ns);
    bool has_run = used || turns != thread->turns || !turns;
    thread->cpu_ns = cpu_ns;
    thread->turns = turns;

    /* While recording is stopped the probe stays open, since it may start at any moment. */
    periods = periods_recorded(thread, periods);
    if (!periods)
        count_waiting(thread, 0, 0);
    if (!has_run && !periods)
        return true;
    if (!has_run && thread->waiting_stack) {
        count_waiting(thread, thread->waiting_stack, periods);
        return true;
    }
    thread->owed_ns += (int64_t)used;
    ht_watched_collect(thread);

    bool waiting = ht_context_of_waiting(&context, thread->subject, thread->syscall);
    if (!waiting)
        note_running(thread, periods);
    else if (periods)
        note_waiting(thread, &context, periods, used);
    if (!thread->probe.page && !thread->refused && (!waiting || cpu_ns >= WORTH_A_PROBE))
        open_probe(thread);
    return true;
}

void ht_watched_close(struct ht_watched *thread)
{
    ht_watched_collect(thread);
    store_waiting(thread);
    make_up(thread, 0, "[not sampled]", false);
    ht_probe_close(&thread->probe);
    ht_sampling.closed++;
    if (thread->statistics >= 0)
        close(thread->statistics);
    if (thread->syscall >= 0)
        close(thread->syscall);
}
