/* MPI: how long ranks wait for each other, and bursts of small messages. */
#include "analysis/advise/teams.h"
#include "analysis/mpi/job.h"

/* Fewer to one peer in a row are as likely the fields of one exchange. */
#define LEAST_BURST 4

struct arrival {
    uint64_t left_ns;   /* its latest collective */
    uint64_t waited_ns; /* the end of its latest wait for a message */
};

static struct arrival *arrival_of(struct ht_adviser *adviser, const struct ht_mpi_rank *rank)
{
    return ht_dict_add(&adviser->arrivals, &rank->index, sizeof rank->index,
                       sizeof(struct arrival));
}

static uint64_t time_in(const struct ht_mpi_call *call)
{
    return call->end_ns - HT_MIN(call->end_ns, call->at.time_ns);
}

static struct ht_teammate *join(struct ht_team *team, int32_t member, const struct ht_mpi_op *op,
                                struct ht_moment at)
{
    struct ht_teammate *mate = &team->members[member];

    if (!mate->at.thread)
        *mate = (struct ht_teammate){at, 0, op->rank->number};
    return mate;
}

static void on_collective(void *user, struct ht_mpi_collective *collective)
{
    const struct ht_mpi_op *leader = collective->ops.items[0], *last = leader;
    uint64_t shortest = UINT64_MAX;
    bool one_host = true;

    HT_EACH (each, collective->ops) {
        const struct ht_mpi_op *op = *each;

        if (collective->odd || !op->matched || op->has_request || !op->posted.end_ns ||
            op->member < 0 || op->member >= collective->comm->size)
            return;
        last = op->posted.at.time_ns > last->posted.at.time_ns ? op : last;
        shortest = HT_MIN(shortest, time_in(&op->posted));
        one_host &= op->rank->process->host == leader->rank->process->host;
    }

    /* Hosts' clocks may differ. Where none can leave until all have come, lengths alone tell. */
    bool by_length =
        !one_host && leader->peer == HT_MPI_NO_ROOT && leader->flow != HT_MPI_NEIGHBORS;
    struct ht_team *team =
        ht_team_at(user, leader->posted.at, leader->rank, (size_t)collective->comm->size);
    uint64_t longest = 0;

    HT_EACH (each, collective->ops) {
        const struct ht_mpi_call *call = &(*each)->posted;
        struct arrival *arrival = arrival_of(user, (*each)->rank);
        uint64_t since = HT_MAX(arrival->left_ns, (*each)->rank->init.time_ns);

        join(team, (*each)->member, *each, call->at)->waited_ns +=
            by_length ? time_in(call) - shortest
                      : HT_MIN(time_in(call), last->posted.at.time_ns - call->at.time_ns);
        longest = HT_MAX(longest, call->at.time_ns - HT_MIN(call->at.time_ns, since));
        arrival->left_ns = call->end_ns;
    }
    team->meetings++;
    team->period_ns += longest;
}

/* A late sender's delay spreads from neighbour to neighbour, so the whole world is one team. */
static void on_match(void *user, const struct ht_mpi_match *match)
{
    const struct ht_mpi_op *send = match->send, *receive = match->receive;
    const struct ht_mpi_call *wait = &receive->completed;
    const struct ht_mpi_world *world = receive->rank->world;

    if (!match->certain || !world || send->rank->world != world || !wait->at.thread ||
        HT_MAX((uint32_t)send->rank->number, (uint32_t)receive->rank->number) >=
            (uint32_t)world->comm->size)
        return;

    struct ht_team *team =
        ht_team_at(user, (struct ht_moment){0}, world, (size_t)world->comm->size);
    struct ht_teammate *mate = join(team, receive->rank->number, receive, wait->at);
    struct arrival *arrival = arrival_of(user, receive->rank);

    /* One MPI_Waitall may wait for several at once. */
    uint64_t begin = HT_MAX(wait->at.time_ns, arrival->waited_ns);
    uint64_t end = HT_MIN(wait->end_ns, send->posted.at.time_ns);

    join(team, send->rank->number, send, send->posted.at);
    team->period_ns =
        HT_MAX(team->period_ns, wait->end_ns - HT_MIN(wait->end_ns, receive->rank->init.time_ns));
    if (end <= begin)
        return;

    /* Its place is that of a wait that outweighs all those before. */
    if (end - begin > mate->waited_ns)
        mate->at = wait->at;
    mate->waited_ns += end - begin;
    arrival->waited_ns = end;
    team->meetings++;
}

