/* Naming parties, and saying in a line what all those that behave alike are doing. */
#include "analysis/explain/hang.h"

#include "util/table.h"

#define LINES 8

const char *ht_ranks_phrase(struct ht_hang *hang, const char *noun, const ht_ranks *set)
{
    struct ht_out out;

    ht_out_open(&out, HT_OUT_MEMORY);
    ht_out_ranks_named(&out, noun, set);
    ht_out_flush(&out);

    const char *text = ht_hang_text(hang, "%s", out.text);
    free(out.text);
    return text;
}

struct naming {
    size_t mark, threads;
    ht_ranks ranks, pids, tids;
    bool has_nameless;
};

static void gather(struct naming *naming, struct ht_party *party)
{
    if (party->mark == naming->mark)
        return;
    party->mark = naming->mark;
    if (party->kind == HT_PARTY_SET && !party->process) {
        HT_EACH (member, party->awaits)
            gather(naming, *member);
        return;
    }
    if (party->rank >= 0)
        ht_ranks_add(&naming->ranks, party->rank);
    else if (party->process)
        ht_ranks_add(&naming->pids, party->process->pid);
    else
        naming->has_nameless = true;
    if (party->by_thread) {
        ht_ranks_add(&naming->tids, party->at.thread->tid);
        naming->threads++;
    }
}

const char *ht_parties_name(struct ht_hang *hang, struct ht_party *const *parties, size_t count)
{
    struct naming naming = {.mark = ++hang->marks};

    for (size_t i = 0; i < count; i++)
        gather(&naming, parties[i]);

    const char *words[] = {
        naming.ranks.count ? ht_ranks_phrase(hang, "rank", &naming.ranks) : NULL,
        naming.pids.count ? ht_ranks_phrase(hang, "process", &naming.pids) : NULL,
        naming.has_nameless ? "an unknown member" : NULL,
    };
    const char *name = NULL;
    for (size_t i = 0; i < HT_COUNT(words); i++) {
        if (words[i])
            name = name ? ht_hang_text(hang, "%s and %s", name, words[i]) : words[i];
    }
    if (naming.threads && ht_ranks_count(&naming.ranks) + ht_ranks_count(&naming.pids) > 1)
        name = ht_hang_text(hang, "%s threads of %s", ht_count(naming.threads).text, name);
    else if (naming.threads && naming.ranks.count)
        name = ht_hang_text(hang, "%s of %s", ht_ranks_phrase(hang, "thread", &naming.tids), name);
    else if (naming.threads)
        name = ht_ranks_phrase(hang, "thread", &naming.tids);
    free(naming.ranks.items);
    free(naming.pids.items);
    free(naming.tids.items);
    return name;
}

static int compare_conduct(const struct ht_party *a, const struct ht_party *b, bool by_awaited)
{
    const struct ht_origin *here = a->at.origin, *there = b->at.origin;
    int order = HT_ORDER(b->kind, a->kind);

    order = order ? order : HT_ORDER(here ? here->address : 0, there ? there->address : 0);
    order = order ? order : HT_ORDER((uintptr_t)here, (uintptr_t)there);
    order = order ? order : strcmp(a->what, b->what);
    if (!order)
        order = strcmp(a->at.class ? a->at.class->name : "", b->at.class ? b->at.class->name : "");
    if (!order)
        order = strcmp(a->notes.count ? a->notes.items->text : "",
                       b->notes.count ? b->notes.items->text : "");
    if (!order && by_awaited && a->awaits.count && b->awaits.count)
        order = HT_ORDER(a->awaits.items[0]->index, b->awaits.items[0]->index);
    return order;
}

static int compare_parties(const void *left, const void *right, void *by_awaited)
{
    const struct ht_party *a = *(struct ht_party *const *)left;
    const struct ht_party *b = *(struct ht_party *const *)right;
    int order = compare_conduct(a, b, *(bool *)by_awaited);

    order = order ? order : HT_ORDER(a->rank, b->rank);
    return order ? order : HT_ORDER(a->index, b->index);
}

