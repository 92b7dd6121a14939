/* From suspects to findings: which rules the trace can bear, and what is worth saying. */
#include "analysis/advise/adviser.h"
#include "util/table.h"

#define LEAST_NS HT_MILLISECOND
#define LEAST_PERCENT 0.1

/* A busy machine holds any thread up now and then, which looks like a gap or a late arrival. */
#define NOISE_NS (10 * HT_MILLISECOND)
#define NOISE_PERCENT_OF_RUN 5
#define NOISE_PERCENT_OF_WORK 10

static const char *device_lack(const struct ht_advised_process *process)
{
    if (!process->launches && !process->ledger.first_kernel_ns)
        return NULL;
    if (!process->traced->device)
        return "--no-device left device times out";
    if (!process->ledger.first_kernel_ns)
        return "no kernel was timed";
    return process->ledger.late_ns >= LEAST_NS ? "kernels were reported too late to be placed"
                                               : NULL;
}

/* Says which rules stand down in a process. Returns, as bits, those whose findings cannot stand. */
static unsigned stand_down(struct ht_adviser *adviser, const struct ht_advised_process *process)
{
    const struct ht_traced_process *traced = process->traced;
    const char *lacks[HT_WASTE_COUNT] = {[HT_WASTE_IMBALANCE] = process->imbalance_lack};
    unsigned withdrawn = 0;

    if (!traced->device && process->copies_large)
        lacks[HT_WASTE_REDUNDANT] = "--no-device left the data of copies uncompared";
    HT_EACH (each, traced->host->schema->classes) {
        const struct ht_event_class *class = *each;
        const char *why = class->kind == HT_EVENT_ENTRY ? ht_process_lacks(traced, class) : NULL;
        unsigned deeds = why ? ht_traits_of(adviser, class)->deeds : 0;

        if (!deeds)
            continue;

        /* A hole leaves the rest as it was; a filter changes the pattern throughout. */
        bool is_filtered =
            !class->is_bookkeeping && !(ht_mode_selects(traced->mode, class->call_class) &&
                                        ht_filters_select(traced->only, traced->skip, class->name));
        for (int waste = 0; waste < HT_WASTE_COUNT; waste++) {
            if (ht_waste_rules[waste].needs & deeds) {
                lacks[waste] = why;
                withdrawn |= (unsigned)(is_filtered || ht_waste_rules[waste].reads_silence)
                             << waste;
            }
        }
    }
    for (int waste = 0; waste < HT_WASTE_COUNT; waste++) {
        const char *why = ht_waste_rules[waste].needs_device_times ? device_lack(process) : NULL;

        withdrawn |= (unsigned)(why != NULL) << waste;
        why = lacks[waste] ? lacks[waste] : why;
        if (why)
            ht_stand_downs_add(&adviser->advice->stood_down, &ht_waste_rules[waste].rule, traced,
                               why);
    }
    return withdrawn;
}

/* Whether it amounts to the waste that its rule describes, once its stake has been made final. */
static bool weigh(struct ht_suspect *suspect, const struct ht_ledger *ledger)
{
    /* A transfer can hide only behind a kernel. */
    if (suspect->waste == HT_WASTE_BLOCKING && suspect->bytes > suspect->count * HT_SMALL_BYTES)
        suspect->stake_ns = HT_MIN(suspect->stake_ns, ledger->kernel_ns);
    if (suspect->waste == HT_WASTE_REDUNDANT && !ht_mirrors_proven(suspect))
        return false;
    return suspect->stake_ns && suspect->count >= ht_waste_rules[suspect->waste].least;
}

static bool matters(const struct ht_suspect *suspect, uint64_t run_ns)
{
    uint64_t stake = suspect->stake_ns;

    if (stake < LEAST_NS || ht_percent_of(stake, run_ns) < LEAST_PERCENT)
        return false;
    if (suspect->waste == HT_WASTE_IMBALANCE)
        return stake >= NOISE_NS &&
               ht_percent_of(stake, suspect->whole_ns) >= NOISE_PERCENT_OF_WORK;
    if (suspect->waste == HT_WASTE_IDLE || suspect->waste == HT_WASTE_HOST_WAIT)
        return stake >= NOISE_NS && ht_percent_of(stake, run_ns) >= NOISE_PERCENT_OF_RUN;
    return true;
}

