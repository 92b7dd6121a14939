/* The sweep over time that gives each moment to one owner. */
#include "analysis/advise/ledger.h"

static void advance(struct ht_ledger *ledger, uint64_t to)
{
    while (ledger->settled_ns < to) {
        struct ht_stretch *owner = ledger->furthest, *none = owner + HT_COUNT(ledger->furthest);

        while (owner < none && owner->end_ns <= ledger->settled_ns)
            owner++;

        uint64_t length = (owner < none ? HT_MIN(to, owner->end_ns) : to) - ledger->settled_ns;
        if (owner == none)
            ledger->unclaimed_ns += length;
        else if (owner->level == HT_LEVEL_KERNEL)
            ledger->kernel_ns += length;
        else if (owner->level < HT_LEVEL_COPY)
            owner->suspect->stake_ns += length;
        ledger->settled_ns += length;
    }
}

static void end_gap(struct ht_ledger *ledger, const struct ht_stretch *work)
{
    struct ht_suspect *suspect = work->suspect;

    /* Once work is queued, the delay is the runtime's, as when it compiles a kernel at first use.
     */
    uint64_t queued = HT_MIN(work->begin_ns, HT_MAX(work->submitted_ns, ledger->last_work_ns));
    uint64_t starved = ledger->unclaimed_ns - HT_MIN(ledger->unclaimed_ns, work->begin_ns - queued);

    if (starved >= HT_LONG_GAP) {
        suspect->count++;
        suspect->stake_ns += starved;
        if (starved > suspect->part_ns) {
            suspect->part_ns = starved;
            suspect->subject = ledger->witnessed_ns >= starved / 2 ? ledger->witness : NULL;
        }
    } else if (ledger->unclaimed_ns && ledger->unclaimed_ns < HT_LONG_GAP) {
        struct ht_suspect *gaps = &ledger->short_gaps;

        /* A majority vote, for the place that most of them come before. */
        if (!gaps->memo)
            gaps->at = suspect->at;
        gaps->memo += gaps->at.origin == suspect->at.origin ? 1 : -1;
        gaps->count++;
        gaps->stake_ns += ledger->unclaimed_ns;
    }
}

static void settle_work(struct ht_ledger *ledger, const struct ht_stretch *work)
{
    if (work->begin_ns < ledger->settled_ns && work->level == HT_LEVEL_KERNEL)
        ledger->late_ns += HT_MIN(work->end_ns, ledger->settled_ns) - work->begin_ns;

    /* What comes before the first kernel is setting up. */
    if (ledger->first_kernel_ns && work->suspect && work->begin_ns == ledger->settled_ns &&
        work->begin_ns > ledger->last_work_ns)
        end_gap(ledger, work);
    if (!ledger->first_kernel_ns && work->level == HT_LEVEL_KERNEL)
        ledger->first_kernel_ns = work->begin_ns;
    if (ledger->first_kernel_ns && work->end_ns > ledger->last_work_ns)
        ledger->work_ns += work->end_ns - HT_MAX(work->begin_ns, ledger->last_work_ns);
    ledger->last_work_ns = HT_MAX(ledger->last_work_ns, work->end_ns);
    ledger->unclaimed_ns = ledger->witnessed_ns = 0;
}

static void settle_witness(struct ht_ledger *ledger, const struct ht_stretch *call)
{
    uint64_t begin = HT_MAX(call->begin_ns, ledger->last_work_ns);

    if (call->end_ns > begin + ledger->witnessed_ns) {
        ledger->witnessed_ns = call->end_ns - begin;
        ledger->witness = call->name;
    }
}

static int compare_stretches(const void *left, const void *right)
{
    const struct ht_stretch *a = left, *b = right;

    return a->begin_ns != b->begin_ns ? HT_ORDER(a->begin_ns, b->begin_ns)
                                      : HT_ORDER(a->level, b->level);
}

static void settle(struct ht_ledger *ledger, size_t count)
{
    struct ht_stretch *all = ledger->waiting.items;

    if (!count)
        return;
    HT_SORT(ledger->waiting, compare_stretches);
    for (const struct ht_stretch *each = all; each < all + count; each++) {
        advance(ledger, each->begin_ns);
        if (each->level == HT_LEVEL_KERNEL || each->level == HT_LEVEL_COPY)
            settle_work(ledger, each);
        if (each->level == HT_LEVEL_WITNESS)
            settle_witness(ledger, each);
        else if (each->end_ns > ledger->furthest[each->level].end_ns)
            ledger->furthest[each->level] = *each;
    }
    ledger->waiting.count -= count;
    memmove(all, all + count, ledger->waiting.count * sizeof *all);
}

void ht_ledger_add(struct ht_ledger *ledger, struct ht_stretch stretch, size_t limit)
{
    if (stretch.end_ns < stretch.begin_ns)
        return;
    HT_PUSH(ledger->waiting, stretch);
    if (ledger->waiting.count >= limit)
        settle(ledger, ledger->waiting.count - limit / 2);
}

void ht_ledger_close(struct ht_ledger *ledger)
{
    settle(ledger, ledger->waiting.count);
    advance(ledger, UINT64_MAX);
}
