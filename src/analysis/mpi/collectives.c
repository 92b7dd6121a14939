/* Matching collectives: the nth on a communicator meets every other member's nth. */
#include "analysis/mpi/parts.h"

/* Past this, counts for each peer on every rank would take memory that grows with the square. */
#define MAX_PEERS 256

/* Which of the two sets of arguments count on this rank. */
static void read_data(const struct ht_mpi_turn *turn, struct ht_mpi_op *op)
{
    const struct ht_mpi_comm *comm = op->comm;
    bool inter = comm && comm->first_size < comm->size;
    bool rooted = op->peer != HT_MPI_NO_ROOT;
    bool is_root = rooted && op->peer == (inter ? HT_MPI_IS_ROOT : op->member);
    bool is_leaf = !rooted || !inter || op->peer >= 0;
    bool inward = op->flow != HT_MPI_BROADCAST && op->flow != HT_MPI_SCATTER;

    if (!op->flow || (rooted && !comm))
        return;
    if (op->flow == HT_MPI_BROADCAST)
        is_leaf &= !is_root;
    if (inward ? is_leaf : is_root)
        op->sent = ht_mpi_data_of(turn, false);
    if (inward ? is_root || !rooted : is_leaf)
        op->received = ht_mpi_data_of(turn, true);

    /* MPI_Reduce_scatter and its block form give the size of the result alone. */
    if (op->flow == HT_MPI_REDUCE && !turn->entry.class->fields[HT_MPI_F_COUNT])
        op->sent.varies = true;
    else if (op->flow == HT_MPI_REDUCE)
        return;
    if (op->flow != HT_MPI_BROADCAST) {
        op->sent.used &= !op->sent.in_place;
        op->received.used &= !op->received.in_place;
    }
}

static void attend(struct ht_mpi_job *job, struct ht_mpi_op *op, uint64_t number)
{
    uint64_t key[] = {(uintptr_t)op->comm, number};

    op->collective = ht_dict_add(&job->collectives, key, sizeof key, sizeof *op->collective);
    op->collective->comm = op->comm;
    op->collective->number = number;
    HT_PUSH(op->collective->ops, ht_mpi_hold(op));
}

struct ht_mpi_op *ht_mpi_collective_enter(struct ht_mpi_turn *turn)
{
    const struct ht_mpi_class *class = turn->entry.class;
    struct ht_mpi_binding *binding = ht_mpi_binding(turn);
    struct ht_mpi_op *op = ht_mpi_new_op(turn, HT_MPI_COLLECTIVE);

    op->flow = class->flow;
    op->peer = class->fields[HT_MPI_F_ROOT] ? ht_mpi_rank_or_tag(turn->entry, HT_MPI_F_ROOT)
                                            : HT_MPI_NO_ROOT;
    if (class->fields[HT_MPI_F_OP] && op->peer != HT_MPI_NOBODY) {
        struct ht_mpi_values handle = ht_mpi_values(turn->entry, HT_MPI_F_OP);
        const char *name = ht_mpi_label(handle, 0);

        op->reduction = name ? name : ht_mpi_item(handle, 0) ? "" : "MPI_OP_NULL";
    }
    read_data(turn, op);
    if (class->frees_window)
        ht_mpi_leave_comm(turn);
    if (binding && !binding->comm->world->lacks)
        attend(turn->job, op, binding->collectives++);
    ht_mpi_post(turn->job, op);
    return op;
}

static void read_counts(const struct ht_mpi_turn *turn, struct ht_mpi_op *op, bool received)
{
    struct ht_mpi_data *data = received ? &op->received : &op->sent;
    struct ht_mpi_values counts = ht_mpi_values(turn->exit, HT_MPI_F_COUNTS + received);
    struct ht_mpi_values types = ht_mpi_values(turn->exit, HT_MPI_F_TYPES + received);

    if (!data->used || !counts.count || counts.count != (size_t)ht_mpi_peer_count(op) ||
        op->flow == HT_MPI_NEIGHBORS || (counts.count > MAX_PEERS && op->peer == HT_MPI_NO_ROOT))
        return;
    data->bytes_by_peer = ht_zalloc(counts.count * sizeof *data->bytes_by_peer);
    for (size_t i = 0; i < counts.count; i++) {
        struct ht_mpi_type type = types.count ? ht_mpi_type_of(turn, types, i) : data->type;

        data->bytes_by_peer[i] = ht_mpi_size_of(&type, (int64_t)ht_mpi_item(counts, i));
    }
}