void ht_parties_sort(ht_parties *parties, bool by_awaited)
{
    if (parties->count)
        qsort_r(parties->items, parties->count, sizeof(void *), compare_parties, &by_awaited);
}

size_t ht_parties_alike(const ht_parties *parties, size_t first, bool by_awaited)
{
    size_t end = first + 1;

    while (end < parties->count &&
           compare_conduct(parties->items[first], parties->items[end], by_awaited) == 0)
        end++;
    return end - first;
}

/* The shortest time that any of them has been so, or 0 if that is not known. */
static uint64_t shortest(const struct ht_hang *hang, struct ht_party *const *run, size_t count)
{
    uint64_t least = UINT64_MAX;

    for (size_t i = 0; i < count; i++) {
        uint64_t end = ht_hang_ending(hang, run[i]->process->host)->end_ns;

        least = HT_MIN(least, end - HT_MIN(end, run[i]->at.time_ns));
    }
    return least;
}

static void describe_waiters(struct ht_hang *hang, struct ht_finding *finding, const char *name,
                             struct ht_party *const *run, size_t count)
{
    const struct ht_party *first = run[0];
    uint64_t duration = shortest(hang, run, count);
    const char *whom = "";
    ht_parties awaited = {0};

    for (size_t i = 0; i < count; i++) {
        HT_EACH (party, run[i]->awaits)
            HT_PUSH(awaited, *party);
    }
    if (awaited.count) {
        const struct ht_party *only = awaited.items[0];
        bool any = (first->any && first->awaits.count > 1) || (only->any && !only->process);

        whom = ht_hang_text(hang, " for %s%s", any ? "any of " : "",
                            ht_parties_name(hang, awaited.items, awaited.count));
    }
    ht_finding_detail(finding, first->at, "%s %s%s%s%s%s%s %s", name,
                      first->polls ? "polled" : "waited", duration ? " " : "",
                      duration ? ht_duration(duration).text : "", whom, first->what[0] ? " " : "",
                      first->what, first->polls ? "with" : "in");
    free(awaited.items);
}

struct run {
    struct ht_party **first;
    size_t count;
};

/* Few ranks doing one thing are likelier to be the cause than many. */
static int compare_runs(const void *left, const void *right)
{
    const struct run *a = left, *b = right;
    int order = HT_ORDER(a->count, b->count);

    order = order ? order : HT_ORDER((*a->first)->rank, (*b->first)->rank);
    return order ? order : HT_ORDER((*a->first)->index, (*b->first)->index);
}

void ht_parties_describe(struct ht_hang *hang, struct ht_finding *finding, ht_parties *parties)
{
    bool by_awaited = parties->count <= LINES;
    HT_VECTOR(struct run) runs = {0};
    ht_parties rest = {0};

    ht_parties_sort(parties, by_awaited);
    for (size_t at = 0; at < parties->count; at += runs.items[runs.count - 1].count)
        HT_PUSH(runs, (struct run){parties->items + at, ht_parties_alike(parties, at, by_awaited)});
    HT_SORT(runs, compare_runs);
    HT_EACH (run, runs) {
        const struct ht_party *first = *run->first;
        bool shown = run - runs.items < LINES;

        for (size_t i = 0; i < run->count; i++) {
            ht_ranks_add(&finding->ranks, run->first[i]->rank);
            if (!shown)
                HT_PUSH(rest, run->first[i]);
        }
        if (!shown)
            continue;

        const char *name = ht_parties_name(hang, run->first, run->count);
        if (first->kind == HT_PARTY_WAITS)
            describe_waiters(hang, finding, name, run->first, run->count);
        else
            ht_finding_detail(finding, first->at, "%s %s", name, first->what);
        HT_EACH (note, first->notes)
            ht_finding_detail(finding, note->moment, "    %s", note->text);
    }
    if (rest.count)
        ht_finding_detail(finding, (struct ht_moment){0}, "%s waited in %s other ways",
                          ht_parties_name(hang, rest.items, rest.count),
                          ht_count(runs.count - LINES).text);
    free(rest.items);
    free(runs.items);
}
