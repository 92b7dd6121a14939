/* What the device did and which call asked for it: device-idle and low-device-use. */
#include "analysis/advise/adviser.h"

/* Work that has been asked for, and may yet be reported. */
struct submission {
    struct ht_moment at;
    struct ht_suspect *claimant;
    bool is_deferred;
};

void ht_work_submitted(struct ht_adviser *adviser, const struct ht_step *step, struct ht_moment at,
                       bool is_deferred)
{
    /* Those that are forgotten count as submitted in good time. */
    if (adviser->submissions.values.count >= 4 * (size_t)HT_ADVICE_KEPT)
        ht_dict_free(&adviser->submissions);

    struct submission *submission = ht_dict_add(&adviser->submissions, &step->correlation,
                                                sizeof(uint64_t), sizeof *submission);
    *submission = (struct submission){at, NULL, is_deferred};
    ht_advised_thread(adviser, step->thread)->correlation = step->correlation;
    if (!is_deferred)
        ht_advised_process(adviser, step->thread->process)->submitted = at;
}

static struct submission *submission_of(struct ht_adviser *adviser, uint64_t correlation)
{
    return ht_dict_find(&adviser->submissions, &correlation, sizeof correlation);
}

void ht_claim_work(const struct ht_act *act, struct ht_suspect *suspect)
{
    struct submission *submission = submission_of(act->adviser, act->thread->correlation);

    if (submission)
        submission->claimant = suspect;
}

void ht_work_reported(struct ht_adviser *adviser, const struct ht_step *step)
{
    const struct ht_event_class *class = step->record->class;

    if (class->kind != HT_EVENT_DEVICE) {
        if (class->is_own)
            ht_dict_remove(&adviser->submissions, &step->correlation, sizeof step->correlation);
        return;
    }

    struct ht_advised_process *process = ht_advised_process(adviser, step->thread->process);
    const struct submission *submission = submission_of(adviser, step->correlation);
    struct ht_moment at = {.thread = step->thread, .time_ns = step->begin_ns};

    if (submission)
        at = submission->is_deferred && process->submitted.thread ? process->submitted
                                                                  : submission->at;
    else if (step->correlation)
        at.time_ns = 0;
    ht_adviser_enter(
        adviser, process,
        (struct ht_stretch){
            step->begin_ns, step->end_ns, at.time_ns, ht_suspect_at(adviser, HT_WASTE_IDLE, at),
            .level = class->call_class == HT_CLASS_TRANSFER ? HT_LEVEL_COPY : HT_LEVEL_KERNEL});
    if (submission && submission->claimant)
        ht_claim(adviser, submission->claimant, step->begin_ns, step->end_ns);
}

static void presume_busy(struct ht_adviser *adviser, struct ht_advised_process *process,
                         uint64_t until_ns)
{
    if (process->busy_since_ns)
        ht_adviser_enter(
            adviser, process,
            (struct ht_stretch){process->busy_since_ns, until_ns, .level = HT_LEVEL_KERNEL});
    process->busy_since_ns = 0;
}

void ht_work_returned(const struct ht_act *act)
{
    struct ht_advised_process *process = act->process;
    const struct ht_traits *traits = act->traits;
    const struct ht_step *step = act->step;
    bool waits = traits->deeds & HT_DEED_WAITS || ht_call_blocks(traits->roles, &step->call->entry);

    if (step->time_ns - act->at.time_ns >= HT_LONG_GAP / 2 &&
        (waits ? process->submitted.thread == step->thread
               : act->at.time_ns > process->submitted.time_ns))
        ht_adviser_enter(act->adviser, process,
                         (struct ht_stretch){act->at.time_ns, step->time_ns, .name = step->name,
                                             .level = waits ? HT_LEVEL_WAKING : HT_LEVEL_WITNESS});

    bool launches =
        traits->deeds & HT_DEED_LAUNCHES && !act->is_deferred && !ht_record_failed(step->record);
    process->launches += launches;
    process->waits += waits;

    /* With no times from the device, a kernel may be running until something has waited for it. */
    if (process->traced->device)
        return;
    if (launches && !process->busy_since_ns)
        process->busy_since_ns = act->at.time_ns;
    if (waits || traits->roles->waits_for_all)
        presume_busy(act->adviser, process, step->time_ns);
}

void ht_work_weigh(struct ht_adviser *adviser, struct ht_advised_process *process)
{
    struct ht_ledger *ledger = &process->ledger;

    presume_busy(adviser, process, UINT64_MAX);
    ht_ledger_close(ledger);

    const struct ht_suspect *gaps = &ledger->short_gaps;

    /* Some gap between kernels is always there. */
    if (!gaps->count || gaps->stake_ns <= ledger->work_ns)
        return;

    struct ht_suspect *suspect = ht_suspect_at(adviser, HT_WASTE_LOW_USE, gaps->at);
    suspect->count = gaps->count;
    suspect->stake_ns = gaps->stake_ns;
    suspect->part_ns = ledger->work_ns;
}
