/* Which failure came first, which only followed from it, and who left no word at all. */
#include "analysis/explain/crash.h"

#include "session/text.h"
#include "util/table.h"

#include <signal.h>

/* With more, the answer would not fit a screen, nor take linear time. */
#define MOST_CRASHES 4
#define MOST_LINES 4

static const struct ht_rule crash = {"crash", HT_SEVERITY_ERROR,
                                     "A process died of a signal, or a rank ended its job"};
static const struct ht_rule killed = {"killed", HT_SEVERITY_WARNING,
                                      "A process neither exited nor left word of a signal"};

/* A sampler is no part of the program, and an imported trace says nothing of how processes end. */
static bool has_vanished(const struct ht_fate *fate)
{
    return fate->has_gone && !fate->said_exit && !fate->failure.kind && fate->process->number &&
           fate->process->executable && !fate->process->has_gaps;
}

static bool was_sent(const struct ht_fate *fate)
{
    return fate->failure.signal && fate->failure.code <= 0 &&
           fate->failure.sender_pid != fate->process->pid;
}

/* Runtimes abort or exit when a peer has gone; they seldom fault. */
static bool is_fault(const struct ht_fate *fate)
{
    return fate->failure.signal && fate->failure.signal != SIGABRT && !was_sent(fate);
}

/* A signal from outside, or a watchdog's abort, ends a hang that is still to be explained. */
static bool may_end_a_hang(const struct ht_fate *fate)
{
    const struct ht_failure *failure = &fate->failure;

    return was_sent(fate) ||
           (failure->signal == SIGABRT && !failure->before.count &&
            failure->at.thread->tid != fate->process->pid && !failure->at.thread->calls.count);
}

static int by_time(const void *left, const void *right)
{
    const struct ht_fate *a = *(struct ht_fate *const *)left, *b = *(struct ht_fate *const *)right;
    int order = HT_ORDER(a->failure.at.time_ns, b->failure.at.time_ns);

    return order ? order : HT_ORDER(a->process->index, b->process->index);
}

/* Those that ended in one way at one place. */
static ht_fates *group_of(struct ht_dict *groups, const struct ht_fate *fate)
{
    struct ht_moment place = ht_fate_place(fate);
    const char *call = place.class ? place.class->name : "";
    uint64_t key[] = {fate->failure.kind, (uint64_t)fate->failure.signal,
                      (uint64_t)fate->failure.status, (uintptr_t)place.origin,
                      ht_hash(HT_HASH_SEED, call, strlen(call))};

    return ht_dict_add(groups, key, sizeof key, sizeof(ht_fates));
}

static void join_group(struct ht_dict *groups, struct ht_fate *fate)
{
    ht_fates *group = group_of(groups, fate);

    HT_PUSH(*group, fate);
}

static void free_groups(struct ht_dict *groups)
{
    HT_EACH (group, groups->values)
        free(((ht_fates *)*group)->items);
    ht_dict_free(groups);
}

static void involve(struct ht_finding *finding, struct ht_fate *const *fates, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ht_ranks_add(&finding->ranks, fates[i]->process->rank);
}

static void tell_of_group(struct ht_finding *finding, const ht_fates *group, uint64_t since_ns)
{
    const struct ht_fate *first = group->items[0];
    struct ht_moment place = ht_fate_place(first);
    char *name = ht_fates_name(group->items, group->count);

    if (first->failure.kind) {
        char *how = ht_failure_phrase(first, false);

        if (first->failure.kind == HT_FAILURE_ABORT)
            place.class = NULL;
        ht_finding_detail(finding, place, "%s later, %s %s%s",
                          ht_duration(first->failure.at.time_ns - since_ns).text, name, how,
                          place.class ? " in" : "");
        free(how);
    } else {
        ht_finding_detail(finding, place, "%s %s killed %s", name,
                          group->count > 1 ? "were" : "was",
                          place.class ? "in" : "outside any traced call");
    }
    free(name);
}

static void tell_of_groups(struct ht_finding *finding, const struct ht_dict *groups, size_t first,
                           uint64_t since_ns)
{
    ht_fates rest = {0};

    for (size_t i = first; i < groups->values.count; i++) {
        const ht_fates *group = groups->values.items[i];

        involve(finding, group->items, group->count);
        if (i < first + MOST_LINES)
            tell_of_group(finding, group, since_ns);
        for (size_t n = 0; i >= first + MOST_LINES && n < group->count; n++)
            HT_PUSH(rest, group->items[n]);
    }
    if (rest.count) {
        char *name = ht_fates_name(rest.items, rest.count);

        ht_finding_detail(finding, (struct ht_moment){0}, "%s %s at other places", name,
                          rest.items[0]->failure.kind ? "failed" : "got killed");
        free(name);
    }
    free(rest.items);
}

static struct ht_finding *report(struct ht_crashes *crashes, const ht_fates *group,
                                 const char *precedence)
{
    const struct ht_fate *first = group->items[0];
    char *name = ht_fates_name(group->items, 1), *how = ht_failure_phrase(first, true);
    struct ht_finding *finding =
        ht_findings_add_apart(&crashes->explanation->findings, &crash, first->process->index,
                              ht_fate_place(first), "%s %s%s", name, precedence, how);

    ht_failure_describe(crashes, first, finding);
    if (group->count > 1) {
        ht_fates others = {group->items + 1, group->count - 1, 0};

        involve(finding, others.items, others.count);
        tell_of_group(finding, &others, first->failure.at.time_ns);
    }
    free(name);
    free(how);
    return finding;
}

