/* Matching MPI's operations without counting them. */
#include "analysis/explain/mpi.h"

/* An active operation's `user`. */
struct ht_guess_place {
    struct ht_mpi_op *op;
    size_t index;
};

/* The sends, or the receives, of one envelope. */
struct end {
    uint64_t last_ns; /* when one last completed */
    bool is_active;
};

struct gathering {
    ht_ranks present, absent; /* places in the communicator; and world ranks */
    bool is_counted;
};

static bool is_in_doubt(const struct ht_mpi_op *op)
{
    return op->comm &&
           (op->comm->world->lacks || (op->kind == HT_MPI_COLLECTIVE && op->comm->out_of_step));
}

/* The operation's own end, or the `other`. NULL if it is no message, or its peer is not known. */
static struct end *end_of(struct ht_guess *guess, const struct ht_mpi_op *op, bool other)
{
    bool sends = op->kind == HT_MPI_SEND;
    const struct ht_mpi_rank *peer =
        sends || op->kind == HT_MPI_RECEIVE ? ht_mpi_peer(op, op->source) : NULL;

    if (!peer)
        return NULL;

    uint64_t key[] = {op->comm->id, (uintptr_t)(sends ? op->rank : peer),
                      (uintptr_t)(sends ? peer : op->rank), (uint32_t)op->source_tag,
                      sends != other};
    return ht_dict_add(&guess->ends, key, sizeof key, sizeof(struct end));
}

void ht_guess_posted(struct ht_guess *guess, struct ht_mpi_op *op)
{
    if (op->state != HT_MPI_ACTIVE || op->user)
        return;

    struct ht_guess_place *place = op->user = ht_resize(NULL, sizeof *place);
    *place = (struct ht_guess_place){ht_mpi_hold(op), guess->active.count};
    HT_PUSH(guess->active, place);
}

void ht_guess_ended(struct ht_guess *guess, struct ht_mpi_job *job, struct ht_mpi_op *op)
{
    struct ht_guess_place *place = op->user;
    struct end *end = is_in_doubt(op) ? end_of(guess, op, false) : NULL;

    if (end)
        end->last_ns = op->completed.end_ns;
    if (!place)
        return;

    struct ht_guess_place *last = guess->active.items[--guess->active.count];
    guess->active.items[last->index = place->index] = last;
    free(place);
    op->user = NULL;
    ht_mpi_drop(job, op);
}

static struct gathering *gathering_of(struct ht_guess *guess, const struct ht_mpi_op *op)
{
    const char *name = op->posted.at.class->name;
    uint64_t key[] = {(uintptr_t)op->comm, ht_hash(HT_HASH_SEED, name, strlen(name)),
                      (uint32_t)op->peer};

    return ht_dict_add(&guess->collectives, key, sizeof key, sizeof(struct gathering));
}

/* Its handle has been given out again, so it was completed by a call that the trace lacks. */
static bool is_stale(const struct ht_mpi_op *op)
{
    return op->next_of_request && op->next_of_request->posted.id != op->posted.id;
}

void ht_guess_finish(struct ht_guess *guess)
{
    HT_EACH (place, guess->active) {
        const struct ht_mpi_op *op = (*place)->op;
        bool counts = is_in_doubt(op) && !is_stale(op);
        struct end *end = counts ? end_of(guess, op, false) : NULL;

        if (end)
            end->is_active = true;
        if (counts && op->kind == HT_MPI_COLLECTIVE)
            ht_ranks_add(&gathering_of(guess, op)->present, op->member);
    }
    HT_EACH (place, guess->active) {
        struct ht_mpi_op *op = (*place)->op;

        if (!is_in_doubt(op))
            continue;

        const struct end *other = end_of(guess, op, true);
        op->ambiguous = false;
        op->matched = is_stale(op) || (other && other->is_active) ||
                      (other && op->has_request && other->last_ns > op->posted.at.time_ns);
    }
}

const ht_ranks *ht_guess_absent(struct ht_guess *guess, const struct ht_mpi_op *op)
{
    if (op->kind != HT_MPI_COLLECTIVE || !is_in_doubt(op))
        return NULL;

    struct gathering *gathering = gathering_of(guess, op);
    const struct ht_mpi_comm *comm = op->comm;
    size_t run = 0;
    for (int32_t member = 0; !gathering->is_counted && member < comm->size; member++) {
        if (run < gathering->present.count && member == gathering->present.items[run].first)
            member = gathering->present.items[run++].last;
        else if (comm == comm->world->comm)
            ht_ranks_add(&gathering->absent, member);
        else if (comm->members[member])
            ht_ranks_add(&gathering->absent, comm->members[member]->number);
    }
    gathering->is_counted = true;
    return &gathering->absent;
}

void ht_guess_free(struct ht_guess *guess, struct ht_mpi_job *job)
{
    HT_EACH (place, guess->active) {
        (*place)->op->user = NULL;
        ht_mpi_drop(job, (*place)->op);
        free(*place);
    }
    HT_EACH (each, guess->collectives.values) {
        struct gathering *gathering = *each;

        free(gathering->present.items);
        free(gathering->absent.items);
    }
    free(guess->active.items);
    ht_dict_free(&guess->ends);
    ht_dict_free(&guess->collectives);
}
