/* OpenMP's locks, critical sections and barriers, as libgomp's calls and OMPT's spans show them. */
#include "analysis/explain/hang.h"

#include <fnmatch.h>

enum action { UNKNOWN, NONE, OTHER, ACQUIRE, TRY, RELEASE, BARRIER, FORK, TAKE_PART };

/* Locks that have no address, by numbers that are none. */
enum { UNNAMED_CRITICAL = 1, ATOMIC };

static const struct {
    const char *pattern;
    enum action action;
} actions[] = {
    {"@(GOMP_@(critical|critical_name|atomic)_start|omp_set_*|critical|atomic|lock)", ACQUIRE},
    {"omp_test_*", TRY},
    {"@(GOMP_@(critical|critical_name|atomic)_end|omp_unset_lock*|release)", RELEASE},
    {"@(GOMP_@(barrier|loop_end|sections_end)?(_cancel)|GOMP_parallel_end|?(implicit_)barrier)",
     BARRIER},
    {"@(GOMP_parallel*|parallel)", FORK},
    {"implicit_task", TAKE_PART},
};

/* The threads of one OMPT region; or, with an id of 0, all of a process's that use OpenMP. */
struct team {
    HT_VECTOR(const struct ht_traced_thread *) members;
    bool is_open;
    struct ht_party *absent;
};

struct ht_hang_openmp {
    uint8_t *actions;            /* by serial */
    struct ht_dict holders;      /* the moment of acquiring, by process and lock */
    struct ht_dict teams;        /* by process and id */
    HT_VECTOR(uint64_t) last_ns; /* by thread, of its latest OpenMP call */
    HT_VECTOR(uint64_t) fork_ns; /* by process */
};

static enum action action_of(const struct ht_hang *hang, const struct ht_event_class *class)
{
    uint8_t *known = &hang->openmp->actions[class->serial];

    if (HT_UNLIKELY(*known == UNKNOWN)) {
        *known = strcmp(class->api, "openmp") == 0 ? OTHER : NONE;
        for (size_t i = 0; *known == OTHER && i < HT_COUNT(actions); i++) {
            if (fnmatch(actions[i].pattern, class->name, FNM_EXTMATCH) == 0)
                *known = (uint8_t)actions[i].action;
        }
    }
    return *known;
}

void ht_hang_openmp_open(struct ht_hang *hang)
{
    hang->openmp = ht_zalloc(sizeof *hang->openmp);
    hang->openmp->actions = ht_zalloc(hang->explanation->steps.trace->class_count);
}

static uint64_t lock_of(const struct ht_record *entry)
{
    uint64_t address = ht_record_number(entry, "lock") | ht_record_number(entry, "wait_id");

    return address ? address : strstr(entry->class->name, "atomic") ? ATOMIC : UNNAMED_CRITICAL;
}

void ht_hang_openmp_step(struct ht_hang *hang, const struct ht_step *step)
{
    struct ht_hang_openmp *openmp = hang->openmp;
    enum action action = step->call ? action_of(hang, step->call->entry.class) : NONE;
    size_t process = step->thread->process->index;
    bool returns = step->record->class->kind == HT_EVENT_EXIT;

    if (action == NONE)
        return;
    while (openmp->last_ns.count <= step->thread->index)
        HT_PUSH(openmp->last_ns, 0);
    while (openmp->fork_ns.count <= process)
        HT_PUSH(openmp->fork_ns, 0);
    openmp->last_ns.items[step->thread->index] = step->time_ns;
    if (action == FORK && !returns)
        openmp->fork_ns.items[process] = step->time_ns;
    if (action < ACQUIRE || action > RELEASE)
        return;

    uint64_t key[] = {process, lock_of(&step->call->entry)};
    struct ht_moment *holder = ht_dict_find(&openmp->holders, key, sizeof key);
    if (action == RELEASE) {
        /* OMPT tells of a release after it, by when another thread may have the lock. */
        if (!returns && holder && holder->thread == step->thread)
            ht_dict_remove(&openmp->holders, key, sizeof key);
    } else if (returns && (action == ACQUIRE || ht_record_number(step->record, "result"))) {
        holder = ht_dict_add(&openmp->holders, key, sizeof key, sizeof *holder);
        *holder = ht_moment_of(step->thread, step->call);
    }
}

static struct team *team_of(const struct ht_hang *hang, const struct ht_traced_thread *thread,
                            uint64_t id)
{
    uint64_t key[] = {thread->process->index, id};

    return ht_dict_add(&hang->openmp->teams, key, sizeof key, sizeof(struct team));
}

