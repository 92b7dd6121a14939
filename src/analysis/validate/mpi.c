/* MPI's rules as a checker: their list, and which of them sees what the model reports. */
#include "analysis/validate/mpi.h"

#include "util/table.h"

#include <stdio.h>

#define MAX_DETAILS 8

const struct ht_rule ht_mpi_rules[HT_MPI_RULES] = {
    {"mpi-unmatched-message", HT_SEVERITY_ERROR,
     "A message is never received, or a receive waits for a rank that has finished"},
    {"mpi-type-mismatch", HT_SEVERITY_ERROR,
     "Data is received as another type than it was sent as, or does not fit"},
    {"mpi-collective-mismatch", HT_SEVERITY_ERROR,
     "Ranks differ in a collective's order, root, operator or size, or one never calls it"},
    {"mpi-request-leak", HT_SEVERITY_ERROR,
     "A request is neither completed nor freed before MPI_Finalize"},
    {"mpi-buffer-overlap", HT_SEVERITY_ERROR,
     "Data is received into memory that another operation in flight uses"},
    {"mpi-deadlock", HT_SEVERITY_ERROR, "The job ended with ranks waiting for each other"},
    {"mpi-invalid-argument", HT_SEVERITY_ERROR,
     "A rank, tag, count, buffer or handle is not valid, or a datatype is not committed"},
    {"mpi-not-initialized", HT_SEVERITY_ERROR,
     "A call comes before MPI_Init or after MPI_Finalize"},
    {"mpi-missing-finalize", HT_SEVERITY_ERROR, "A rank exits without calling MPI_Finalize"},
    {"mpi-window-epoch", HT_SEVERITY_ERROR,
     "A one-sided call is outside any epoch, or is never completed"},
    {"mpi-window-bounds", HT_SEVERITY_ERROR,
     "A one-sided call reaches outside the target's window"},
    {"potential-deadlock", HT_SEVERITY_WARNING,
     "Ranks would wait for each other if MPI buffered no message and every collective blocked"},
    {"mpi-unportable-type", HT_SEVERITY_WARNING,
     "The types of a message's two ends differ, but have the same bits on this machine"},
    {"mpi-buffer-pending", HT_SEVERITY_WARNING,
     "Data is sent from memory that an earlier receive may still write"},
    {"mpi-freed-receive", HT_SEVERITY_WARNING,
     "An active receive's request is freed, so nothing says when its data has come"},
    {"mpi-persistent-leak", HT_SEVERITY_WARNING, "A persistent request is never freed"},
};

struct ht_mpi_subject *ht_mpi_subject(struct ht_mpi_check *check, struct ht_mpi_rank *rank)
{
    while (check->subjects.count <= rank->index)
        HT_PUSH(check->subjects, ht_zalloc(sizeof(struct ht_mpi_subject)));
    check->subjects.items[rank->index]->rank = rank;
    return check->subjects.items[rank->index];
}

struct ht_mpi_note *ht_mpi_note(struct ht_mpi_op *op)
{
    if (!op->user)
        op->user = ht_zalloc(sizeof(struct ht_mpi_note));
    return op->user;
}

void ht_mpi_involve(struct ht_finding *finding, const struct ht_mpi_op *op, const char *words)
{
    ht_ranks_add(&finding->ranks, op->rank->number);
    if (finding->count == 1)
        ht_finding_detail(finding, op->posted.at, "%s", words);
}

bool ht_mpi_is_whole(const struct ht_mpi_rank *rank)
{
    return rank->world && !rank->world->lacks;
}

static struct ht_mpi_phrase HT_PRINTF(1, 2) phrase(const char *format, ...)
{
    struct ht_mpi_phrase made;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(made.text, sizeof made.text, format, arguments);
    va_end(arguments);
    return made;
}

struct ht_mpi_phrase ht_mpi_amount(const struct ht_mpi_data *data)
{
    struct ht_amount count = ht_count((uint64_t)data->count);

