/* What the entry and the exit of each kind of call do. */
#include "analysis/mpi/parts.h"

static struct ht_mpi_op *addressed(struct ht_mpi_turn *turn, enum ht_mpi_kind kind)
{
    struct ht_mpi_op *op = ht_mpi_new_op(turn, kind);
    bool receives = kind != HT_MPI_SEND;

    op->source = op->peer = ht_mpi_rank_or_tag(turn->entry, HT_MPI_F_PEER + receives);
    op->source_tag = op->tag = ht_mpi_rank_or_tag(turn->entry, HT_MPI_F_TAG + receives);
    op->chosen = receives && (op->peer == HT_MPI_ANY || op->tag == HT_MPI_ANY);
    return op;
}

/* Posted at the entry, so that a call which aborts or hangs is still matched. */
static void begin_messages(struct ht_mpi_turn *turn)
{
    struct ht_mpi_handles *handles = turn->rank->handles;

    for (unsigned receives = 0; receives < 2; receives++) {
        if (!turn->entry.class->fields[HT_MPI_F_PEER + receives])
            continue;

        struct ht_mpi_op *op = addressed(turn, receives ? HT_MPI_RECEIVE : HT_MPI_SEND);
        *(receives ? &op->received : &op->sent) = ht_mpi_data_of(turn, receives);
        if (receives) {
            op->chosen |= handles->probed_any;
            handles->probed_any = false;
        }
        ht_mpi_post(turn->job, turn->frame->ops[receives] = op);
    }
}

/* A matched probe takes its message as a receive does, and leaves the buffer for later. */
static void begin_probe(struct ht_mpi_turn *turn, bool takes)
{
    ht_mpi_post(turn->job,
                turn->frame->ops[0] = addressed(turn, takes ? HT_MPI_RECEIVE : HT_MPI_PROBE));
}

static void end_probe(struct ht_mpi_turn *turn)
{
    struct ht_mpi_handles *handles = turn->rank->handles;
    struct ht_mpi_values message = ht_mpi_values(turn->exit, HT_MPI_F_MESSAGE);
    struct ht_mpi_status status = ht_mpi_status(turn, 0);
    uint64_t handle = ht_mpi_item(message, 0);

    if (!turn->frame->ops[0] && status.known)
        begin_probe(turn, message.count);

    struct ht_mpi_op *op = turn->frame->ops[0];
    if (!op)
        return;
    op->posted.end_ns = turn->call.end_ns;
    handles->probed_any |= op->kind == HT_MPI_PROBE && op->chosen;
    if (!message.count || ht_mpi_label(message, 0)) {
        ht_mpi_end(turn, op, turn->failed ? HT_MPI_WITHDRAWN : HT_MPI_DONE, status, false);
        return;
    }

    struct ht_mpi_op **kept =
        ht_dict_add(&handles->messages, &handle, sizeof handle, sizeof(void *));
    ht_mpi_drop(turn->job, *kept);
    *kept = ht_mpi_hold(op);
    ht_mpi_message_update(turn->job, op, status);
}

static void receive_probed(struct ht_mpi_turn *turn)
{
    struct ht_dict *messages = &turn->rank->handles->messages;
    uint64_t handle = ht_mpi_number(turn->entry, HT_MPI_F_MESSAGE);
    struct ht_mpi_op **kept = ht_dict_find(messages, &handle, sizeof handle);
    struct ht_mpi_op *op = kept ? *kept : ht_mpi_new_op(turn, HT_MPI_OTHER);

    turn->frame->ops[0] = op;
    if (!kept) {
        ht_mpi_post(turn->job, op);
        return;
    }
    ht_dict_remove(messages, &handle, sizeof handle);
    op->posted = turn->call;
    op->received = ht_mpi_data_of(turn, true);
    op->has_request = turn->entry.class->fields[HT_MPI_F_REQUESTS];
}

/* MPI is in use from the first MPI_Init or MPI_Session_init, until each has been finalized. */
static void begin_instance(struct ht_mpi_turn *turn)
{
    struct ht_mpi_rank *rank = turn->rank;

    if (!rank->init.class)
        rank->init = turn->call.at;
    if (turn->entry.class->action == HT_MPI_ON_SESSION)
        rank->session = turn->call.at;
    else
        rank->needs_finalize = true;
    rank->handles->instances++;
    rank->finalize = (struct ht_moment){0};
    rank->finalized = false;
}

