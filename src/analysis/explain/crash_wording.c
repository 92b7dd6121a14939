/* The words for a failure, and for those that it befell. */
#include "analysis/explain/crash.h"

#include "session/text.h"
#include "util/signal_name.h"

#include <inttypes.h>
#include <signal.h>

#define NULL_REACH 4096U

static const struct {
    int number;
    const char *causes[8]; /* by si_code, from 1 */
} signals[] = {
    {SIGTRAP, {"breakpoint or trap"}},
    {SIGSYS, {"system call refused by seccomp"}},
    {SIGBUS,
     {"misaligned address", "past the end of a mapped file, or its disk is full", "hardware error",
      "memory error", "memory error"}},
    {SIGILL, {"illegal instruction", "illegal instruction", NULL, NULL, "privileged"}},
    {SIGFPE,
     {"integer division by zero", "integer overflow", "floating-point division by zero",
      "floating-point overflow", "floating-point underflow", "inexact result",
      "invalid floating-point operation"}},
};

char *ht_fates_name(struct ht_fate *const *fates, size_t count)
{
    const struct ht_traced_process *first = fates[0]->process;
    const struct ht_lifetime *lifetime = fates[0]->lifetime;

    /* The log has a script's name, but ends with the run, which a daemon may outlive. */
    const char *program = lifetime && (lifetime->is_reaped || !first->executable)
                              ? lifetime->name
                              : first->executable;
    ht_ranks ranks = {0}, pids = {0};
    struct ht_out out;

    for (size_t i = 0; i < count; i++) {
        const struct ht_traced_process *process = fates[i]->process;
        bool as_rank = process->rank >= 0 && (fates[i]->started_mpi || ht_fate_is_rank(fates[i]));

        ht_ranks_add(as_rank ? &ranks : &pids, as_rank ? process->rank : process->pid);
    }
    ht_out_open(&out, HT_OUT_MEMORY);
    if (ranks.count)
        ht_out_ranks_named(&out, "rank", &ranks);
    ht_out_text(&out, ranks.count && pids.count ? " and " : "");
    if (pids.count)
        ht_out_ranks_named(&out, "process", &pids);
    ht_out_text(&out, ranks.count || pids.count ? "" : "a process");
    if (count == 1 && !ranks.count && program)
        ht_out_format(&out, " (%s)", ht_base_name(program));
    if (count == 1 && !ranks.count && first->rank >= 0)
        ht_out_format(&out, " of rank %d", first->rank);
    ht_out_flush(&out);
    free(ranks.items);
    free(pids.items);
    return out.text;
}

bool ht_failure_is_fault(const struct ht_fate *fate)
{
    const struct ht_failure *failure = &fate->failure;
    int signal = failure->signal;

    return (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
            signal == SIGTRAP || signal == SIGSYS) &&
           (failure->kind == HT_FAILURE_KILLED || failure->code > 0 ||
            failure->sender_pid == fate->process->pid);
}

bool ht_failure_has_address(const struct ht_failure *failure)
{
    return (failure->signal == SIGSEGV || failure->signal == SIGBUS) && failure->code > 0 &&
           failure->code != SI_KERNEL;
}

static const char *cause_of_segv(const struct ht_failure *failure)
{
    if (failure->code == SI_KERNEL)
        return "an address that no memory can have, or a misaligned vector";
    if (failure->page == HT_PAGE_STACK_END)
        return "stack overflow";
    if (failure->address < NULL_REACH)
        return failure->stack.sp && failure->address == failure->stack.pc
                   ? "call through a null pointer"
                   : "null pointer";
    if (failure->code == SEGV_MAPERR)
        return "nothing is mapped there";
    if (failure->address == failure->stack.pc)
        return "that memory is not code";
    return failure->page == HT_PAGE_READ_ONLY ? "that memory is read-only"
                                              : "that memory is protected";
}

static void write_signal(struct ht_out *out, const struct ht_fate *fate, bool in_full)
{
    const struct ht_failure *failure = &fate->failure;
    bool sent = failure->code <= 0, by_itself = sent && failure->sender_pid == fate->process->pid;
    struct ht_signal_name signal = ht_signal_name(failure->signal);
    const char *name = signal.text, *cause = NULL;

    for (size_t i = 0; i < HT_COUNT(signals); i++) {
        if (signals[i].number == failure->signal && !sent &&
            (size_t)failure->code <= HT_COUNT(signals[i].causes))
            cause = signals[i].causes[failure->code - 1];
    }
    if (!sent && failure->signal == SIGSEGV)
        cause = cause_of_segv(failure);
    if (sent && !by_itself)
        ht_out_format(out, "was sent %s by process %d", name, failure->sender_pid);
    else
        ht_out_format(out, "%s with %s", failure->signal == SIGABRT ? "aborted" : "crashed", name);
    if (in_full && ht_failure_has_address(failure))
        ht_out_format(out, " at address 0x%" PRIx64, failure->address);
    if (in_full && (cause || (by_itself && failure->signal != SIGABRT)))
        ht_out_format(out, " (%s)", cause ? cause : "it raised that itself");
}

static void write_killing(struct ht_out *out, const struct ht_fate *fate, bool in_full)
{
    const struct ht_failure *failure = &fate->failure;
    const struct ht_lifetime *sender = failure->request ? failure->request->sender : NULL;

    ht_out_format(out, "%s %s", ht_failure_is_fault(fate) ? "crashed with" : "was killed by",
                  ht_signal_name(failure->signal).text);
    if (!in_full)
        return;
    if (failure->sender_pid == fate->process->pid)
        ht_out_text(out, ", which it sent itself");
    else if (failure->sender_pid)
        ht_out_format(out, " from process %d", failure->sender_pid);
    else if (failure->signal == SIGKILL)
        ht_out_text(out, " from outside the run, as when memory runs out");
    if (sender && sender->name)
        ht_out_format(out, " (%s)", sender->name);
}

char *ht_failure_phrase(const struct ht_fate *fate, bool in_full)
{
    const struct ht_failure *failure = &fate->failure;
    struct ht_out out;

    if (failure->kind == HT_FAILURE_ABORT)
        return ht_format("called %s with code %d", failure->at.class->name, failure->status);
    if (failure->kind == HT_FAILURE_EXIT)
        return ht_format("exited with status %d", failure->status);
    if (failure->kind == HT_FAILURE_MPI_ERROR)
        return ht_format("met a fatal MPI error");
    if (failure->kind == HT_FAILURE_EXCEPTION)
        return ht_format("raised %.*s", in_full ? INT_MAX : (int)strcspn(failure->exception, ":"),
                         failure->exception);
    ht_out_open(&out, HT_OUT_MEMORY);
    (failure->kind == HT_FAILURE_KILLED ? write_killing : write_signal)(&out, fate, in_full);
    ht_out_flush(&out);
    return out.text;
}
