/* Whom a thread in an MPI call, or one that polls MPI, is waiting for. */
#include "analysis/explain/mpi.h"

static void note_posted(void *user, struct ht_mpi_op *op)
{
    struct ht_hang_mpi *mpi = user;

    mpi->callers.items[op->rank->process->index].thread = op->posted.at.thread;
    ht_guess_posted(&mpi->guess, op);
}

static void note_ended(void *user, struct ht_mpi_op *op, bool waited)
{
    struct ht_hang_mpi *mpi = user;

    (void)waited;
    ht_guess_ended(&mpi->guess, mpi->job, op);
}

void ht_hang_mpi_open(struct ht_hang *hang)
{
    static const struct ht_mpi_hooks hooks = {.posted = note_posted, .ended = note_ended};

    hang->mpi = ht_zalloc(sizeof *hang->mpi);
    hang->mpi->job = ht_mpi_open(&hang->explanation->steps, &hooks, hang->mpi);
}

void ht_hang_mpi_step(struct ht_hang *hang, const struct ht_step *step)
{
    struct ht_hang_mpi *mpi = hang->mpi;
    const struct ht_event_class *class = step->record->class;
    size_t process = step->thread->process->index;

    while (mpi->callers.count <= process)
        HT_PUSH(mpi->callers, (struct ht_mpi_caller){0});
    if (class->kind == HT_EVENT_INSTANT && ht_class_has_role(class, "mpi", "communicator"))
        mpi->callers.items[process].has_communicators = true;
    ht_mpi_step(mpi->job, step);
}

void ht_hang_mpi_finish(struct ht_hang *hang)
{
    ht_mpi_finish(hang->mpi->job);
    ht_guess_finish(&hang->mpi->guess);
}

void ht_hang_mpi_close(struct ht_hang *hang)
{
    ht_guess_free(&hang->mpi->guess, hang->mpi->job);
    ht_mpi_close(hang->mpi->job);
    ht_dict_free(&hang->mpi->sets);
    free(hang->mpi->callers.items);
    free(hang->mpi);
}

struct ht_party *ht_hang_mpi_departure(struct ht_hang *hang,
                                       const struct ht_traced_process *process)
{
    const struct ht_mpi_rank *rank = ht_mpi_rank_of(hang->mpi->job, process);

    if (!rank || !(rank->aborted || rank->finalize.class))
        return NULL;

    struct ht_party *party = ht_party_new(hang, HT_PARTY_GONE);
    party->what = rank->aborted ? "called MPI_Abort" : "went on to";
    party->at = rank->aborted ? (struct ht_moment){0} : rank->finalize;
    return party;
}

bool ht_hang_mpi_depends_on(const struct ht_hang *hang, const struct ht_traced_thread *thread)
{
    const struct ht_mpi_rank *rank = ht_mpi_rank_of(hang->mpi->job, thread->process);
    const struct ht_traced_thread *last = hang->mpi->callers.items[thread->process->index].thread;

    return rank && (thread == last || ((rank->threaded || !last) && thread == rank->init.thread));
}

static struct ht_party *party_of(struct ht_hang *hang, const struct ht_mpi_world *world,
                                 int32_t number)
{
    const struct ht_mpi_rank *rank = number >= 0 ? world->comm->members[number] : NULL;

    return rank ? hang->of_process.items[rank->process->index] : ht_party_of_rank(hang, number);
}

/* Returns true if it is new, and so still to be filled. */
static bool find_set(struct ht_hang *hang, const void *key, struct ht_party **set)
{
    struct ht_party **known = ht_dict_add(&hang->mpi->sets, &key, sizeof key, sizeof(void *));
    bool is_new = !*known;

    *set = *known = is_new ? ht_party_new(hang, HT_PARTY_SET) : *known;
    return is_new;
}

static struct ht_party *set_of(struct ht_hang *hang, const struct ht_mpi_world *world,
                               const ht_ranks *ranks, bool any)
{
    struct ht_party *set;

    if (!find_set(hang, ranks, &set))
        return set;
    set->any = any;
    HT_EACH (run, *ranks) {
        for (int32_t number = run->first; number <= run->last; number++)
            ht_party_await(set, party_of(hang, world, number));
    }

    /* A member that the trace lacks could be any rank that it lacks. */
    for (int32_t number = 0; !ranks->count && number < world->comm->size; number++) {
        if (!world->comm->members[number]) {
            ht_party_await(set, ht_party_of_rank(hang, HT_NO_RANK));
            ht_ranks_add(&hang->explanation->strangers, number);
            break;
        }
    }
    return set;
}