    if (data->type.name)
        return phrase("%s %s", count.text, data->type.name);
    return phrase("%s of a derived type of %s", count.text,
                  ht_size((uint64_t)data->type.size).text);
}

struct ht_mpi_phrase ht_mpi_envelope(const struct ht_mpi_op *op)
{
    const struct ht_mpi_rank *peer = ht_mpi_peer(op, op->peer);
    const struct ht_mpi_comm *comm = op->comm;
    struct ht_mpi_phrase where = phrase("%s", comm && comm->name ? comm->name : "a communicator");

    if (comm && !comm->name && comm->created.class)
        where = phrase("a communicator from %s", comm->created.class->name);
    if (op->kind == HT_MPI_COLLECTIVE)
        return phrase("on %s", where.text);
    return phrase("%s %s with %s on %s", op->kind == HT_MPI_SEND ? "to" : "from",
                  op->peer == HT_MPI_ANY ? "any rank"
                                         : phrase("rank %d", peer ? peer->number : op->peer).text,
                  op->tag == HT_MPI_ANY ? "any tag" : phrase("tag %d", op->tag).text, where.text);
}

void ht_mpi_find_cycles(struct ht_mpi_check *check,
                        void (*found)(struct ht_mpi_check *, struct ht_mpi_subject *))
{
    HT_EACH (subject, check->subjects)
        (*subject)->visit = 0;
    for (size_t walk = 1; walk <= check->subjects.count; walk++) {
        struct ht_mpi_subject *at = check->subjects.items[walk - 1];

        for (; at && !at->visit; at = at->awaited)
            at->visit = walk;
        if (at && at->visit == walk)
            found(check, at);
    }
}

void ht_mpi_tell_cycle(struct ht_finding *finding, struct ht_mpi_subject *first, const char *verb)
{
    const struct ht_mpi_subject *at = first;
    size_t length = 0;

    do {
        ht_ranks_add(&finding->ranks, at->rank->number);
        if (finding->count == 1 && length++ < MAX_DETAILS)
            ht_finding_detail(finding, at->stuck_on->posted.at, "rank %d %s for rank %d in",
                              at->rank->number, verb, at->awaited->rank->number);
        at = at->awaited;
    } while (at != first);
    if (length > MAX_DETAILS)
        ht_finding_detail(finding, (struct ht_moment){0}, "and so on, round a ring of %s ranks",
                          ht_count(length).text);
}

static void posted(void *check, struct ht_mpi_op *op)
{
    ht_mpi_check_op(check, op);
    if (op->state == HT_MPI_ACTIVE && ht_mpi_is_whole(op->rank)) {
        ht_mpi_buffers_take(check, op);
        ht_mpi_replay_post(check, op);
    }
}

static void ended(void *state, struct ht_mpi_op *op, bool waited)
{
    struct ht_mpi_check *check = state;

    if (op->state == HT_MPI_DETACHED && op->kind == HT_MPI_RECEIVE && op->received.count &&
        op->peer != HT_MPI_NOBODY && !op->cancelling && !op->ambiguous && ht_mpi_is_whole(op->rank))
        ht_mpi_involve(HT_MPI_FIND(check, HT_MPI_FREED_RECEIVE, op->completed.at,
                                   "the receive is still active, and now cannot be waited for"),
                       op, "posted by");
    if (op->user) {
        ht_mpi_buffers_return(check, op);
        ht_mpi_replay_end(check, op, waited);
    }
}

static void matched(void *check, const struct ht_mpi_match *match)
{
    bool sure =
        match->certain && !match->send->rank->concurrent && !match->receive->rank->concurrent;

    if (sure)
        ht_mpi_check_match(check, match);
    ht_mpi_replay_meet(check, (struct ht_mpi_op *[]){match->send, match->receive}, 2, sure);
}

