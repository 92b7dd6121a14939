/*
 * Which failures are the run's. Scripts and build tools start children that fail, and go on. So a
 * child's failure counts only where its parent failed because of it, or could not have handled it.
 */
#include "analysis/explain/crash.h"

#include "session/text.h"

#include <signal.h>

/* A parent that fails later than this after its child has failed for a reason of its own. */
#define PASSING_ON_TIME (30 * HT_SECOND)

/* How long a parent may clean up before it passes on the status of a small tool. */
#define CLEANING_UP_TIME HT_SECOND

/* Tools whose status 1 is the answer "no". */
#define QUESTIONS "grep egrep fgrep pgrep pkill pidof test cmp diff which expr"

bool ht_fate_is_rank(const struct ht_fate *fate)
{
    const struct ht_lifetime *lifetime = fate->lifetime;

    /* A rank's children inherit its number. A program that starts MPI alone is in no job. */
    if (!lifetime)
        return fate->process->rank >= 0;
    return lifetime->rank >= 0 &&
           (fate->started_mpi || !lifetime->parent || lifetime->parent->rank != lifetime->rank);
}

bool ht_fate_has_crashed(const struct ht_fate *fate)
{
    const struct ht_failure *failure = &fate->failure;

    return failure->kind && failure->kind != HT_FAILURE_EXIT && !failure->request &&
           failure->signal != SIGPIPE;
}

bool ht_fate_was_ended_by_the_run(const struct ht_fate *fate)
{
    return fate->failure.request && fate->failure.request->sender;
}

static uint64_t end_of(const struct ht_fate *fate)
{
    return fate->lifetime->is_reaped ? fate->lifetime->reaped_ns : fate->failure.at.time_ns;
}

static bool went_on(const struct ht_fate *parent, const struct ht_fate *child)
{
    const struct ht_lifetime *lifetime = parent->lifetime;
    uint64_t started_ns = lifetime->children.items[lifetime->children.count - 1]->start_ns;

    /* A child with no entry for its start seems to begin as it is reaped. */
    return HT_MAX(HT_MAX(started_ns, lifetime->executed_ns), parent->last_call_ns) > end_of(child);
}

/* A shell gives its last command's status, or 128 + N for a signal. Some die of that signal too. */
static bool ends_alike(const struct ht_fate *parent, const struct ht_fate *child)
{
    const struct ht_lifetime *ended = child->lifetime;
    int status = ended->is_reaped ? ended->status : child->failure.status;
    int signal = ended->is_reaped ? ended->signal : child->failure.signal;

    return signal ? parent->failure.status == 128 + signal || parent->failure.signal == signal
                  : parent->failure.status == status;
}

static bool mentions(const char *text, const char *const *words)
{
    while (*words && !strcasestr(text, *words))
        words++;
    return *words;
}

/*
 * As CalledProcessError, ChildFailedError, BrokenProcessPool and a DataLoader's RuntimeError do.
 * Libraries run small tools that fail as a matter of course, so vague words do not blame those.
 */
static bool speaks_of(const char *exception, const struct ht_fate *child)
{
    static const char *const clear[] = {"ProcessError", "ProcessPool", "subprocess", "child",
                                        "worker",       "command",     "exit",       NULL};
    static const char *const vague[] = {"process", "signal",     "pipe", "failed",
                                        "EOF",     "connection", NULL};

    return mentions(exception, clear) || (child->is_telling && mentions(exception, vague));
}

static bool only_answered_no(const struct ht_fate *child)
{
    return child->failure.kind == HT_FAILURE_EXIT && child->failure.status == 1 &&
           child->lifetime->name && ht_list_matches(QUESTIONS, child->lifetime->name);
}

static bool caused_parent_to_fail(const struct ht_fate *child)
{
    const struct ht_fate *parent = child->parent;
    const struct ht_failure *failure = &parent->failure;
    bool at_once = !went_on(parent, child);

    /* A parent that has not ended, or was ended from outside, may be waiting for this child. */
    if (!failure->kind || failure->kind == HT_FAILURE_KILLED || failure->request)
        return (failure->kind || !parent->said_exit) && at_once && ht_fate_has_crashed(child);
    if (child->failure.order_ns > failure->order_ns || only_answered_no(child) ||
        parent->blamed_start_ns > end_of(child))
        return false;

    uint64_t delay_ns = failure->at.time_ns - HT_MIN(failure->at.time_ns, end_of(child));
    bool soon = delay_ns < PASSING_ON_TIME;

    /* A pool may run other programs to clean up after a worker that has died of a signal. */
    if (failure->kind == HT_FAILURE_EXCEPTION)
        return soon && (at_once || child->failure.signal) && !child->failure.request &&
               speaks_of(failure->exception, child);
    if (failure->kind != HT_FAILURE_EXIT)
        return false;

    /* Status 1 is too common to prove anything alone. */
    bool alike = ends_alike(parent, child);
    if (child->is_telling)
        return alike || (at_once && soon);
    return alike && (at_once ? soon : failure->status > 1 && delay_ns < CLEANING_UP_TIME);
}

/* Whether any process of the run could have seen how this one ended. */
static bool is_orphan(const struct ht_fate *fate)
{
    const struct ht_lifetime *parent = fate->lifetime->parent;

    return !parent || (!fate->lifetime->is_reaped && parent->is_reaped &&
                       parent->reaped_ns < fate->failure.at.time_ns);
}

bool ht_fate_is_program(const struct ht_crashes *crashes, const struct ht_fate *fate)
{
    /* With no launcher, the process that made the trace is the first in the log. */
    return fate->lifetime && (fate->lifetime->is_launched || fate == crashes->logged.items[0]);
}

void ht_crashes_choose(struct ht_crashes *crashes)
{
    for (size_t i = crashes->logged.count; i--;) {
        struct ht_fate *fate = crashes->logged.items[i];

        if (!fate->failure.kind)
            continue;
        fate->is_telling |=
            ht_fate_has_crashed(fate) || fate->last_call_ns || ht_fate_is_rank(fate);
        fate->fails_parent = fate->parent && caused_parent_to_fail(fate);
        if (fate->fails_parent) {
            fate->parent->is_telling |= fate->is_telling;
            fate->parent->passes_on = true;
            fate->parent->blamed_start_ns =
                HT_MAX(fate->parent->blamed_start_ns, fate->lifetime->start_ns);
        }
    }
    HT_EACH (fate, crashes->fates)
        (*fate)->counts = (*fate)->failure.kind && !(*fate)->lifetime;
    HT_EACH (each, crashes->logged) {
        struct ht_fate *fate = *each;
        const struct ht_fate *parent = fate->parent;

        fate->counts =
            fate->failure.kind &&
            (ht_fate_is_program(crashes, fate) || ht_fate_is_rank(fate) ||
             (is_orphan(fate) && fate->is_telling && !ht_fate_was_ended_by_the_run(fate)) ||
             (fate->fails_parent && (parent->counts || !parent->failure.kind)));
    }
}