/* MPI_Bcast and MPI_Bcast_c are one operation. */
static bool is_same_function(const struct ht_mpi_op *a, const struct ht_mpi_op *b)
{
    const char *first = a->posted.at.class->name, *second = b->posted.at.class->name;

    while (*first && *first == *second)
        first++, second++;
    return (!*first || strcmp(first, "_c") == 0) && (!*second || strcmp(second, "_c") == 0);
}

static int compare_members(const void *a, const void *b)
{
    return HT_ORDER((*(struct ht_mpi_op *const *)a)->member,
                    (*(struct ht_mpi_op *const *)b)->member);
}

static void announce(struct ht_mpi_job *job, struct ht_mpi_collective *collective)
{
    HT_SORT(collective->ops, compare_members);
    HT_EACH (op, collective->ops) {
        if (!collective->odd && !is_same_function(*op, collective->ops.items[0]))
            collective->odd = *op;
    }
    HT_MPI_TELL(job, collective, collective);
    collective->comm->out_of_step |= collective->odd != NULL;
}

static void empty(struct ht_mpi_job *job, struct ht_mpi_collective *collective)
{
    HT_EACH (op, collective->ops) {
        (*op)->collective = NULL;
        ht_mpi_drop(job, *op);
    }
    free(collective->ops.items);
    free(collective->absent.items);
}

/* In a partial trace, those that have been seen to join are all that can be counted on. */
static size_t expected(const struct ht_mpi_comm *comm)
{
    const struct ht_mpi_world *world = comm->world;

    if (world->traced == world->comm->size)
        return (size_t)comm->size;
    return (size_t)(comm == world->comm ? world->traced : comm->joined);
}

void ht_mpi_collective_leave(struct ht_mpi_turn *turn, struct ht_mpi_op *op)
{
    struct ht_mpi_collective *collective = op->collective;

    if (turn->entry.class->frees_window)
        ht_mpi_leave_comm(turn);
    if (!collective)
        return;
    if (turn->entry.class->makes_window && !turn->failed)
        ht_mpi_join_window(turn, op);
    read_counts(turn, op, false);
    read_counts(turn, op, true);
    if (turn->failed && !ht_mpi_truncated(turn->exit.record))
        op->comm->world->lacks = "a collective failed, and may not have counted";
    if (++collective->returned < HT_MAX(expected(op->comm), collective->ops.count))
        return;

    uint64_t key[] = {(uintptr_t)collective->comm, collective->number};
    HT_EACH (member, collective->ops)
        (*member)->matched = true;
    announce(turn->job, collective);
    empty(turn->job, collective);
    ht_dict_remove(&turn->job->collectives, key, sizeof key);
}

static int compare_numbers(const void *a, const void *b)
{
    return HT_ORDER((*(struct ht_mpi_collective *const *)a)->number,
                    (*(struct ht_mpi_collective *const *)b)->number);
}

void ht_mpi_collectives_finish(struct ht_mpi_job *job)
{
    HT_VECTOR(struct ht_mpi_collective *) open = {0};

    /* Where they could not be counted, the calls that never returned are taken to be one. */
    HT_EACH (thread, job->threads) {
        HT_EACH (frame, thread->frames) {
            struct ht_mpi_op *op = frame->ops[0];

            if (op && op->kind == HT_MPI_COLLECTIVE && op->comm && !op->collective)
                attend(job, op, HT_MPI_UNCOUNTED);
        }
    }
    HT_EACH (collective, job->collectives.values)
        HT_PUSH(open, *collective);
    HT_SORT(open, compare_numbers);
    HT_EACH (each, open) {
        struct ht_mpi_collective *collective = *each;

        HT_EACH (op, collective->ops)
            (*op)->matched = collective->ops.count == (size_t)collective->comm->size;
        announce(job, collective);
    }
    free(open.items);
}

const ht_ranks *ht_mpi_absent(struct ht_mpi_collective *collective)
{
    size_t next = 0;

    if (collective->absent.count || collective->ops.count == (size_t)collective->comm->size)
        return &collective->absent;
    for (int32_t member = 0; member < collective->comm->size; member++) {
        if (next < collective->ops.count && collective->ops.items[next]->member == member)
            next++;
        else
            ht_ranks_add(&collective->absent, ht_mpi_world_rank(collective->comm, member));
    }
    return &collective->absent;
}

void ht_mpi_collectives_free(struct ht_mpi_job *job)
{
    HT_EACH (collective, job->collectives.values)
        empty(job, *collective);
    ht_dict_free(&job->collectives);
}