static void collected(void *check, struct ht_mpi_collective *collective)
{
    const struct ht_mpi_comm *comm = collective->comm;

    if (!comm->world->lacks && !comm->out_of_step)
        ht_mpi_check_collective(check, collective);
    ht_mpi_replay_meet(check, collective->ops.items, collective->ops.count,
                       !comm->out_of_step && !collective->odd);
}

static void unmatched(void *state, struct ht_mpi_op *op)
{
    struct ht_mpi_check *check = state;

    HT_PUSH(check->unmatched, op);
}

static void unfinished(void *check, struct ht_mpi_op *op)
{
    ht_mpi_check_leak(check, op);
}

static void forgotten(void *check, struct ht_mpi_op *op)
{
    ht_mpi_buffers_return(check, op);
    free(op->user);
}

static void *start(struct ht_validation *validation)
{
    static const struct ht_mpi_hooks hooks = {posted,    ended,      matched,  collected,
                                              unmatched, unfinished, forgotten};

    if (!ht_validation_has_api(validation, "mpi"))
        return NULL;

    struct ht_mpi_check *check = ht_zalloc(sizeof *check);
    check->validation = validation;
    check->job = ht_mpi_open(&validation->steps, &hooks, check);
    check->limits = ht_zalloc(validation->steps.trace->class_count * sizeof(void *));
    return check;
}

static void take_step(void *state, const struct ht_step *step)
{
    struct ht_mpi_check *check = state;

    ht_mpi_step(check->job, step);
    if (step->call)
        ht_mpi_check_call(check, step);
}

static void stand_down(struct ht_mpi_check *check, const struct ht_mpi_rank *rank)
{
    const struct ht_mpi_world *world = rank->world;
    const char *lacks = world ? world->lacks : ht_mpi_lacks(rank);

    if (!world && !lacks && rank->unfollowed)
        lacks = "MPI's start is not in the trace";
    for (size_t rule = 0; rule < HT_MPI_RULES; rule++) {
        bool across = rule <= HT_MPI_COLLECTIVE_MISMATCH || rule == HT_MPI_DEADLOCK ||
                      (rule >= HT_MPI_WINDOW_BOUNDS && rule <= HT_MPI_UNPORTABLE_TYPE);
        bool in_order = rule == HT_MPI_DEADLOCK || rule == HT_MPI_POTENTIAL_DEADLOCK;
        bool of_types = rule == HT_MPI_TYPE_MISMATCH || rule == HT_MPI_UNPORTABLE_TYPE;
        const char *why = lacks;

        if (!why && across && world && world->traced < world->comm->size)
            why = "some ranks were not traced";
        if (!why && across && rank->unfollowed)
            why = "a communicator reaches outside MPI_COMM_WORLD, or is not known";
        if (!why && ((in_order && rank->threaded) || (of_types && rank->concurrent)))
            why = "several threads communicate";
        if (why)
            ht_stand_down(check->validation, &ht_mpi_rules[rule], rank->process, why);
    }
}

static void finish(void *state)
{
    struct ht_mpi_check *check = state;

    ht_mpi_find_callers(check);
    ht_mpi_finish(check->job);
    ht_mpi_check_ending(check);
    ht_mpi_replay_finish(check);
    HT_EACH (subject, check->subjects)
        stand_down(check, (*subject)->rank);
    ht_mpi_close(check->job);
    HT_EACH (subject, check->subjects) {
        free((*subject)->moves.items);
        free((*subject)->waits.list.items);
        ht_dict_free(&(*subject)->windows);
        free(*subject);
    }
    for (size_t i = 0; i < check->validation->steps.trace->class_count; i++)
        free(check->limits[i]);
    free(check->limits);
    free(check->subjects.items);
    free(check->has_called.items);
    free(check->unmatched.items);
    free(check->runnable.items);
    ht_dict_free(&check->exposures);
    ht_map_free(&check->excused);
    free(check);
}

static const struct ht_checker mpi_checker = {"MPI", 50,        ht_mpi_rules, HT_MPI_RULES,
                                              start, take_step, finish};
HT_REGISTER(checkers, mpi_checker);