static void end_instance(struct ht_mpi_turn *turn)
{
    struct ht_mpi_rank *rank = turn->rank;
    bool of_session = ht_class_field(turn->entry.record->class, "session");

    /* MPICH may refuse to end a session whose objects are still in use. */
    if (turn->failed && of_session) {
        rank->finalize = (struct ht_moment){0};
        return;
    }
    rank->needs_finalize &= of_session;
    rank->handles->instances -= rank->handles->instances > 0;
    rank->finalized = !rank->handles->instances;
}

void ht_mpi_enter(struct ht_mpi_turn *turn)
{
    switch (turn->entry.class->action) {
    case HT_MPI_ON_INIT:
    case HT_MPI_ON_SESSION:
        begin_instance(turn);
        break;
    case HT_MPI_ON_FINALIZE:
        if (turn->rank->handles->instances <= 1)
            turn->rank->finalize = turn->call.at;
        break;
    case HT_MPI_ON_ABORT:
        turn->rank->aborted = true;
        break;
    case HT_MPI_ON_FREE_COMMUNICATOR:
        ht_mpi_leave_comm(turn);
        break;
    case HT_MPI_ON_COMMIT_TYPE:
    case HT_MPI_ON_FREE_TYPE:
        ht_mpi_follow_type(turn);
        break;
    case HT_MPI_ON_REQUEST:
        ht_mpi_post(turn->job, turn->frame->ops[0] = ht_mpi_new_op(turn, HT_MPI_OTHER));
        break;
    case HT_MPI_ON_MESSAGE:
        begin_messages(turn);
        break;
    case HT_MPI_ON_PROBE:
        if (!turn->entry.class->fields[HT_MPI_F_FLAG])
            begin_probe(turn, turn->entry.class->fields[HT_MPI_F_MESSAGE]);
        break;
    case HT_MPI_ON_RECEIVE_PROBED:
        receive_probed(turn);
        break;
    case HT_MPI_ON_COLLECTIVE:
        turn->frame->ops[0] = ht_mpi_collective_enter(turn);
        break;
    case HT_MPI_ON_CANCEL:
    case HT_MPI_ON_FREE_REQUEST:
        ht_mpi_follow_requests(turn);
        break;
    default:
        break;
    }
}

static void end_posting(struct ht_mpi_turn *turn, struct ht_mpi_op *op)
{
    struct ht_mpi_status status = ht_mpi_status(turn, 0);

    op->posted.end_ns = turn->call.end_ns;
    if (op->kind == HT_MPI_COLLECTIVE)
        ht_mpi_collective_leave(turn, op);
    if (turn->failed) {
        ht_mpi_end(turn, op, ht_mpi_truncated(turn->exit.record) ? HT_MPI_DONE : HT_MPI_WITHDRAWN,
                   status, false);
    } else if (op->has_request) {
        ht_mpi_request_add(turn, op);
        ht_mpi_message_update(turn->job, op, status);
    } else {
        ht_mpi_end(turn, op, HT_MPI_DONE, status, true);
    }
}

void ht_mpi_leave(struct ht_mpi_turn *turn)
{
    switch (turn->entry.class->action) {
    case HT_MPI_ON_INIT:
    case HT_MPI_ON_SESSION:
        turn->rank->handles->instances -= turn->failed && turn->rank->handles->instances;
        break;
    case HT_MPI_ON_FINALIZE:
        end_instance(turn);
        break;
    case HT_MPI_ON_FREE_COMMUNICATOR:
        ht_mpi_leave_comm(turn);
        break;
    case HT_MPI_ON_MAKE_TYPE:
    case HT_MPI_ON_DATATYPE:
        if (!turn->failed)
            ht_mpi_follow_type(turn);
        break;
    case HT_MPI_ON_PROBE:
    case HT_MPI_ON_PROBED:
        end_probe(turn);
        break;
    case HT_MPI_ON_START:
    case HT_MPI_ON_COMPLETED:
    case HT_MPI_ON_COMPLETE_ALL:
    case HT_MPI_ON_COMPLETE_SOME:
        ht_mpi_follow_requests(turn);
        break;
    default:
        for (size_t i = 0; i < HT_COUNT(turn->frame->ops); i++) {
            if (turn->frame->ops[i])
                end_posting(turn, turn->frame->ops[i]);
        }
    }
}
