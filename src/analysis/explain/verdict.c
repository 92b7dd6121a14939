/* From the graph to findings: its cycles, those that others wait for, and what is left. */
#include "analysis/explain/hang.h"

/* Of each rule. With more, the answer would not fit a screen, nor take linear time. */
#define MOST_FINDINGS 8
#define LONGEST_CYCLE 6

/* A healthy job is in the middle of waits this short whenever it is interrupted. */
#define SHORT_WAIT (250 * HT_MILLISECOND)

static const struct ht_rule deadlock = {"deadlock", HT_SEVERITY_ERROR,
                                        "Ranks or threads wait for each other"};
static const struct ht_rule missing = {"missing-participant", HT_SEVERITY_ERROR,
                                       "Some wait for one that is not coming, or has not yet"};
static const struct ht_rule unfinished = {"unfinished-call", HT_SEVERITY_WARNING,
                                          "A call has not returned, and waits for no known party"};

/* Appends the threads that wait for those in a list, directly or not. The nearest come first. */
static void add_waiters(struct ht_hang *hang, ht_parties *list, ht_parties *waiters)
{
    const struct ht_party *cause = list->items[0];
    size_t mark = ++hang->marks, given = list->count;

    HT_EACH (party, *list)
        (*party)->mark = mark;
    for (size_t i = 0; i < list->count; i++) {
        const struct ht_party *party = list->items[i];

        HT_EACH (each, party->awaited_by) {
            struct ht_party *waiter = *each;

            if (waiter->mark == mark || waiter->is_knotted != cause->is_knotted ||
                (waiter->is_free && !cause->is_free))
                continue;
            waiter->mark = mark;
            HT_PUSH(*list, waiter);
            if (waiter->kind == HT_PARTY_WAITS)
                HT_PUSH(*waiters, waiter);
        }
    }
    list->count = given;
}

/* Cycles of one length, through the same places in the program. */
struct knot {
    ht_parties members; /* the first cycle's come first, in its order */
    size_t length;
};

static void add_cycle(struct ht_dict *knots, struct ht_party *entrance)
{
    struct ht_party *first = entrance, *at = entrance;
    uint64_t key[2] = {0};

    do {
        key[0]++;
        key[1] += ht_hash(HT_HASH_SEED, &at->at.origin, sizeof(void *));
        if (at->rank < first->rank || (at->rank == first->rank && at->index < first->index))
            first = at;
    } while ((at = at->next) != entrance);

    /* Those past the limit are listed with the last. */
    struct knot *knot = ht_dict_find(knots, key, sizeof key);
    if (!knot)
        knot = knots->values.count < MOST_FINDINGS
                   ? ht_dict_add(knots, key, sizeof key, sizeof *knot)
                   : knots->values.items[MOST_FINDINGS - 1];
    knot->length = knot->length ? knot->length : key[0];
    at = first;
    do {
        HT_PUSH(knot->members, at);
    } while ((at = at->next) != first);
}

static void report_knot(struct ht_hang *hang, struct knot *knot)
{
    struct ht_party **members = knot->members.items;
    const char *first = ht_parties_name(hang, members, 1), *cycle = first;
    ht_parties all = {0};

    for (size_t i = 1; i < knot->length; i++) {
        if (i < LONGEST_CYCLE - 2 || i == knot->length - 1 || knot->length <= LONGEST_CYCLE)
            cycle = ht_hang_text(hang, "%s -> %s", cycle, ht_parties_name(hang, members + i, 1));
        else if (i == LONGEST_CYCLE - 2)
            cycle = ht_hang_text(hang, "%s -> ...", cycle);
    }

    struct ht_finding *finding = ht_findings_add_apart(
        &hang->explanation->findings, &deadlock, members[0]->index, members[0]->at, "%s",
        knot->length == 1 ? ht_hang_text(hang, "%s waits for itself", first)
                          : ht_hang_text(hang, "each waits for the next: %s -> %s", cycle, first));
    HT_EACH (member, knot->members)
        HT_PUSH(all, *member);
    add_waiters(hang, &knot->members, &all);
    ht_parties_describe(hang, finding, &all);
    if (knot->members.count > knot->length)
        ht_finding_detail(finding, (struct ht_moment){0}, "more cycles hold %s",
                          ht_parties_name(hang, knot->members.items + knot->length,
                                          knot->members.count - knot->length));
    free(all.items);
}

