/*
 * What only the end of a trace shows. The job may have been killed at any moment, so something is
 * missing only if the rank that owes it has reached MPI_Finalize, or is itself waiting.
 */
#include "analysis/validate/mpi.h"

static const struct ht_open_call *innermost(const struct ht_traced_thread *thread)
{
    for (size_t depth = thread->calls.count; depth--;) {
        if (strcmp(thread->calls.items[depth].entry.class->api, "mpi") == 0)
            return &thread->calls.items[depth];
    }
    return NULL;
}

/* MPI ends a process that does this, so it is the last call. */
static void check_too_soon_or_late(struct ht_mpi_check *check,
                                   const struct ht_traced_thread *thread,
                                   const struct ht_open_call *call)
{
    const struct ht_traced_process *process = thread->process;
    const struct ht_mpi_rank *rank = ht_mpi_rank_of(check->job, process);
    bool has_called =
        process->index < check->has_called.count && check->has_called.items[process->index];

    if (!ht_class_field(call->entry.class, "comm") || (rank && rank->aborted))
        return;
    if (rank && rank->finalized && call->time_ns > rank->finalize.time_ns) {
        struct ht_finding *finding = HT_MPI_FIND(
            check, HT_MPI_NOT_INITIALIZED, ht_moment_of(thread, call), "MPI has been finalized");

        if (finding->count == 1)
            ht_finding_detail(finding, rank->finalize, "by");
    } else if (!has_called && !(rank && rank->init.class) && !ht_process_lacks(process, NULL)) {
        HT_MPI_FIND(check, HT_MPI_NOT_INITIALIZED, ht_moment_of(thread, call),
                    "MPI_Init has not been called");
    }
}

void ht_mpi_find_callers(struct ht_mpi_check *check)
{
    check->ending = true;
    HT_EACH (process, check->validation->steps.processes) {
        struct ht_mpi_rank *rank = ht_mpi_rank_of(check->job, *process);

        if (rank)
            ht_mpi_subject(check, rank);
    }
    HT_EACH (thread, check->validation->steps.threads) {
        const struct ht_open_call *call = innermost(*thread);
        struct ht_mpi_rank *rank = ht_mpi_rank_of(check->job, (*thread)->process);

        if (call)
            check_too_soon_or_late(check, *thread, call);
        if (call && rank && !ht_class_has_role(call->entry.class, "mpi", "finalize"))
            ht_mpi_subject(check, rank)->caller = *thread;
    }
}

/* The callbacks that MPI_Finalize runs may still communicate. */
bool ht_mpi_has_left(struct ht_mpi_check *check, struct ht_mpi_rank *rank)
{
    return rank && rank->finalize.class &&
           (rank->finalized || !ht_mpi_subject(check, rank)->caller);
}

void ht_mpi_check_leak(struct ht_mpi_check *check, struct ht_mpi_op *op)
{
    if (!ht_mpi_is_whole(op->rank) || !ht_mpi_has_left(check, op->rank))
        return;
    if (op->state == HT_MPI_PLANNED) {
        HT_MPI_FIND(check, HT_MPI_PERSISTENT_LEAK, op->posted.at,
                    "its request is never freed with MPI_Request_free");
        return;
    }

    struct ht_finding *finding =
        HT_MPI_FIND(check, HT_MPI_REQUEST_LEAK, op->posted.at,
                    "its request is %snever completed by a wait or a test, nor freed",
                    op->cancelling ? "cancelled, but " : "");
    if (finding->count == 1)
        ht_finding_detail(finding, op->rank->finalize, "still active at");
}

/* The other end of a near miss is the likeliest cause. */
static void hint(struct ht_mpi_check *check, struct ht_finding *finding, const struct ht_mpi_op *op)
{
    for (size_t i = 0; finding->count == 1 && i < check->unmatched.count; i++) {
        const struct ht_mpi_op *other = check->unmatched.items[i];

        if (other->kind != op->kind && !other->cancelling &&
            (op->peer == HT_MPI_ANY || ht_mpi_peer(op, op->peer) == other->rank) &&
            (other->peer == HT_MPI_ANY || ht_mpi_peer(other, other->peer) == op->rank)) {
            ht_finding_detail(finding, other->posted.at, "also unmatched: a %s %s, in",
                              other->kind == HT_MPI_SEND ? "send" : "receive",
                              ht_mpi_envelope(other).text);
            return;
        }
    }
}

