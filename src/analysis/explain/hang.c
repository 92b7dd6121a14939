/* The explainer of hangs: what each thread is doing when the trace ends. */
#include "analysis/explain/hang.h"

#include "session/sys.h"

/* In a job that is running, a call that began this recently is no sign of anything. */
#define FRESH (100 * HT_MILLISECOND)

/* How long before the end a thread may have last shown that it polls. Jobs take time to die. */
#define POLL_SLACK (3 * HT_SECOND)

enum kind { UNKNOWN, PLAIN, CALL, PROGRESS, POLLING, PROCESS_END };

static enum kind learn(const struct ht_event_class *class)
{
    if (class->kind == HT_EVENT_ENTRY) {
        enum ht_blocking blocking = ht_blocking_of(class);

        return blocking >= HT_BLOCKING_JOIN ? PROGRESS : class->python_role ? PLAIN : CALL;
    }
    if (class->is_own && strcmp(class->name, "process_end") == 0)
        return PROCESS_END;
    return ht_class_is_polling(class) ? POLLING : ht_class_is_news(class) ? PROGRESS : PLAIN;
}

static void *start(struct ht_explanation *explanation)
{
    struct ht_hang *hang = ht_zalloc(sizeof *hang);

    hang->explanation = explanation;
    hang->kinds = ht_zalloc(explanation->steps.trace->class_count);
    ht_hang_ask_hosts(hang);
    ht_hang_mpi_open(hang);
    ht_hang_openmp_open(hang);
    ht_hang_devices_open(hang);
    return hang;
}

static const struct ht_event_class *polled_function(const struct ht_step *step)
{
    size_t length;
    const char *name = ht_record_text(step->record, "function", &length);

    HT_EACH (each, step->thread->process->host->schema->classes) {
        const struct ht_event_class *class = *each;

        if (class->call_class == HT_CLASS_POLL && class->kind == HT_EVENT_ENTRY &&
            strlen(class->name) == length && memcmp(class->name, name, length) == 0)
            return class;
    }
    return NULL;
}

static void note_polling(struct ht_hang *hang, struct ht_actor *actor, const struct ht_step *step)
{
    struct ht_origin *origin = ht_steps_origin(&hang->explanation->steps, step->thread->process,
                                               ht_record_number(step->record, "caller"));
    bool goes_on = actor->poll.class && !step->cursor->among_survivors;

    if (!goes_on)
        actor->poll.time_ns = step->time_ns;
    if (!goes_on || actor->poll.origin != origin)
        actor->poll =
            (struct ht_moment){polled_function(step), step->thread, origin, actor->poll.time_ns};
    actor->poll_period_ns = goes_on ? step->time_ns - actor->last_poll_ns : 0;
    actor->last_poll_ns = step->time_ns;
    actor->poll_argument = ht_record_number(step->record, "first_argument");
}

static void take_step(void *state, const struct ht_step *step)
{
    struct ht_hang *hang = state;
    const struct ht_event_class *class = step->call ? step->call->entry.class : step->record->class;
    uint8_t *kind = &hang->kinds[class->serial];

    while (hang->actors.count <= step->thread->index)
        HT_PUSH(hang->actors, (struct ht_actor){0});
    if (HT_UNLIKELY(*kind == UNKNOWN))
        *kind = (uint8_t)learn(class);

    struct ht_actor *actor = ht_actor_of(hang, step->thread);
    if (step->call && *kind != PLAIN) {
        actor->last_call = ht_moment_of(step->thread, step->call);
        actor->last_call_end_ns = step->time_ns;
    }
    if (*kind == PROGRESS)
        actor->poll.class = NULL;
    else if (*kind == POLLING)
        note_polling(hang, actor, step);
    actor->called_exit |= *kind == PROCESS_END;
    ht_hang_mpi_step(hang, step);
    ht_hang_openmp_step(hang, step);
    ht_hang_devices_step(hang, step);
}

/* A runtime may call another while it waits, so this is the outermost since the last region. */
static const struct ht_open_call *open_call(const struct ht_traced_thread *thread)
{
    const struct ht_open_call *found = NULL;

    for (size_t depth = thread->calls.count; depth--;) {
        const struct ht_open_call *call = &thread->calls.items[depth];
        const struct ht_event_class *class = call->entry.class;

        if (ht_blocking_of(class) == HT_BLOCKING_REGION) {
            if (found || strcmp(class->api, "marker") != 0)
                break;
        } else if (!found || strcmp(class->api, found->entry.class->api) != 0) {
            found = call;
        }
    }
    return found;
}

static void describe_runner(const struct ht_hang *hang, struct ht_party *party,
                            const struct ht_traced_thread *thread, bool is_busy)
{
    const struct ht_actor *actor = ht_actor_of(hang, thread);
    const struct ht_open_call *region =
        thread->calls.count ? &thread->calls.items[thread->calls.count - 1] : NULL;

    party->at = actor->last_call;
    party->at.thread = thread;
    party->at.time_ns = actor->last_call_end_ns;
    party->what = !party->at.class ? "made no traced call"
                  : is_busy        ? "went on making calls, the latest being"
                                   : "made no further call after";
    if (!region || is_busy || ht_blocking_of(region->entry.class) != HT_BLOCKING_REGION)
        return;
    if (region->time_ns == actor->last_call.time_ns && region->name == region->entry.class->name)
        party->what = "ran its own code inside";
    else if (region->origin)
        ht_party_note(party, (struct ht_moment){.thread = thread, .origin = region->origin},
                      "inside %s", region->name);
}

