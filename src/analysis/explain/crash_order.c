/* Which failure came first, and whose open calls it explains. */
#include "analysis/explain/crash.h"

#include "analysis/explain/blocking.h"
#include "session/text.h"

#include <signal.h>

/* A call that has lasted this long when its process is killed may be why someone killed it. */
#define LONG_WAIT HT_SECOND

/* A sampler is no part of the program, and an imported trace says nothing of how processes end. */
bool ht_fate_has_vanished(const struct ht_fate *fate)
{
    return fate->has_gone && !fate->said_exit && !fate->failure.kind && fate->process->number &&
           fate->process->executable && !fate->process->has_gaps;
}

static bool waited_long(const struct ht_fate *fate)
{
    HT_EACH (thread, fate->threads) {
        const struct ht_open_call *calls = (*thread)->calls.items;
        size_t depth = (*thread)->calls.count;

        if (depth && ht_blocking_of(calls[depth - 1].entry.class) != HT_BLOCKING_REGION &&
            calls[depth - 1].time_ns + LONG_WAIT < fate->failure.at.time_ns)
            return true;
    }
    return false;
}

/* A signal from outside, or a watchdog's abort, ends a hang that is still to be explained. */
bool ht_fate_may_end_a_hang(const struct ht_fate *fate)
{
    const struct ht_failure *failure = &fate->failure;
    bool by_itself = failure->sender_pid == fate->process->pid;

    if (failure->request)
        return true;
    if (failure->kind == HT_FAILURE_KILLED)
        return !by_itself && !ht_failure_is_fault(fate) &&
               (failure->signal != SIGKILL || !ht_fate_is_rank(fate) || waited_long(fate));
    if (failure->kind == HT_FAILURE_EXCEPTION)
        return ht_starts_with(failure->exception, "KeyboardInterrupt");
    return failure->kind == HT_FAILURE_SIGNAL &&
           ((failure->code <= 0 && !by_itself) ||
            (failure->signal == SIGABRT && !failure->before.count &&
             failure->at.thread->tid != fate->process->pid && !failure->at.thread->calls.count));
}

static int by_time(const void *left, const void *right)
{
    const struct ht_fate *a = *(struct ht_fate *const *)left, *b = *(struct ht_fate *const *)right;
    int order = HT_ORDER(a->failure.order_ns, b->failure.order_ns);

    return order ? order : HT_ORDER(a->process->index, b->process->index);
}

/*
 * The failures that count, with the one that came first at the front. That is not one which the run
 * itself asked for, nor one that only passes on a child's, unless there is no other.
 */
ht_fates ht_crashes_list_failures(const struct ht_crashes *crashes)
{
    ht_fates failures = {0};
    size_t first = 0;

    HT_EACH (fate, crashes->fates) {
        if ((*fate)->counts)
            HT_PUSH(failures, *fate);
    }
    HT_SORT(failures, by_time);
    while (first < failures.count && (ht_fate_was_ended_by_the_run(failures.items[first]) ||
                                      failures.items[first]->passes_on))
        first++;
    if (first < failures.count) {
        struct ht_fate *cause = failures.items[first];

        memmove(failures.items + 1, failures.items, first * sizeof(void *));
        failures.items[0] = cause;
    }
    return failures;
}

/* A rank that was killed together with its launcher. Nothing says when. */
bool ht_fate_is_victim(const struct ht_crashes *crashes, const struct ht_fate *fate,
                       const struct ht_fate *first)
{
    bool is_gone = ht_fate_has_vanished(fate) || (!fate->stream && fate->lifetime->is_launched &&
                                                  !fate->said_exit && !crashes->explanation->live);

    return is_gone && fate->process->rank >= 0 && fate->process->rank != first->process->rank;
}

void ht_crashes_set_deaths(struct ht_crashes *crashes)
{
    ht_fates failures = ht_crashes_list_failures(crashes);
    const struct ht_fate *first = failures.count ? failures.items[0] : NULL;

    if (first && ht_fate_may_end_a_hang(first))
        crashes->explanation->interrupted_ns =
            first->failure.request ? first->failure.request->time_ns : first->failure.at.time_ns;
    HT_EACH (each, crashes->fates) {
        const struct ht_fate *fate = *each;
        bool follows = first && (fate->counts || ht_fate_is_victim(crashes, fate, first));

        if (!(follows || fate->failure.kind) || ht_fate_may_end_a_hang(follows ? first : fate))
            continue;

        char *how = fate->failure.kind ? ht_failure_phrase(fate, false) : ht_format("was killed");
        ht_explanation_set_death(crashes->explanation, fate->process, how);
        free(how);
    }
    free(failures.items);
}
