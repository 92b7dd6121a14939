/* The words for a failure, and for those that it befell. */
#include "analysis/explain/crash.h"

#include "session/text.h"

#include <inttypes.h>
#include <signal.h>

#define NULL_REACH 4096U

static const struct {
    int number;
    const char *name;
    const char *causes[8]; /* by si_code, from 1 */
} signals[] = {
    {SIGSEGV, "SIGSEGV", {NULL}},
    {SIGABRT, "SIGABRT", {NULL}},
    {SIGTRAP, "SIGTRAP", {"breakpoint or trap"}},
    {SIGSYS, "SIGSYS", {"system call refused by seccomp"}},
    {SIGBUS,
     "SIGBUS",
     {"misaligned address", "past the end of a mapped file, or its disk is full", "hardware error",
      "memory error", "memory error"}},
    {SIGILL, "SIGILL", {"illegal instruction", "illegal instruction", NULL, NULL, "privileged"}},
    {SIGFPE,
     "SIGFPE",
     {"integer division by zero", "integer overflow", "floating-point division by zero",
      "floating-point overflow", "floating-point underflow", "inexact result",
      "invalid floating-point operation"}},
};

char *ht_fates_name(struct ht_fate *const *fates, size_t count)
{
    const struct ht_traced_process *first = fates[0]->process;
    ht_ranks ranks = {0}, pids = {0};
    struct ht_out out;

    for (size_t i = 0; i < count; i++) {
        const struct ht_traced_process *process = fates[i]->process;

        ht_ranks_add(process->rank >= 0 ? &ranks : &pids,
                     process->rank >= 0 ? process->rank : process->pid);
    }
    ht_out_open(&out, HT_OUT_MEMORY);
    if (ranks.count)
        ht_out_ranks_named(&out, "rank", &ranks);
    ht_out_text(&out, ranks.count && pids.count ? " and " : "");
    if (pids.count)
        ht_out_ranks_named(&out, "process", &pids);
    ht_out_text(&out, ranks.count || pids.count ? "" : "a process");
    if (count == 1 && first->rank < 0 && first->executable)
        ht_out_format(&out, " (%s)", ht_base_name(first->executable));
    ht_out_flush(&out);
    free(ranks.items);
    free(pids.items);
    return out.text;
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
    const char *name = "a signal", *cause = NULL;

    for (size_t i = 0; i < HT_COUNT(signals); i++) {
        if (signals[i].number != failure->signal)
            continue;
        name = signals[i].name;
        if (!sent && (size_t)failure->code <= HT_COUNT(signals[i].causes))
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

char *ht_failure_phrase(const struct ht_fate *fate, bool in_full)
{
    const struct ht_failure *failure = &fate->failure;
    struct ht_out out;

    if (failure->kind == HT_FAILURE_ABORT)
        return ht_format("called %s with code %d", failure->at.class->name, failure->status);
    if (failure->kind == HT_FAILURE_EXIT)
        return ht_format("exited with status %d", failure->status);
    ht_out_open(&out, HT_OUT_MEMORY);
    write_signal(&out, fate, in_full);
    ht_out_flush(&out);
    return out.text;
}