static void place_thread(struct ht_hang *hang, const struct ht_traced_thread *thread)
{
    const struct ht_traced_process *process = thread->process;
    const struct ht_host_ending *ending = ht_hang_ending(hang, process->host);
    struct ht_actor *actor = ht_actor_of(hang, thread);
    struct ht_party *party = actor->party = ht_party_new(hang, HT_PARTY_RUNS);
    const struct ht_open_call *call = open_call(thread);

    /* A handler may call exit in the middle of a wait. Other threads' calls are simply cut off. */
    bool is_over = (process->exited && !actor->called_exit) || ending->fate == HT_HOST_LOST ||
                   ht_explanation_death(hang->explanation, process) ||
                   ht_hang_openmp_rests(hang, thread);
    bool polls = actor->poll.class && !process->exited &&
                 actor->last_poll_ns + 2 * actor->poll_period_ns + POLL_SLACK > ending->end_ns &&
                 (!call || ht_blocking_of(call->entry.class) <= HT_BLOCKING_POLL);
    uint64_t since = call ? call->time_ns : actor->last_call_end_ns;
    bool is_busy = !polls && ending->fate == HT_HOST_RUNS && since + FRESH > ending->end_ns;

    party->process = process;
    party->rank = process->rank;
    if (is_over || is_busy || !(call || polls)) {
        describe_runner(hang, party, thread, is_busy);
        return;
    }
    party->kind = HT_PARTY_WAITS;
    party->polls = polls;
    party->at = polls ? actor->poll : ht_moment_of(thread, call);
    party->what = "";
    actor->call = polls ? NULL : call;
}

static struct ht_party *place_process(struct ht_hang *hang, const struct ht_traced_process *process,
                                      bool has_waiter)
{
    const char *how = ht_explanation_death(hang->explanation, process);
    struct ht_party *party = how ? NULL : ht_hang_mpi_departure(hang, process);

    if (!party) {
        if (!how && ht_hang_ending(hang, process->host)->fate == HT_HOST_LOST)
            how = ht_hang_text(hang, "ran on %s, which is dead or silent",
                               process->host->preamble.hostname);
        if (!how && process->exited && !has_waiter)
            how = "exited";
        party = ht_party_new(hang, how ? HT_PARTY_GONE : HT_PARTY_SET);
        party->what = how ? ht_hang_text(hang, "%s", how) : NULL;
    }
    party->any = true;
    party->rank = process->rank;
    party->process = process;
    return party;
}

static bool waits_in(const struct ht_party *party, const char *api)
{
    return party->kind == HT_PARTY_WAITS && strcmp(party->at.class->api, api) == 0;
}

/*
 * Whoever waits for a process waits for one of the threads that speak for it. A trace does not say
 * that a thread has ended, so those that are merely quiet are left out.
 */
static void place_processes(struct ht_hang *hang)
{
    const struct ht_steps *steps = &hang->explanation->steps;
    struct choice {
        const struct ht_traced_thread *main;
        bool has_waiter;
    } *choices = ht_zalloc(steps->processes.count * sizeof *choices);

    HT_EACH (each, steps->threads) {
        const struct ht_traced_thread *thread = *each;
        struct choice *choice = &choices[thread->process->index];

        if (!choice->main || thread->tid == thread->process->pid)
            choice->main = thread;
        choice->has_waiter |= ht_actor_of(hang, thread)->party->kind == HT_PARTY_WAITS;
    }
    HT_EACH (process, steps->processes)
        HT_PUSH(hang->of_process,
                place_process(hang, *process, choices[(*process)->index].has_waiter));
    HT_EACH (thread, steps->threads) {
        struct ht_party *whole = hang->of_process.items[(*thread)->process->index];
        struct ht_party *party = ht_actor_of(hang, *thread)->party;

        if (whole->kind == HT_PARTY_SET &&
            ((party->kind == HT_PARTY_WAITS && !waits_in(party, "openmp")) ||
             ht_hang_mpi_depends_on(hang, *thread)))
            ht_party_await(whole, party);
    }
    HT_EACH (whole, hang->of_process) {
        if ((*whole)->kind == HT_PARTY_SET && !(*whole)->awaits.count)
            ht_party_await(*whole,
                           ht_actor_of(hang, choices[(*whole)->process->index].main)->party);
    }
    free(choices);
}

static void finish(void *state)
{
    struct ht_hang *hang = state;
    const struct ht_steps *steps = &hang->explanation->steps;

    ht_hang_mpi_finish(hang);
    ht_hang_openmp_finish(hang);
    ht_hang_devices_finish(hang);
    HT_EACH (thread, steps->threads)
        place_thread(hang, *thread);
    place_processes(hang);
    HT_EACH (thread, steps->threads) {
        const struct ht_party *party = ht_actor_of(hang, *thread)->party;

        if (waits_in(party, "mpi"))
            ht_hang_mpi_link(hang, *thread);
        else if (waits_in(party, "openmp"))
            ht_hang_openmp_link(hang, *thread);
        else if (party->kind == HT_PARTY_WAITS)
            ht_hang_devices_link(hang, *thread);
    }
    ht_parties_reduce(hang);
    ht_hang_judge(hang);
    ht_hang_report_hosts(hang);

    ht_hang_devices_close(hang);
    ht_hang_openmp_close(hang);
    ht_hang_mpi_close(hang);
    ht_parties_free(hang);
    ht_dict_free(&hang->endings);
    free(hang->actors.items);
    free(hang->kinds);
    free(hang);
}

static const struct ht_explainer explainer = {HT_EXPLAIN_HANGS, start, take_step, finish, NULL};
HT_REGISTER(explainers, explainer);
