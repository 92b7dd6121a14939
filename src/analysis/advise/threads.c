/*
 * OpenMP: how much each thread of a team does between barriers. Time in a barrier would not tell,
 * as LLVM's workers leave a region's last one only when the next region begins.
 */
#include "analysis/advise/teams.h"

#define MAX_TEAM 65536

struct barrier {
    struct ht_moment at;
    uint64_t size, arrived;
    bool ran_tasks; /* those who waited were given other work */
    struct {
        const struct ht_traced_thread *thread;
        uint64_t worked_ns;
    } members[];
};

struct key {
    uint64_t process, region, number;
};

static void meet(struct ht_adviser *adviser, const struct barrier *barrier)
{
    struct ht_team *team =
        ht_team_at(adviser, barrier->at, barrier->at.thread->process, barrier->size);
    uint64_t longest = 0;

    for (size_t i = 0; i < barrier->size; i++)
        longest = HT_MAX(longest, barrier->members[i].worked_ns);
    for (size_t i = 0; i < barrier->size; i++) {
        struct ht_teammate *mate = &team->members[i];

        if (!mate->at.thread) {
            *mate = (struct ht_teammate){barrier->at, 0, (int32_t)i};
            mate->at.thread = barrier->members[i].thread;
        }
        mate->waited_ns += longest - barrier->members[i].worked_ns;
    }
    team->of_threads = true;
    team->meetings++;
    team->period_ns += longest;
}

static void arrive(struct ht_adviser *adviser, const struct ht_step *step, struct ht_seat *seat)
{
    struct key key = {step->thread->process->index, seat->region, ++seat->barriers};

    /* Only where events are missing do barriers stay open. */
    if (adviser->barriers.values.count >= HT_ADVICE_KEPT)
        ht_threads_forget(adviser);

    struct barrier *barrier = ht_dict_add(&adviser->barriers, &key, sizeof key,
                                          sizeof *barrier + seat->size * sizeof *barrier->members);
    if (!barrier->size)
        barrier->size = seat->size;
    if (barrier->size != seat->size)
        return;
    if (!seat->index)
        barrier->at = step->call->origin || !seat->at.class ? ht_moment_of(step->thread, step->call)
                                                            : seat->at;
    barrier->members[seat->index].thread = step->thread;
    barrier->members[seat->index].worked_ns = step->time_ns - seat->resumed_ns;
    if (++barrier->arrived < barrier->size)
        return;
    if (!barrier->ran_tasks && barrier->at.thread)
        meet(adviser, barrier);
    ht_dict_remove(&adviser->barriers, &key, sizeof key);
}

static void sit(struct ht_advised_thread *thread, const struct ht_step *step)
{
    const struct ht_record *entry = step->record;
    struct ht_seat seat = {
        step->depth,
        ht_record_number(entry, "parallel_id"),
        ht_record_number(entry, "actual_parallelism"),
        ht_record_number(entry, "index"),
        .resumed_ns = step->time_ns,
    };

    if (step->depth)
        seat.at = ht_moment_of(step->thread, &step->thread->calls.items[step->depth - 1]);
    HT_PUSH(thread->seats, seat);
}

void ht_threads_step(struct ht_adviser *adviser, const struct ht_step *step)
{
    struct ht_advised_thread *thread = ht_advised_thread(adviser, step->thread);
    const char *name = step->call->entry.class->name;
    bool enters = step->record->class->kind == HT_EVENT_ENTRY;

    while (thread->seats.count && thread->seats.items[thread->seats.count - 1].depth >= step->depth)
        thread->seats.count--;
    if (strcmp(name, "implicit_task") == 0) {
        if (enters)
            sit(thread, step);
        return;
    }

    struct ht_seat *seat =
        thread->seats.count ? &thread->seats.items[thread->seats.count - 1] : NULL;
    if (!seat || seat->size < 2 || seat->size > MAX_TEAM || seat->index >= seat->size)
        return;
    if (strcmp(name, "task") == 0) {
        struct key key = {step->thread->process->index, seat->region, seat->barriers};
        struct barrier *barrier =
            seat->is_waiting ? ht_dict_find(&adviser->barriers, &key, sizeof key) : NULL;

        if (barrier)
            barrier->ran_tasks = true;
        return;
    }
    if (enters)
        arrive(adviser, step, seat);
    seat->is_waiting = enters;
    seat->resumed_ns = step->time_ns;
}

void ht_threads_forget(struct ht_adviser *adviser)
{
    ht_dict_free(&adviser->barriers);
}