static void report_unmatched(struct ht_mpi_check *check, const struct ht_mpi_op *op)
{
    const struct ht_mpi_rank *peer = ht_mpi_peer(op, op->peer);
    struct ht_finding *finding =
        op->kind == HT_MPI_SEND
            ? HT_MPI_FIND(check, HT_MPI_UNMATCHED_MESSAGE, op->posted.at,
                          "a message of %s %s is never received", ht_mpi_amount(&op->sent).text,
                          ht_mpi_envelope(op).text)
            : HT_MPI_FIND(check, HT_MPI_UNMATCHED_MESSAGE, op->posted.at,
                          "no message %s is ever sent", ht_mpi_envelope(op).text);

    hint(check, finding, op);
    if (peer)
        ht_ranks_add(&finding->ranks, peer->number);
    if (peer && peer->finalize.class && finding->count == 1)
        ht_finding_detail(finding, peer->finalize, "rank %d went on to", peer->number);
}

static bool is_freeing(const struct ht_mpi_rank *rank, const struct ht_mpi_comm *comm)
{
    return rank && rank->freeing == comm;
}

/* Whether no rank is left that could be the other end. */
static bool is_hopeless(struct ht_mpi_check *check, const struct ht_mpi_op *op)
{
    /* MPICH 5 ends a rank that frees a communicator on which a message waits for it. */
    if (op->kind == HT_MPI_SEND && is_freeing(ht_mpi_peer(op, op->peer), op->comm))
        return true;
    if (op->peer != HT_MPI_ANY)
        return op->kind != HT_MPI_COLLECTIVE && ht_mpi_has_left(check, ht_mpi_peer(op, op->peer));

    /* Beginning beside the rank itself keeps this short when many of them wait. */
    for (int32_t i = 0, count = ht_mpi_peer_count(op); i < count; i++) {
        struct ht_mpi_rank *peer = ht_mpi_peer(op, (op->member + i) % count);

        if ((peer != op->rank || peer->threaded) && !ht_mpi_has_left(check, peer))
            return false;
    }
    return op->comm;
}

static void check_unmatched(struct ht_mpi_check *check)
{
    HT_EACH (each, check->unmatched) {
        const struct ht_mpi_op *op = *each;

        if (op->kind == HT_MPI_RECEIVE && op->arrived >= 0 && ht_mpi_is_whole(op->rank) &&
            ht_mpi_peer(op, op->source))
            op->rank->world->lacks = "a message arrived whose send is not in the trace";
    }
    HT_EACH (each, check->unmatched) {
        const struct ht_mpi_op *op = *each;

        if (ht_mpi_is_whole(op->rank) &&
            (op->kind == HT_MPI_SEND || op->state == HT_MPI_DETACHED) && is_hopeless(check, op))
            report_unmatched(check, op);
    }
}

static void check_waits(struct ht_mpi_check *check, struct ht_mpi_subject *subject)
{
    size_t hopeless = 0;

    subject->waits = ht_mpi_waits_of(check->job, subject->caller);
    HT_EACH (wait, subject->waits.list)
        hopeless += is_hopeless(check, wait->op);
    if (subject->waits.any && hopeless < subject->waits.list.count)
        return;
    HT_EACH (wait, subject->waits.list) {
        if (wait->op->kind != HT_MPI_SEND && is_hopeless(check, wait->op))
            report_unmatched(check, wait->op);
    }
}

static struct ht_mpi_subject *if_stuck(struct ht_mpi_check *check, struct ht_mpi_rank *rank)
{
    struct ht_mpi_subject *subject = rank ? ht_mpi_subject(check, rank) : NULL;

    return subject && subject->waits.list.count && !rank->threaded ? subject : NULL;
}

static bool is_at_standstill(struct ht_mpi_check *check, const struct ht_mpi_comm *world)
{
    for (int32_t i = 0; i < world->size; i++) {
        if (!if_stuck(check, world->members[i]) && !ht_mpi_has_left(check, world->members[i]))
            return false;
    }
    return true;
}

