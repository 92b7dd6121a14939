/* Requests: which operations a handle stands for, and the calls that start and end them. */
#include "analysis/mpi/parts.h"

struct ht_mpi_request *ht_mpi_request(const struct ht_mpi_rank *rank, uint64_t handle)
{
    return ht_dict_find(&rank->handles->requests, &handle, sizeof handle);
}

static void append(struct ht_mpi_request *request, struct ht_mpi_op *op)
{
    if (request->first && request->last->posted.id != op->posted.id)
        op->ambiguous = request->last->ambiguous = true;
    *(request->first ? &request->last->next_of_request : &request->first) = op;
    request->last = op;
}

/* Ends the oldest call's operations: two for MPI_Isendrecv, else one. */
static void end_oldest(struct ht_mpi_turn *turn, uint64_t handle, enum ht_mpi_state state,
                       struct ht_mpi_status status, bool waited)
{
    struct ht_mpi_request *request = ht_mpi_request(turn->rank, handle);

    if (!request)
        return;
    for (bool more = request->first; more;) {
        struct ht_mpi_op *op = request->first;

        request->first = op->next_of_request;
        more = request->first && request->first->posted.id == op->posted.id;
        ht_mpi_end(turn, op, state, status, waited);
        ht_mpi_drop(turn->job, op);
    }
    if (state == HT_MPI_DETACHED) {
        ht_mpi_drop(turn->job, request->plan);
        request->plan = NULL;
    }
    if (!request->first && !request->plan)
        ht_dict_remove(&turn->rank->handles->requests, &handle, sizeof handle);
}

void ht_mpi_request_add(struct ht_mpi_turn *turn, struct ht_mpi_op *op)
{
    struct ht_mpi_values made = ht_mpi_values(turn->exit, HT_MPI_F_REQUESTS);
    uint64_t handle = ht_mpi_item(made, 0);

    if (!made.count || ht_mpi_label(made, 0)) {
        ht_mpi_end(turn, op, HT_MPI_DETACHED, (struct ht_mpi_status){0}, false);
        return;
    }

    /* With calls missing, the end of the handle's last use may have been among them. */
    const struct ht_mpi_request *old = ht_mpi_request(turn->rank, handle);
    if (old && old->first && old->first->posted.id != op->posted.id && ht_mpi_lacks(turn->rank))
        end_oldest(turn, handle, HT_MPI_DONE, (struct ht_mpi_status){0}, false);

    struct ht_mpi_request *request =
        ht_dict_add(&turn->rank->handles->requests, &handle, sizeof handle, sizeof *request);
    if (op->state == HT_MPI_PLANNED) {
        ht_mpi_drop(turn->job, request->plan);
        request->plan = ht_mpi_hold(op);
    } else {
        append(request, ht_mpi_hold(op));
    }
}

static void start(struct ht_mpi_turn *turn, struct ht_mpi_request *request)
{
    struct ht_mpi_op *op = ht_resize(NULL, sizeof *op);

    *op = *request->plan;
    op->state = HT_MPI_ACTIVE;
    op->posted = turn->call;
    op->references = 1;
    op->user = NULL;
    op->collective = NULL;
    op->sent.bytes_by_peer = op->received.bytes_by_peer = NULL;

    /* A persistent collective is matched when it is made, and may be started in any order. */
    if (op->kind == HT_MPI_COLLECTIVE)
        op->kind = HT_MPI_OTHER;
    if (op->comm)
        op->comm->references++;
    append(request, op);
    ht_mpi_post(turn->job, op);
}

static void complete(struct ht_mpi_turn *turn, struct ht_mpi_values handles)
{
    struct ht_mpi_values indices = ht_mpi_values(turn->exit, HT_MPI_F_INDICES);
    enum ht_mpi_action action = turn->entry.class->action;
    bool polls = turn->exit.class->fields[HT_MPI_F_FLAG];

    /* A failure does not say which are complete, so none is held against the program. */
    bool all = action != HT_MPI_ON_COMPLETE_SOME || turn->failed;
    bool waited = action == HT_MPI_ON_COMPLETE_ALL && !polls && !turn->failed;
    if (polls && !turn->failed && !ht_mpi_number(turn->exit, HT_MPI_F_FLAG))
        return;
    for (size_t i = 0; i < (all ? handles.count : indices.count); i++)
        end_oldest(turn, ht_mpi_item(handles, all ? i : ht_mpi_item(indices, i)), HT_MPI_DONE,
                   ht_mpi_status(turn, i), waited);
}

void ht_mpi_follow_requests(struct ht_mpi_turn *turn)
{
    struct ht_mpi_values handles = ht_mpi_values(turn->entry, HT_MPI_F_REQUESTS);
    struct ht_mpi_request *request;

    switch (turn->entry.class->action) {
    case HT_MPI_ON_START:
        for (size_t i = 0; i < handles.count && !turn->failed; i++) {
            request = ht_mpi_request(turn->rank, ht_mpi_item(handles, i));
            if (request && request->plan && request->first && ht_mpi_lacks(turn->rank))
                end_oldest(turn, ht_mpi_item(handles, i), HT_MPI_DONE, (struct ht_mpi_status){0},
                           false);
            if (request && request->plan)
                start(turn, request);
        }
        break;
    case HT_MPI_ON_CANCEL:
        request = ht_mpi_request(turn->rank, ht_mpi_item(handles, 0));
        if (request && request->first)
            request->first->cancelling = true;
        break;
    case HT_MPI_ON_FREE_REQUEST:
        end_oldest(turn, ht_mpi_item(handles, 0), HT_MPI_DETACHED, (struct ht_mpi_status){0},
                   false);
        break;
    default:
        complete(turn, handles);
    }
}

void ht_mpi_requests_free(struct ht_mpi_job *job, struct ht_mpi_rank *rank)
{
    HT_EACH (each, rank->handles->requests.values) {
        struct ht_mpi_request *request = *each;

        for (struct ht_mpi_op *op = request->first, *next; op; op = next) {
            next = op->next_of_request;
            ht_mpi_drop(job, op);
        }
        ht_mpi_drop(job, request->plan);
    }
    ht_dict_free(&rank->handles->requests);
}
