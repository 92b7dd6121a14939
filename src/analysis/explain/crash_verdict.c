/* The findings for a run's first failure, those that followed it, and deaths that no one saw. */
#include "analysis/explain/crash.h"

#include "session/text.h"
#include "util/table.h"

/* With more, the answer would not fit a screen, nor take linear time. */
#define MOST_CRASHES 4
#define MOST_LINES 4

static const struct ht_rule crash = {
    "crash", HT_SEVERITY_ERROR,
    "The run failed: by a signal, a status other than 0, an abort or an uncaught exception"};
static const struct ht_rule killed = {"killed", HT_SEVERITY_WARNING,
                                      "A process is gone, and no one saw how it ended"};

static bool is_plainly_killed(const struct ht_fate *fate)
{
    return !fate->failure.kind ||
           (fate->failure.kind == HT_FAILURE_KILLED && fate->failure.request);
}

/* Those that ended in one way at one place. How a launcher killed its ranks makes no difference. */
static ht_fates *group_of(struct ht_dict *groups, const struct ht_fate *fate)
{
    const struct ht_failure *failure = &fate->failure;
    struct ht_moment place = ht_fate_place(fate);
    const char *call = place.class ? place.class->name : "";
    bool plain = is_plainly_killed(fate);
    uint64_t key[] = {plain ? 0 : failure->kind,
                      plain ? 0 : (uint64_t)failure->signal,
                      (uint64_t)failure->status,
                      (uintptr_t)place.origin,
                      ht_hash(HT_HASH_SEED, call, strlen(call)),
                      ht_fate_is_rank(fate)};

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

    if (!is_plainly_killed(first)) {
        bool is_timed =
            since_ns && !first->failure.is_untimed && first->failure.at.time_ns >= since_ns;
        char *when = is_timed ? ht_format("%s later,",
                                          ht_duration(first->failure.at.time_ns - since_ns).text)
                              : ht_format("then");
        char *how = ht_failure_phrase(first, false);

        if (first->failure.kind == HT_FAILURE_ABORT)
            place.class = NULL;
        ht_finding_detail(finding, place, "%s %s %s%s", when, name, how, place.class ? " in" : "");
        free(when);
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
                          is_plainly_killed(rest.items[0]) ? "got killed" : "failed");
        free(name);
    }
    free(rest.items);
}

/* When it happened, or 0 if that is not known. */
static uint64_t time_of(const struct ht_fate *fate)
{
    return fate->failure.is_untimed ? 0 : fate->failure.at.time_ns;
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
        tell_of_group(finding, &others, time_of(first));
    }
    free(name);
    free(how);
    return finding;
}

/* Of several that were killed from outside, the order in which parents noticed proves nothing. */
static bool is_surely_first(const struct ht_fate *first, const struct ht_fate *other)
{
    return !first->failure.is_untimed || !other->failure.is_untimed || other->passes_on ||
           other->failure.order_ns > first->failure.at.time_ns;
}

static void report_failures(struct ht_crashes *crashes, const ht_fates *failures)
{
    const struct ht_fate *first = failures->items[0];
    struct ht_dict causes = {0}, effects = {0};
    struct ht_finding *leading = NULL;
    bool has_company = false, is_sure = true;

    HT_EACH (fate, *failures) {
        bool is_cause = *fate == first || (ht_failure_is_fault(*fate) && !(*fate)->passes_on);

        has_company |= *fate != first;
        is_sure &= *fate == first || is_surely_first(first, *fate);
        join_group(is_cause ? &causes : &effects, *fate);
    }
    HT_EACH (fate, crashes->fates) {
        if (ht_fate_is_victim(crashes, *fate, first)) {
            has_company = true;
            join_group(&effects, *fate);
        }
    }
    for (size_t i = 0; i < HT_MIN(causes.values.count, MOST_CRASHES); i++) {
        struct ht_finding *finding = report(crashes, causes.values.items[i],
                                            i                        ? "then "
                                            : has_company && is_sure ? "failed first: it "
                                                                     : "");

        leading = leading ? leading : finding;
    }
    crashes->leading = leading;
    if (leading) {
        tell_of_groups(leading, &causes, MOST_CRASHES, time_of(first));
        tell_of_groups(leading, &effects, 0, time_of(first));
    }
    free_groups(&causes);
    free_groups(&effects);
}

/* `timeout` signals a whole group, in which a process whose parent dies first has no witness. */
static bool was_signalled_by_the_run(const struct ht_fate *fate)
{
    if (!fate->lifetime)
        return false;
    HT_EACH (sent, fate->lifetime->signals) {
        if (sent->sender && sent->sender->is_reaped)
            return true;
    }
    return false;
}

/* After an error or --hang-timeout, it is no mystery that the job was killed. */
static void report_vanished(struct ht_crashes *crashes)
{
    struct ht_findings *findings = &crashes->explanation->findings;
    struct ht_dict groups = {0};
    ht_fates all = {0};

    if (crashes->explanation->timed_out_ns || ht_findings_count(findings, HT_SEVERITY_ERROR))
        return;
    HT_EACH (fate, crashes->fates) {
        if (ht_fate_has_vanished(*fate) && !was_signalled_by_the_run(*fate)) {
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
                          "a signal does this when no parent in the trace sees it, as when the "
                          "whole job is killed");
        if (all.count > 1)
            tell_of_groups(finding, &groups, 0, 0);
        else
            ht_failure_describe(crashes, all.items[0], finding);
        free(name);
    }
    free_groups(&groups);
    free(all.items);
}

/* A crash goes before the waits that it caused, and behind a hang that it ended. */
void ht_crashes_report(struct ht_crashes *crashes)
{
    struct ht_findings *findings = &crashes->explanation->findings;
    ht_fates failures = ht_crashes_list_failures(crashes);
    size_t earlier = findings->list.count;

    if (failures.count)
        report_failures(crashes, &failures);
    for (size_t i = earlier; i < findings->list.count && !ht_fate_may_end_a_hang(failures.items[0]);
         i++) {
        struct ht_finding **place = findings->list.items + i - earlier, *finding = place[earlier];

        memmove(place + 1, place, earlier * sizeof(void *));
        *place = finding;
    }
    report_vanished(crashes);
    free(failures.items);
}
