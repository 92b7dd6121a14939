/* How each process ended: what it noted itself, and what the process log says its parent saw. */
#include "analysis/explain/crash.h"

#include "session/sys.h"
#include "session/text.h"

#include <signal.h>
#include <sys/file.h>

/* A parent that polls for its children, as torchrun does, sees a death up to this much later. */
#define REAPING_DELAY HT_SECOND

/* How long a handler may take to report a fault. */
#define REPORTING_TIME HT_SECOND

/* How long a process may take to act on a signal that asks it to end. */
#define SHUTDOWN_TIME (30 * HT_SECOND)

/* A stream is finished once its process is gone. Until then, its owner keeps its ring locked. */
static bool has_gone(const struct ht_trace *trace, const struct ht_stream *stream)
{
    if (!stream->ring)
        return stream->events;

    /* No one locks a copy from another host, which would soon have finished a dead stream. */
    if (trace->fetched && ht_starts_with(stream->ring, trace->fetched))
        return false;

    int fd = ht_open(stream->ring, O_RDONLY | O_NONBLOCK);
    bool unlocked = fd >= 0 && HT_SYS(flock, fd, LOCK_SH | LOCK_NB) == 0;
    if (fd >= 0)
        ht_close(fd);
    return unlocked;
}

/* A handled signal was the end of a process that is gone with no sign of having recovered. */
static void find_gone(struct ht_crashes *crashes)
{
    HT_EACH (each, crashes->fates) {
        struct ht_fate *fate = *each;

        fate->has_gone =
            fate->said_exit || has_gone(crashes->explanation->steps.trace, fate->stream);
        if (fate->has_gone && !fate->failure.kind) {
            fate->failure = fate->suspect;
            fate->suspect = (struct ht_failure){0};
        }
    }
}

/* A process with no stream gets a process and a thread all the same, for findings to point at. */
static struct ht_fate *add_streamless(struct ht_crashes *crashes,
                                      const struct ht_lifetime *lifetime)
{
    struct ht_explanation *explanation = crashes->explanation;
    struct ht_streamless *made = &explanation->streamless[lifetime->index];
    struct ht_fate *fate = ht_zalloc(sizeof *fate);

    made->process = (struct ht_traced_process){
        .index = crashes->fates.count,
        .host = lifetime->host,
        .pid = lifetime->pid,
        .rank = lifetime->rank,
    };
    made->thread = (struct ht_traced_thread){.process = &made->process, .tid = lifetime->pid};
    made->thread.index = crashes->last_calls.count;
    fate->process = &made->process;
    fate->lifetime = lifetime;
    HT_PUSH(fate->threads, &made->thread);
    HT_PUSH(crashes->last_calls, (struct ht_last_calls){0});
    HT_PUSH(crashes->fates, fate);
    return fate;
}

static void link_lifetimes(struct ht_crashes *crashes)
{
    struct ht_explanation *explanation = crashes->explanation;
    struct ht_lifetimes *lifetimes = &explanation->lifetimes;

    HT_EACH (host, explanation->steps.trace->hosts)
        ht_lifetimes_read(lifetimes, *host);
    explanation->streamless = ht_zalloc(lifetimes->all.count * sizeof *explanation->streamless);
    for (size_t i = 0; i < lifetimes->all.count; i++)
        HT_PUSH(crashes->logged, NULL);
    HT_EACH (each, crashes->fates) {
        struct ht_fate *fate = *each;
        const struct ht_traced_process *process = fate->process;
        const struct ht_lifetime *lifetime =
            process->number
                ? ht_lifetimes_find(lifetimes, process->host, process->pid, fate->first_ns)
                : NULL;

        if (!lifetime)
            continue;

        /* An earlier program of the same process has not died: it has executed this one. */
        struct ht_fate *earlier = crashes->logged.items[lifetime->index];
        if (earlier) {
            earlier->said_exit = true;
            earlier->lifetime = NULL;
            ht_failure_forget(&earlier->failure);
        }
        fate->lifetime = lifetime;
        crashes->logged.items[lifetime->index] = fate;
    }
    HT_EACH (each, lifetimes->all) {
        struct ht_fate **fate = &crashes->logged.items[(*each)->index];

        *fate = *fate ? *fate : add_streamless(crashes, *each);
        (*fate)->parent = (*each)->parent ? crashes->logged.items[(*each)->parent->index] : NULL;
    }
}

static const struct ht_sent_signal *find_sent(const struct ht_lifetime *lifetime, int number)
{
    HT_EACH (sent, lifetime->signals) {
        if (sent->number == number)
            return sent;
    }
    return NULL;
}

