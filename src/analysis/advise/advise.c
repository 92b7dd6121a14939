/* One pass over a trace, which shows each step to the rules that care for it. */
#include "analysis/advise/adviser.h"

/* Calls nest deeper only where their exits are missing, and each step would walk them all. */
#define DEEPEST_RUNTIME 64U

/* The call of the program's own that a step is part of, as cudaMemcpy is for cuMemcpyHtoD. */
static const struct ht_open_call *own_call(struct ht_adviser *adviser, const struct ht_step *step)
{
    const struct ht_open_call *call = step->call, *open = step->thread->calls.items;

    for (size_t depth = step->depth, least = depth - HT_MIN(depth, DEEPEST_RUNTIME);
         depth > least && ht_traits_of(adviser, open[depth - 1].entry.class)->of_runtime; depth--)
        call = &open[depth - 1];
    return call;
}

static bool is_deferred(struct ht_adviser *adviser, const struct ht_step *step,
                        const struct ht_traits *traits)
{
    if (!(traits->deeds & (HT_DEED_LAUNCHES | HT_DEED_TRANSFERS)))
        return false;

    const struct ht_object *queue =
        ht_objects_in_role(&adviser->objects, step, HT_ROLE_WORK_QUEUE, 0);
    return (queue && queue->making == HT_MAKING_LIST) ||
           ht_objects_capturing(&adviser->objects, step->thread->process);
}

static void see_return(const struct ht_act *act)
{
    ht_work_returned(act);
    if (!ht_record_failed(act->step->record)) {
        ht_builds_returned(act);
        ht_lifetimes_returned(act);
        ht_transfers_returned(act);
        ht_waits_returned(act);
    }
    if (act->traits->of_device)
        act->thread->device_calls_ns += act->step->time_ns - act->at.time_ns;
    act->thread->correlation = 0;
    act->thread->is_compared = false;
}

static void see_call(struct ht_adviser *adviser, const struct ht_step *step)
{
    const struct ht_open_call *own = own_call(adviser, step);
    const struct ht_traits *traits = ht_traits_of(adviser, step->call->entry.class);
    bool enters = step->record->class->kind == HT_EVENT_ENTRY;
    struct ht_act act = {adviser,
                         step,
                         traits,
                         ht_advised_process(adviser, step->thread->process),
                         ht_advised_thread(adviser, step->thread),
                         ht_moment_of(step->thread, own),
                         is_deferred(adviser, step, traits)};

    ht_places_step(adviser, step, traits);
    if (traits->deeds & HT_DEED_MEETS)
        ht_threads_step(adviser, step);
    if (enters && traits->roles->entry->causes_device_work)
        ht_work_submitted(adviser, step, act.at, act.is_deferred);
    if (own != step->call)
        return;
    if (enters)
        ht_lifetimes_entered(&act);
    else
        see_return(&act);
}

void ht_advise(struct ht_advice *advice, struct ht_trace *trace, bool all)
{
    struct ht_adviser adviser = {.advice = advice};
    uint64_t first = UINT64_MAX, last = 0;

    *advice = (struct ht_advice){0};
    ht_steps_open(&advice->steps, trace);
    ht_ranks_start(&adviser);
    for (const struct ht_step *step; (step = ht_steps_next(&advice->steps));) {
        first = HT_MIN(first, step->time_ns);
        last = HT_MAX(last, step->time_ns);
        ht_objects_step(&adviser.objects, step);
        HT_EACH (object, adviser.objects.ended) {
            ht_builds_ended(&adviser, *object);
            ht_mirrors_ended(&adviser, *object);
            ht_places_ended(&adviser, *object);
        }
        ht_ranks_step(&adviser, step);
        if (step->call)
            see_call(&adviser, step);
        else if (step->correlation || step->record->class->kind == HT_EVENT_DEVICE)
            ht_work_reported(&adviser, step);
        else if (step->record->class->is_own && strcmp(step->record->class->name, "compared") == 0)
            ht_mirrors_compared(&adviser, step);
    }
    ht_trace_conclude(trace);
    advice->complete = !trace->problems;
    advice->run_ns = last - HT_MIN(first, last);
    ht_ranks_finish(&adviser);
    ht_threads_forget(&adviser);
    ht_adviser_judge(&adviser, all);
    ht_adviser_free(&adviser);
}

void ht_advice_free(struct ht_advice *advice)
{
    ht_stand_downs_free(&advice->stood_down);
    ht_findings_free(&advice->findings);
    ht_steps_close(&advice->steps);
}