static void set_death(struct ht_crashes *crashes, const struct ht_fate *fate)
{
    char *how = fate->failure.kind ? ht_failure_phrase(fate, false) : ht_format("was killed");

    ht_explanation_set_death(crashes->explanation, fate->process, how);
    free(how);
}

/* A status is the program's own business, unless it cut other ranks short. */
static bool counts(const struct ht_fate *fate, const ht_ranks *cut_short)
{
    const struct ht_rank_run *run = cut_short->items;

    if (fate->failure.kind != HT_FAILURE_EXIT)
        return fate->failure.kind;
    return fate->process->rank >= 0 && !fate->left_mpi && cut_short->count &&
           (ht_ranks_count(cut_short) > 1 || run->first != fate->process->rank);
}

static ht_fates list_failures(const struct ht_crashes *crashes)
{
    ht_ranks cut_short = {0};
    ht_fates failures = {0};

    HT_EACH (fate, crashes->fates) {
        if (has_vanished(*fate) || ((*fate)->failure.kind && !(*fate)->left_mpi))
            ht_ranks_add(&cut_short, (*fate)->process->rank);
    }
    HT_EACH (fate, crashes->fates) {
        if (counts(*fate, &cut_short))
            HT_PUSH(failures, *fate);
    }
    free(cut_short.items);
    HT_SORT(failures, by_time);
    return failures;
}

/* The ranks that the launcher ended. Nothing says when, so one of them may have been the first. */
static void add_victims(struct ht_crashes *crashes, const struct ht_fate *first,
                        struct ht_finding *finding, const struct ht_dict *victims)
{
    tell_of_groups(finding, victims, 0, 0);
    if (victims->values.count && !is_fault(first) && first->failure.kind != HT_FAILURE_ABORT &&
        finding->at.class && finding->at.class->call_class != HT_CLASS_OTHER)
        ht_finding_detail(finding, (struct ht_moment){0},
                          "a killed rank leaves no time: if one was killed first, as for lack of "
                          "memory, this failure followed from that");
    HT_EACH (group, victims->values) {
        HT_EACH (fate, *(ht_fates *)*group) {
            if (!may_end_a_hang(first))
                set_death(crashes, *fate);
        }
    }
}

void ht_crashes_judge(struct ht_crashes *crashes)
{
    ht_fates failures = list_failures(crashes);
    struct ht_dict causes = {0}, effects = {0}, victims = {0};
    const struct ht_fate *first = NULL; /* among the ranks */
    struct ht_finding *leading = NULL;
    bool has_company = false;

    HT_EACH (each, failures) {
        struct ht_fate *fate = *each;
        bool follows = first && fate->process->rank >= 0;

        has_company |= follows && fate->process->rank != first->process->rank;
        if (!first && fate->process->rank >= 0)
            first = fate;
        join_group(follows && !is_fault(fate) ? &effects : &causes, fate);
        if (!may_end_a_hang(follows ? first : fate))
            set_death(crashes, fate);
    }
    HT_EACH (fate, crashes->fates) {
        if (first && has_vanished(*fate) && (*fate)->process->rank >= 0 &&
            (*fate)->process->rank != first->process->rank)
            join_group(&victims, *fate);
    }
    has_company |= victims.values.count > 0;

    for (size_t i = 0; i < HT_MIN(causes.values.count, MOST_CRASHES); i++) {
        const ht_fates *group = causes.values.items[i];
        const struct ht_fate *head = group->items[0];
        bool is_rank = head->process->rank >= 0;
        struct ht_finding *finding = report(crashes, group,
                                            head == first && has_company ? "failed first: it "
                                            : head != first && is_rank   ? "then "
                                                                         : "");

        leading = !leading || head == first ? finding : leading;
    }
    if (leading) {
        tell_of_groups(leading, &causes, MOST_CRASHES, leading->at.time_ns);
        tell_of_groups(leading, &effects, 0, leading->at.time_ns);
        if (first)
            add_victims(crashes, first, leading, &victims);
    }
    free_groups(&causes);
    free_groups(&effects);
    free_groups(&victims);
    free(failures.items);
}

/* After an error or --hang-timeout, it is no mystery that the job was killed. */
void ht_crashes_report_killed(struct ht_crashes *crashes)
{
    struct ht_findings *findings = &crashes->explanation->findings;
    struct ht_dict groups = {0};
    ht_fates all = {0};

    if (crashes->explanation->timed_out || ht_findings_count(findings, HT_SEVERITY_ERROR))
        return;
    HT_EACH (fate, crashes->fates) {
        if (has_vanished(*fate)) {
            HT_PUSH(all, *fate);
            join_group(&groups, *fate);
        }
    }
    if (all.count) {
        char *name = ht_fates_name(all.items, all.count);
        struct ht_finding *finding =
            ht_findings_add(findings, &killed, ht_fate_place(all.items[0]),
                            "%s never reached exit, and left no word of a crash", name);

        ht_finding_detail(finding, (struct ht_moment){0},
                          "SIGKILL does this, as when memory runs out; so do SIGTERM, SIGINT, exec "
                          "and some stack overflows");
        if (all.count > 1)
            tell_of_groups(finding, &groups, 0, 0);
        else
            ht_failure_describe(crashes, all.items[0], finding);
        free(name);
    }
    free_groups(&groups);
    free(all.items);
}