/* What is worked out once for a world or a set of ranks, however many wait on it. */
struct answer {
    bool known, standstill;
    struct ht_mpi_subject *stuck[2];
};

static struct ht_mpi_subject *awaited_in(struct ht_mpi_check *check, struct ht_dict *answers,
                                         const struct ht_mpi_wait *wait)
{
    const struct ht_mpi_comm *world = wait->op->rank->world->comm;

    if (!wait->ranks)
        return if_stuck(check, ht_mpi_peer(wait->op, wait->op->peer));

    struct answer *answer = ht_dict_add(answers, &wait->ranks, sizeof(void *), sizeof *answer);
    for (size_t i = 0; !answer->known && i < wait->ranks->count; i++) {
        struct ht_rank_run run = wait->ranks->items[i];

        for (int32_t rank = run.first; rank <= run.last && !answer->stuck[1]; rank++)
            answer->stuck[answer->stuck[0] != NULL] = if_stuck(check, world->members[rank]);
    }
    answer->known = true;
    return answer->stuck[answer->stuck[0] && answer->stuck[0]->rank == wait->op->rank];
}

/* A rank that any of several could free is stuck for certain only if all its world is. */
static void find_awaited(struct ht_mpi_check *check, struct ht_dict *answers,
                         struct ht_mpi_subject *subject)
{
    const struct ht_mpi_comm *world = subject->rank->world->comm;
    struct answer *answer = ht_dict_add(answers, &world, sizeof(void *), sizeof *answer);

    if (!answer->known)
        *answer = (struct answer){.known = true, .standstill = is_at_standstill(check, world)};
    HT_EACH (wait, subject->waits.list) {
        bool has_choice = wait->any || (subject->waits.any && subject->waits.list.count > 1);
        struct ht_mpi_subject *awaited = awaited_in(check, answers, wait);

        if (!awaited || (has_choice && !answer->standstill) ||
            (wait->op->kind == HT_MPI_COLLECTIVE && wait->op->comm->out_of_step))
            continue;

        /* A send may have been buffered, so anything else is the surer cause. */
        if (!subject->awaited || subject->stuck_on->kind == HT_MPI_SEND) {
            subject->awaited = awaited;
            subject->stuck_on = wait->op;
        }
    }
}

static void report_deadlock(struct ht_mpi_check *check, struct ht_mpi_subject *first)
{
    const struct ht_mpi_op *op = first->stuck_on;
    const char *deed = op->kind == HT_MPI_COLLECTIVE ? "in a collective"
                       : op->kind == HT_MPI_SEND     ? "to send"
                                                     : "for a message";
    struct ht_finding *finding =
        HT_MPI_FIND(check, HT_MPI_DEADLOCK, ht_moment_of(first->caller, first->waits.call),
                    "it waits for ever %s %s", deed, ht_mpi_envelope(op).text);

    ht_mpi_tell_cycle(finding, first, "waits");
}

void ht_mpi_check_ending(struct ht_mpi_check *check)
{
    struct ht_dict answers = {0};

    check_unmatched(check);
    HT_EACH (each, check->subjects) {
        struct ht_mpi_subject *subject = *each;
        const struct ht_mpi_rank *rank = subject->rank;
        bool in_session = rank->session.class && !rank->needs_finalize;

        subject->awaited = NULL;
        if (!ht_mpi_is_whole(rank))
            continue;
        if (subject->caller)
            check_waits(check, subject);
        else if (rank->process->exited && !rank->finalize.class && !rank->aborted)
            HT_MPI_FIND(check, HT_MPI_MISSING_FINALIZE, in_session ? rank->session : rank->init,
                        "the process exits without calling %s",
                        in_session ? "MPI_Session_finalize" : "MPI_Finalize");
    }
    HT_EACH (subject, check->subjects) {
        if (if_stuck(check, (*subject)->rank))
            find_awaited(check, &answers, *subject);
    }
    ht_mpi_find_cycles(check, report_deadlock);
    ht_dict_free(&answers);
}