/* Those of a world that have not called MPI_Finalize; or, for `any`, all of it. */
static struct ht_party *rest_of(struct ht_hang *hang, const struct ht_mpi_world *world, bool any)
{
    struct ht_party *set;

    if (!find_set(hang, any ? (const void *)world : world->comm, &set))
        return set;
    set->any = any;
    for (int32_t number = 0; number < world->comm->size; number++) {
        const struct ht_mpi_rank *rank = world->comm->members[number];

        if (any || !rank || !rank->finalize.class)
            ht_party_await(set, party_of(hang, world, number));
    }
    return set;
}

static const char *subject_of(struct ht_hang *hang, const struct ht_mpi_op *op)
{
    const struct ht_mpi_comm *comm = op->comm;
    const char *where = comm->name            ? comm->name
                        : comm->created.class ? ht_hang_text(hang, "a communicator from %s",
                                                             comm->created.class->name)
                                              : "a communicator";

    if (op->kind == HT_MPI_COLLECTIVE)
        return ht_hang_text(hang, "(%s)", where);
    return ht_hang_text(hang, "to %s (%s, %s)", op->kind == HT_MPI_SEND ? "receive" : "send",
                        op->tag == HT_MPI_ANY ? "any tag" : ht_hang_text(hang, "tag %d", op->tag),
                        where);
}

static void add_wait(struct ht_hang *hang, struct ht_party *party, struct ht_mpi_wait wait)
{
    const struct ht_mpi_op *op = wait.op;
    const ht_ranks *guessed = ht_guess_absent(&hang->mpi->guess, op);

    if (!op->comm || (guessed && !guessed->count))
        return;
    wait.ranks = guessed ? guessed : wait.ranks;
    if (!party->awaits.count) {
        party->what = subject_of(hang, op);
        if (op->has_request)
            ht_party_note(party, op->posted.at, "the request is from");
    }
    ht_party_await(party, wait.ranks ? set_of(hang, op->comm->world, wait.ranks, wait.any)
                                     : party_of(hang, op->comm->world, wait.rank));
}

/* The event that stands for polls keeps a probe's source, and not its communicator. */
static void add_probe(struct ht_hang *hang, const struct ht_actor *actor,
                      const struct ht_mpi_rank *rank)
{
    int32_t source = (int32_t)actor->poll_argument;
    bool is_known = source >= 0 && source < rank->world->comm->size &&
                    !hang->mpi->callers.items[rank->process->index].has_communicators;

    actor->party->what = "to send";
    ht_party_await(actor->party, is_known ? party_of(hang, rank->world, source)
                                          : rest_of(hang, rank->world, true));
}

void ht_hang_mpi_link(struct ht_hang *hang, const struct ht_traced_thread *thread)
{
    const struct ht_mpi_rank *rank = ht_mpi_rank_of(hang->mpi->job, thread->process);
    const struct ht_actor *actor = ht_actor_of(hang, thread);
    struct ht_party *party = actor->party;

    if (!rank || !rank->world)
        return;
    if (ht_class_has_role(party->at.class, "mpi", "finalize")) {
        if (rank->finalize.class)
            ht_party_await(party, rest_of(hang, rank->world, false));
        return;
    }
    if (party->polls && ht_class_has_role(party->at.class, "mpi", "probe")) {
        add_probe(hang, actor, rank);
        return;
    }

    /* A loop of polls may be caught inside a call that it makes on the side. */
    struct ht_traced_thread outside = {.index = thread->index, .process = thread->process};
    struct ht_mpi_waits waits = ht_mpi_waits_of(hang->mpi->job, party->polls ? &outside : thread);
    party->any = waits.any && !(party->polls && strstr(party->at.class->name, "Testall"));
    HT_EACH (wait, waits.list)
        add_wait(hang, party, *wait);
    free(waits.list.items);
}