static int compare_suspects(const void *left, const void *right)
{
    const struct ht_suspect *a = *(struct ht_suspect *const *)left;
    const struct ht_suspect *b = *(struct ht_suspect *const *)right;

    return a->stake_ns != b->stake_ns ? HT_ORDER(b->stake_ns, a->stake_ns)
                                      : HT_ORDER(a->at.time_ns, b->at.time_ns);
}

/* These two take no part in the ledger. `present` has a bit for each waste that was found. */
static const char *overlap_of(enum ht_waste waste, unsigned present)
{
    unsigned gaps = 1U << HT_WASTE_IDLE | 1U << HT_WASTE_LOW_USE;

    if (waste == HT_WASTE_HOST_WAIT && present & gaps)
        return "; device-idle or low-device-use counts this time too";
    if (waste == HT_WASTE_IMBALANCE && present & ~(1U << waste))
        return "; other findings may count some of this time too";
    return "";
}

static void add_finding(struct ht_advice *advice, const struct ht_suspect *suspect,
                        unsigned present, bool all)
{
    const struct ht_waste_rule *rule = &ht_waste_rules[suspect->waste];
    const struct ht_moment none = {0};
    char *message = suspect->message ? NULL : rule->describe(suspect);
    struct ht_finding *finding = ht_findings_add(&advice->findings, &rule->rule, suspect->at, "%s",
                                                 message ? message : suspect->message);

    free(message);
    HT_EACH (run, suspect->ranks) {
        for (int32_t rank = run->first; rank <= run->last; rank++)
            ht_ranks_add(&finding->ranks, rank);
    }

    /* Processes run side by side, so the one that loses most, which comes first, stands for all. */
    bool is_first = finding->count == 1;
    finding->count += suspect->count - 1;
    if (!is_first || !(all || matters(suspect, advice->run_ns)))
        return;
    finding->stake_ns = suspect->stake_ns;
    if (suspect->other.class)
        ht_finding_detail(finding, suspect->other, "%s", rule->other);
    if (suspect->unchanged)
        ht_finding_detail(finding, none, "the data was compared in %s of them, and had not changed",
                          ht_count(suspect->unchanged).text);
    if (suspect->waste == HT_WASTE_IDLE && suspect->subject)
        ht_finding_detail(finding, none, "the host spent the longest gap mostly in %s",
                          suspect->subject);
    ht_finding_detail(
        finding, none, "at stake: %s, %.1f%% of the run%s", ht_duration(suspect->stake_ns).text,
        ht_percent_of(suspect->stake_ns, advice->run_ns), overlap_of(suspect->waste, present));
    ht_finding_detail(finding, none, "try: %s", suspect->cure ? suspect->cure : rule->cure);
}

static bool has_no_stake(const struct ht_finding *finding, const void *unused)
{
    (void)unused;
    return !finding->stake_ns;
}

void ht_adviser_judge(struct ht_adviser *adviser, bool all)
{
    struct ht_advice *advice = adviser->advice;
    HT_VECTOR(struct ht_suspect *) guilty = {0};
    unsigned *withdrawn = ht_zalloc((advice->steps.processes.count + 1) * sizeof *withdrawn);
    unsigned present = 0;

    HT_EACH (each, advice->steps.processes) {
        struct ht_advised_process *process = ht_advised_process(adviser, *each);

        ht_work_weigh(adviser, process);
        if ((*each)->number)
            withdrawn[(*each)->index] = stand_down(adviser, process);
    }
    HT_EACH (each, adviser->suspects.values) {
        struct ht_suspect *suspect = *each;
        size_t index = suspect->at.thread->process->index;

        if (withdrawn[index] >> suspect->waste & 1 ||
            !weigh(suspect, &adviser->processes.items[index]->ledger))
            continue;
        HT_PUSH(guilty, suspect);
        present |= (unsigned)(all || matters(suspect, advice->run_ns)) << suspect->waste;
    }
    HT_SORT(guilty, compare_suspects);
    HT_EACH (suspect, guilty)
        add_finding(advice, *suspect, present, all);
    advice->trivial = ht_findings_remove(&advice->findings, has_no_stake, NULL);
    ht_findings_sort(&advice->findings);
    free(guilty.items);
    free(withdrawn);
}
