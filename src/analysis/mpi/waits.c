/* Who a thread is waiting for when the trace ends. */
#include "analysis/mpi/parts.h"

static const ht_ranks *senders(const struct ht_mpi_op *op)
{
    int32_t first = ht_mpi_peer_member(op, 0);
    ht_ranks *side = &op->comm->sides[first > 0];

    for (int32_t i = side->count ? INT32_MAX : 0; i < ht_mpi_peer_count(op); i++)
        ht_ranks_add(side, ht_mpi_world_rank(op->comm, first + i));
    return side;
}

/* Returns whether the operation needs another rank. */
static bool add(struct ht_mpi_job *job, struct ht_mpi_waits *waits, const struct ht_mpi_op *op)
{
    struct ht_mpi_wait wait = {.op = op, .rank = HT_NO_RANK};

    if (!op || op->matched || op->kind == HT_MPI_OTHER || ht_mpi_is_misaddressed(op) ||
        op->buffered || op->cancelling ||
        (op->kind == HT_MPI_PROBE && op->comm && ht_mpi_message_waiting(job, op)))
        return false;
    if (op->collective) {
        wait.ranks = ht_mpi_absent(op->collective);
    } else if (op->comm && op->peer == HT_MPI_ANY) {
        wait.ranks = senders(op);
        wait.any = true;
    } else if (op->comm) {
        wait.rank = ht_mpi_world_rank(op->comm, ht_mpi_peer_member(op, op->peer));
    }
    HT_PUSH(waits->list, wait);
    return true;
}

static bool add_request(struct ht_mpi_job *job, struct ht_mpi_waits *waits,
                        const struct ht_mpi_request *request)
{
    bool stuck = false;

    /* A handle that several share is that of a request which is complete. */
    for (const struct ht_mpi_op *op = request->first; op && !op->ambiguous;
         op = op->next_of_request)
        stuck |= add(job, waits, op);
    return stuck;
}

struct ht_mpi_waits ht_mpi_waits_of(struct ht_mpi_job *job, const struct ht_traced_thread *thread)
{
    const struct ht_mpi_rank *rank = ht_mpi_rank_of(job, thread->process);
    struct ht_mpi_waits waits = {0};
    size_t depth = thread->calls.count;

    /* Beneath an MPI call there may be others of the runtime's, to a GPU for one. */
    while (depth && strcmp(thread->calls.items[depth - 1].entry.class->api, "mpi") != 0)
        depth--;
    waits.call = depth ? &thread->calls.items[--depth] : NULL;
    if (!rank)
        return waits;
    if (!waits.call) {
        waits.any = true;
        HT_EACH (request, rank->handles->requests.values)
            add_request(job, &waits, *request);
        return waits;
    }

    struct ht_mpi_event entry = {&waits.call->entry, ht_mpi_class(job, waits.call->entry.class)};
    struct ht_mpi_values handles = ht_mpi_values(entry, HT_MPI_F_REQUESTS);
    waits.any = entry.class->action == HT_MPI_ON_COMPLETE_SOME;
    if (waits.any || entry.class->action == HT_MPI_ON_COMPLETE_ALL) {
        for (size_t i = 0; i < handles.count; i++) {
            const struct ht_mpi_request *request = ht_mpi_request(rank, ht_mpi_item(handles, i));

            if (request && request->first && !add_request(job, &waits, request) && waits.any) {
                waits.list.count = 0;
                break;
            }
        }
    } else if (entry.class->action && !entry.class->fields[HT_MPI_F_REQUESTS]) {
        const struct ht_mpi_frame *frame = &job->threads.items[thread->index].frames.items[depth];

        add(job, &waits, frame->ops[0]);
        add(job, &waits, frame->ops[1]);
    }
    return waits;
}
