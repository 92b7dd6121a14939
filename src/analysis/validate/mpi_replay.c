/*
 * Finding the deadlocks that buffering hid. The run is replayed under the strictest MPI that the
 * standard allows: a send ends only once its receive is posted, and a collective once all have
 * come. Ranks that then wait in a cycle depend on leniency, unless one of them had a choice.
 */
#include "analysis/validate/mpi.h"

/* Operations that complete together. It holds them until the last is posted in the replay. */
struct ht_mpi_meeting {
    size_t count, posted; /* the first `posted` are known to be */
    struct ht_mpi_op *ops[];
};

static bool is_on_hand(const struct ht_mpi_op *op)
{
    const struct ht_mpi_note *note = op->user;

    return !note || !note->replayed || note->posted;
}

static void try_meeting(struct ht_mpi_check *check, struct ht_mpi_meeting *meeting)
{
    while (meeting->posted < meeting->count && is_on_hand(meeting->ops[meeting->posted]))
        meeting->posted++;
    if (meeting->posted < meeting->count)
        return;
    for (size_t i = 0; i < meeting->count; i++) {
        struct ht_mpi_op *op = meeting->ops[i];

        ht_mpi_note(op)->met = true;
        ht_mpi_note(op)->meeting = NULL;
        HT_PUSH(check->runnable, ht_mpi_subject(check, op->rank));
        ht_mpi_drop(check->job, op);
    }
    free(meeting);
}

static bool may_pass(const struct ht_mpi_check *check, const struct ht_mpi_op *op)
{
    const struct ht_mpi_note *note = op->user;
    const struct ht_origin *origin = op->posted.at.origin;

    return note->met || (check->ending && !note->meeting) || !ht_mpi_is_whole(op->rank) ||
           (check->excused.keys.count &&
            ht_map_find(&check->excused, &origin, sizeof(void *)) != HT_MAP_MISSING);
}

static void run_one(struct ht_mpi_check *check, struct ht_mpi_subject *subject)
{
    for (; subject->next_move < subject->moves.count; subject->next_move++, check->moves--) {
        struct ht_mpi_move move = subject->moves.items[subject->next_move];
        struct ht_mpi_note *note = move.op->user;

        if (move.kind == HT_MPI_MOVE_WAIT && !may_pass(check, move.op))
            break;
        if (move.kind == HT_MPI_MOVE_POST) {
            subject->choices += move.op->chosen;
            note->posted = true;
            if (note->meeting)
                try_meeting(check, note->meeting);
        } else {
            subject->choices -= move.op->chosen;
        }
        ht_mpi_drop(check->job, move.op);
    }

    size_t left = subject->moves.count - subject->next_move;
    if (subject->next_move > left) {
        memmove(subject->moves.items, subject->moves.items + subject->next_move,
                left * sizeof *subject->moves.items);
        subject->moves.count = left;
        subject->next_move = 0;
    }
}

static void run(struct ht_mpi_check *check)
{
    while (check->runnable.count)
        run_one(check, check->runnable.items[--check->runnable.count]);
}

/* How likely it is that the real run got past this by leniency. */
static int blame(const struct ht_mpi_op *op)
{
    return op->kind == HT_MPI_COLLECTIVE ? 1 : op->kind == HT_MPI_SEND && !op->synchronous ? 2 : 0;
}

static void break_cycle(struct ht_mpi_check *check, struct ht_mpi_subject *first)
{
    struct ht_mpi_subject *worst = first, *at = first;
    bool had_choice = false;

    do {
        had_choice |= at->choices || at->rank->threaded;
        if (blame(at->stuck_on) > blame(worst->stuck_on))
            worst = at;
        at = at->awaited;
    } while (at != first);

    const struct ht_mpi_op *op = worst->stuck_on;
    if (!had_choice && blame(op) && ht_mpi_is_whole(op->rank))
        ht_mpi_tell_cycle(
            HT_MPI_FIND(check, HT_MPI_POTENTIAL_DEADLOCK, op->posted.at,
                        op->kind == HT_MPI_SEND
                            ? "the job would hang if MPI did not buffer this message %s"
                            : "the job would hang if this collective %s waited for "
                              "all its members, as it may",
                        ht_mpi_envelope(op).text),
            worst, "would wait");

    /* A loop would otherwise cost a search for each time round. */
    ht_map_add(&check->excused, &op->posted.at.origin, sizeof(void *));
    HT_PUSH(check->runnable, worst);
}

static void search(struct ht_mpi_check *check)
{
    do {
        HT_EACH (subject, check->subjects)
            HT_PUSH(check->runnable, *subject);
        run(check);
        HT_EACH (each, check->subjects) {
            struct ht_mpi_subject *subject = *each;
            struct ht_mpi_op *op = subject->next_move < subject->moves.count
                                       ? subject->moves.items[subject->next_move].op
                                       : NULL;
            const struct ht_mpi_meeting *meeting = op ? ht_mpi_note(op)->meeting : NULL;

            subject->stuck_on = op;
            subject->awaited =
                meeting ? check->subjects.items[meeting->ops[meeting->posted]->rank->index] : NULL;
        }
        ht_mpi_find_cycles(check, break_cycle);
    } while (check->runnable.count);
    check->search_at = 2 * check->moves + 4 * check->subjects.count + 4096;
}

static void add_move(struct ht_mpi_check *check, struct ht_mpi_move move)
{
    struct ht_mpi_subject *subject = ht_mpi_subject(check, move.op->rank);

    ht_mpi_hold(move.op);
    HT_PUSH(subject->moves, move);
    check->moves++;
    run_one(check, subject);
    run(check);
    if (check->moves > check->search_at)
        search(check);
}

void ht_mpi_replay_post(struct ht_mpi_check *check, struct ht_mpi_op *op)
{
    const struct ht_mpi_world *world = op->rank->world;

    if (!op->comm || op->kind == HT_MPI_OTHER || op->kind == HT_MPI_PROBE ||
        (op->peer == HT_MPI_NOBODY && op->kind != HT_MPI_COLLECTIVE) || op->rank->threaded ||
        world->traced < world->comm->size)
        return;
    ht_mpi_note(op)->replayed = true;
    add_move(check, (struct ht_mpi_move){op, HT_MPI_MOVE_POST});
}

void ht_mpi_replay_end(struct ht_mpi_check *check, struct ht_mpi_op *op, bool waited)
{
    bool blocks = waited && !op->buffered && !op->ambiguous && !op->rank->threaded;

    if (ht_mpi_note(op)->replayed && (blocks || op->chosen))
        add_move(check, (struct ht_mpi_move){op, blocks ? HT_MPI_MOVE_WAIT : HT_MPI_MOVE_END});
}

/* Unless it is `binding`, none of them waits for the others. */
void ht_mpi_replay_meet(struct ht_mpi_check *check, struct ht_mpi_op *const *ops, size_t count,
                        bool binding)
{
    struct ht_mpi_meeting *meeting = ht_resize(NULL, sizeof *meeting + count * sizeof(void *));

    meeting->count = count;
    meeting->posted = binding ? 0 : count;
    for (size_t i = 0; i < count; i++) {
        meeting->ops[i] = ht_mpi_hold(ops[i]);
        ht_mpi_note(ops[i])->meeting = meeting;
    }
    try_meeting(check, meeting);
    if (!check->ending)
        run(check);
}

void ht_mpi_replay_finish(struct ht_mpi_check *check)
{
    search(check);
}