void ht_ranks_start(struct ht_adviser *adviser)
{
    static const struct ht_mpi_hooks hooks = {.matched = on_match, .collective = on_collective};

    adviser->job = ht_mpi_open(&adviser->advice->steps, &hooks, adviser);
}

static void follow_burst(struct ht_advised_thread *thread, const struct ht_mpi_op *op, uint64_t id)
{
    int64_t bytes = op->kind == HT_MPI_SEND ? ht_mpi_size_of(&op->sent.type, op->sent.count) : -1;
    const struct ht_mpi_rank *receiver =
        bytes >= 0 && bytes <= HT_SMALL_BYTES / 32 && op->comm && op->peer >= 0
            ? ht_mpi_peer(op, op->peer)
            : NULL;

    thread->burst = receiver && receiver == thread->receiver ? thread->burst + 1 : 0;
    thread->receiver = receiver;
    thread->message_id = thread->burst >= LEAST_BURST ? id : 0;
    thread->message_bytes = (uint64_t)bytes;
}

void ht_ranks_step(struct ht_adviser *adviser, const struct ht_step *step)
{
    ht_mpi_step(adviser->job, step);
    if (!step->call)
        return;

    struct ht_advised_thread *thread = ht_advised_thread(adviser, step->thread);
    const struct ht_event_class *class = step->record->class;

    if (class->kind == HT_EVENT_ENTRY) {
        const struct ht_mpi_op *op = class->api[0] == 'm' ? ht_mpi_op_of(adviser->job, step) : NULL;

        /* MPI_Sendrecv waits for an answer, and a send after work may not have been ready before.
         */
        if (op && (ht_class_field(class, "recvtag") ||
                   step->time_ns - thread->message_end_ns > 10 * HT_MICROSECOND))
            thread->receiver = NULL;
        if (op)
            follow_burst(thread, op, step->call->id);
        else if (class->call_class == HT_CLASS_LAUNCH && strncmp(class->name, "GOMP_", 5) == 0)
            ht_advised_process(adviser, step->thread->process)->imbalance_lack =
                "GCC's OpenMP runtime does not report its threads; try --use-libomp";
        return;
    }
    if (thread->receiver)
        thread->message_end_ns = step->time_ns;
    if (thread->message_id && thread->message_id == step->call->id) {
        struct ht_suspect *suspect =
            ht_suspect_at(adviser, HT_WASTE_SMALL, ht_moment_of(step->thread, step->call));

        suspect->count++;
        suspect->bytes += thread->message_bytes;
        suspect->subject = "messages in a row to one rank";
        ht_claim(adviser, suspect, step->call->time_ns, step->time_ns);
    }
}

void ht_ranks_finish(struct ht_adviser *adviser)
{
    ht_mpi_finish(adviser->job);
    HT_EACH (process, adviser->advice->steps.processes) {
        const struct ht_mpi_rank *rank = ht_mpi_rank_of(adviser->job, *process);
        const char *lack = rank ? ht_mpi_lacks(rank) : NULL;

        if (!lack && rank && rank->world)
            lack = rank->world->lacks;
        if (!lack && rank && rank->world && rank->world->traced < rank->world->comm->size)
            lack = "some ranks were not traced";
        if (lack)
            ht_advised_process(adviser, *process)->imbalance_lack = lack;
    }
    ht_teams_finish(adviser);
    ht_mpi_close(adviser->job);
    ht_dict_free(&adviser->arrivals);
}