static void find_deadlocks(struct ht_hang *hang)
{
    struct ht_dict knots = {0};
    size_t before = hang->marks;

    HT_EACH (each, hang->parties) {
        struct ht_party *at = *each;
        size_t walk = ++hang->marks;

        if (!at->is_knotted || at->kind != HT_PARTY_WAITS)
            continue;
        for (; at->mark <= before; at = at->next) {
            at->mark = walk;
            at->next = ht_party_next_in_knot(at);
        }
        if (at->mark == walk)
            add_cycle(&knots, at);
    }
    HT_EACH (knot, knots.values) {
        report_knot(hang, *knot);
        free(((struct knot *)*knot)->members.items);
    }
    ht_dict_free(&knots);
}

/* The ends of the chains of waiting. A choice that some runner could meet blames no one gone. */
static ht_parties find_causes(struct ht_hang *hang)
{
    size_t mark = ++hang->marks;
    ht_parties causes = {0}, stack = {0};

    HT_EACH (party, hang->parties) {
        if ((*party)->kind == HT_PARTY_WAITS && !(*party)->is_knotted)
            HT_PUSH(stack, *party);
    }
    while (stack.count) {
        const struct ht_party *party = stack.items[--stack.count];

        HT_EACH (each, party->awaits) {
            struct ht_party *awaited = *each;

            if (awaited->mark == mark || (party->is_free && !awaited->is_free))
                continue;
            awaited->mark = mark;
            if (!awaited->awaits.count)
                HT_PUSH(causes, awaited);
            else if (awaited->kind == HT_PARTY_SET)
                HT_PUSH(stack, awaited);
        }
    }
    free(stack.items);
    return causes;
}

static bool is_only_interrupted(const struct ht_hang *hang, const ht_parties *waiters)
{
    uint64_t interrupted_ns = hang->explanation->interrupted_ns;

    HT_EACH (waiter, *waiters) {
        if ((*waiter)->at.time_ns + SHORT_WAIT < interrupted_ns)
            return false;
    }
    return interrupted_ns;
}

static void report_absence(struct ht_hang *hang, ht_parties *absent)
{
    ht_parties waiters = {0};

    add_waiters(hang, absent, &waiters);
    if (waiters.count && strcmp(absent->items[0]->what, HT_IS_STOPPED) == 0) {
        ht_parties_describe(hang, hang->explanation->stopped, &waiters);
    } else if (waiters.count && !is_only_interrupted(hang, &waiters)) {
        const char *name = ht_parties_name(hang, absent->items, absent->count);
        struct ht_finding *finding =
            ht_findings_add_apart(&hang->explanation->findings, &missing, absent->items[0]->index,
                                  waiters.items[0]->at, "%s never arrived, and held up %s", name,
                                  ht_parties_name(hang, waiters.items, waiters.count));

        finding->rank = absent->items[0]->rank;
        ht_parties_describe(hang, finding, absent);
        ht_hang_locate(hang, finding, absent->items[0]);
        ht_parties_describe(hang, finding, &waiters);
    }
    free(waiters.items);
}

static void report_unfinished(struct ht_hang *hang, ht_parties *stuck)
{
    if (is_only_interrupted(hang, stuck))
        return;

    const struct ht_party *first = stuck->items[0];
    struct ht_finding *finding = ht_findings_add_apart(
        &hang->explanation->findings, &unfinished, first->index, first->at,
        first->polls ? "%s kept polling with %s" : "%s never returned from %s",
        ht_parties_name(hang, stuck->items, stuck->count), first->at.class->name);

    ht_parties_describe(hang, finding, stuck);
}

/* One finding for each run of parties that behave alike. It frees the list. */
static void report_runs(struct ht_hang *hang, ht_parties parties,
                        void (*report)(struct ht_hang *, ht_parties *))
{
    ht_parties run = {0};

    ht_parties_sort(&parties, false);
    for (size_t at = 0, made = 1; at < parties.count; made++) {
        size_t end =
            made < MOST_FINDINGS ? at + ht_parties_alike(&parties, at, false) : parties.count;

        run.count = 0;
        do {
            HT_PUSH(run, parties.items[at]);
        } while (++at < end);
        report(hang, &run);
    }
    free(run.items);
    free(parties.items);
}

void ht_hang_judge(struct ht_hang *hang)
{
    ht_parties stuck = {0};

    find_deadlocks(hang);
    report_runs(hang, find_causes(hang), report_absence);
    HT_EACH (party, hang->parties) {
        if ((*party)->kind == HT_PARTY_WAITS && !(*party)->awaits.count)
            HT_PUSH(stuck, *party);
    }
    report_runs(hang, stuck, report_unfinished);
}