static struct ht_failure failure_seen_by_parent(const struct ht_fate *fate)
{
    const struct ht_lifetime *lifetime = fate->lifetime;
    const struct ht_sent_signal *sent = find_sent(lifetime, lifetime->signal);

    return (struct ht_failure){
        .kind = lifetime->signal ? HT_FAILURE_KILLED : HT_FAILURE_EXIT,
        .at.time_ns = sent ? sent->time_ns : lifetime->reaped_ns,
        .status = lifetime->status,
        .signal = lifetime->signal,
        .sender_pid = sent ? sent->sender_pid : 0,
        .request = sent && sent->sender_pid != lifetime->pid ? sent : NULL,
        .is_sure = true,
        .is_untimed = lifetime->signal && !sent,
    };
}

/* Whether the way that the process ended shows that what it had noted was not its end. */
static bool is_disproved(const struct ht_failure *noted, const struct ht_lifetime *lifetime)
{
    const struct ht_sent_signal *sent = find_sent(lifetime, lifetime->signal);

    if (noted->kind == HT_FAILURE_EXCEPTION)
        return !lifetime->status && !lifetime->signal;

    /* A job's launcher may kill a process whose handler is still reporting its fault. */
    return noted->kind == HT_FAILURE_SIGNAL && !noted->is_sure &&
           (lifetime->signal ? lifetime->signal != noted->signal &&
                                   (!sent || sent->sender_pid == lifetime->pid ||
                                    sent->time_ns > noted->at.time_ns + REPORTING_TIME)
                             : !lifetime->status);
}

/* A process that catches SIGTERM or SIGINT, and then exits or raises, was ended by that signal. */
static void find_request(struct ht_fate *fate)
{
    struct ht_failure *failure = &fate->failure;

    if (failure->kind == HT_FAILURE_KILLED || ht_failure_is_fault(fate))
        return;
    HT_EACH (sent, fate->lifetime->signals) {
        if (!failure->request && sent->sender_pid != fate->process->pid &&
            failure->at.time_ns - sent->time_ns < SHUTDOWN_TIME)
            failure->request = sent;
    }
}

static void take_end(struct ht_fate *fate)
{
    const struct ht_lifetime *lifetime = fate->lifetime;

    if (lifetime->is_reaped) {
        fate->has_gone = fate->said_exit = true;
        if (is_disproved(&fate->failure, lifetime))
            ht_failure_forget(&fate->failure);
        if (!fate->failure.kind && (lifetime->status || lifetime->signal))
            fate->failure = failure_seen_by_parent(fate);
    }
    if (fate->failure.kind)
        find_request(fate);
}

/*
 * A process that is killed with no warning dies some time before its parent sees that, and its
 * peers may fail in between, as their connections close. They do not fault or call MPI_Abort.
 */
static void order_failures(struct ht_crashes *crashes)
{
    uint64_t independent_ns = UINT64_MAX;

    HT_EACH (fate, crashes->fates) {
        const struct ht_failure *failure = &(*fate)->failure;

        if (failure->kind == HT_FAILURE_ABORT ||
            (failure->kind == HT_FAILURE_SIGNAL && ht_failure_is_fault(*fate)))
            independent_ns = HT_MIN(independent_ns, failure->at.time_ns);
    }
    HT_EACH (each, crashes->fates) {
        struct ht_fate *fate = *each;
        uint64_t seen_ns = fate->failure.at.time_ns, earliest_ns = seen_ns - REAPING_DELAY;

        fate->failure.order_ns = seen_ns;
        if (!fate->failure.is_untimed || seen_ns - independent_ns < REAPING_DELAY)
            continue;
        HT_EACH (thread, fate->threads)
            earliest_ns = HT_MAX(earliest_ns, (*thread)->last_ns);
        fate->failure.order_ns = HT_MIN(HT_MAX(earliest_ns, fate->lifetime->start_ns), seen_ns);
    }
}

void ht_crashes_find_ends(struct ht_crashes *crashes)
{
    uint64_t timed_out_ns = crashes->explanation->timed_out_ns;

    find_gone(crashes);
    link_lifetimes(crashes);
    HT_EACH (fate, crashes->logged)
        take_end(*fate);

    /* What --hang-timeout did to the job is no failure of the job's. */
    HT_EACH (fate, crashes->fates) {
        if (timed_out_ns && (*fate)->failure.at.time_ns >= timed_out_ns) {
            ht_failure_forget(&(*fate)->failure);
            (*fate)->said_exit = false;
        }
    }
    order_failures(crashes);
}