static uint64_t innermost_region(const struct ht_hang *hang, const struct ht_traced_thread *thread)
{
    uint64_t id = 0;

    HT_EACH (call, thread->calls) {
        if (action_of(hang, call->entry.class) == TAKE_PART)
            id = ht_record_number(&call->entry, "parallel_id");
    }
    return id;
}

void ht_hang_openmp_finish(struct ht_hang *hang)
{
    const struct ht_hang_openmp *openmp = hang->openmp;

    HT_EACH (each, hang->explanation->steps.threads) {
        const struct ht_traced_thread *thread = *each;
        uint64_t last_ns =
            thread->index < openmp->last_ns.count ? openmp->last_ns.items[thread->index] : 0;
        struct team *all = last_ns ? team_of(hang, thread, 0) : NULL;

        if (all && last_ns >= openmp->fork_ns.items[thread->process->index])
            HT_PUSH(all->members, thread);
        HT_EACH (call, thread->calls) {
            enum action action = action_of(hang, call->entry.class);
            uint64_t id = action >= FORK ? ht_record_number(&call->entry, "parallel_id") : 0;
            struct team *team = id ? team_of(hang, thread, id) : NULL;

            if (action == FORK && all)
                all->is_open = true;
            if (team && action == FORK)
                team->is_open = true;
            else if (team)
                HT_PUSH(team->members, thread);
        }
    }
}

bool ht_hang_openmp_rests(const struct ht_hang *hang, const struct ht_traced_thread *thread)
{
    size_t depth = thread->calls.count;

    return depth &&
           ht_blocking_of(thread->calls.items[depth - 1].entry.class) == HT_BLOCKING_JOIN &&
           !team_of(hang, thread, innermost_region(hang, thread))->is_open;
}

static void await_thread(struct ht_hang *hang, struct ht_party *party,
                         const struct ht_traced_thread *thread)
{
    struct ht_party *awaited = ht_actor_of(hang, thread)->party;

    awaited->by_thread = true;
    ht_party_await(party, awaited);
}

static void link_barrier(struct ht_hang *hang, const struct ht_traced_thread *thread)
{
    struct ht_party *party = ht_actor_of(hang, thread)->party;
    uint64_t id = innermost_region(hang, thread);
    struct team *team = team_of(hang, thread, id);

    if (!team->absent) {
        team->absent = ht_party_new(hang, HT_PARTY_SET);
        HT_EACH (member, team->members) {
            const struct ht_open_call *call = ht_actor_of(hang, *member)->call;

            if (!ht_hang_openmp_rests(hang, *member) &&
                (!call || action_of(hang, call->entry.class) != BARRIER ||
                 innermost_region(hang, *member) != id))
                await_thread(hang, team->absent, *member);
        }
    }
    ht_party_await(party, team->absent);
    if (!party->awaits.count)
        party->what = "for a thread of the team that made no traced call";
}

static void link_lock(struct ht_hang *hang, const struct ht_traced_thread *thread)
{
    const struct ht_actor *actor = ht_actor_of(hang, thread);
    uint64_t key[] = {thread->process->index,
                      actor->call ? lock_of(&actor->call->entry) : actor->poll_argument};
    const struct ht_moment *holder = ht_dict_find(&hang->openmp->holders, key, sizeof key);

    if (!holder || (holder->thread == thread && strstr(holder->class->name, "nest"))) {
        actor->party->what = "for a holder that the trace does not show";
        return;
    }
    await_thread(hang, actor->party, holder->thread);
    ht_party_note(actor->party, *holder, "which has held it since");
}

void ht_hang_openmp_link(struct ht_hang *hang, const struct ht_traced_thread *thread)
{
    struct ht_party *party = ht_actor_of(hang, thread)->party;
    enum action action = action_of(hang, party->at.class);

    party->by_thread = true;
    if (action == BARRIER)
        link_barrier(hang, thread);
    else if (action == ACQUIRE || action == TRY)
        link_lock(hang, thread);
}

void ht_hang_openmp_close(struct ht_hang *hang)
{
    struct ht_hang_openmp *openmp = hang->openmp;

    HT_EACH (team, openmp->teams.values)
        free(((struct team *)*team)->members.items);
    ht_dict_free(&openmp->teams);
    ht_dict_free(&openmp->holders);
    free(openmp->last_ns.items);
    free(openmp->fork_ns.items);
    free(openmp->actions);
    free(openmp);
}
