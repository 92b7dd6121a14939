/* Which members have reached an unfinished operation of NCCL's, and which have not. */
#include "analysis/explain/nccl.h"

struct arrival {
    struct ht_lineup *queue;
    const struct ht_task *task;
};

struct ht_nccl_meeting {
    HT_VECTOR(struct arrival) arrivals;
    size_t lacking;
    bool is_odd; /* they have come with different functions or counts */

    /* Those that the first to arrive waits for, and those that one unlike it does. */
    struct ht_party *absent[2];
};

void ht_nccl_finish(struct ht_hang_devices *devices)
{
    ht_nccl_number_members(devices->nccl);
    HT_EACH (each, devices->queues.values) {
        struct ht_lineup *queue = *each;

        for (uint64_t number = queue->finished + 1; number <= queue->submitted; number++) {
            const struct ht_task *task = ht_task_at(queue, number);
            struct ht_nccl_channel *channel = task->channel;

            if (channel)
                channel->unfinished = HT_MAX(channel->unfinished, channel->posted - task->sequence);
        }
    }
}

static uint64_t finished(const struct ht_nccl_channel *channel)
{
    return channel->posted - channel->unfinished;
}

/* Where calls are missing, each member's oldest unfinished operation is taken for the same one. */
static uint64_t sequence_of(const struct ht_task *task)
{
    return task->sequence - (task->channel->member->comm->lacks ? finished(task->channel) : 0);
}

static int32_t participants(const struct ht_task *task)
{
    return task->channel->way ? 2 : task->channel->member->comm->size;
}

static int32_t rank_of(const struct ht_task *task, int32_t n)
{
    return !task->channel->way ? n : n ? task->channel->peer : task->channel->member->rank;
}

/* The member numbered `n` among those that take part, or NULL if it was never seen. */
static struct ht_nccl_member *participant(const struct ht_task *task, int32_t n)
{
    const struct ht_nccl_comm *comm = task->channel->member->comm;
    int32_t rank = rank_of(task, n);

    return rank >= 0 && rank < comm->size ? comm->members[rank] : NULL;
}

static bool has_finished(struct ht_hang_nccl *nccl, const struct ht_task *task, int32_t n)
{
    const struct ht_nccl_channel *own = task->channel;
    struct ht_nccl_member *member = participant(task, n);
    enum ht_nccl_way way = !own->way                ? HT_NCCL_ALL
                           : own->way == HT_NCCL_TO ? HT_NCCL_FROM
                                                    : HT_NCCL_TO;

    return member && !member->comm->lacks && !(way && n == 0) &&
           finished(ht_nccl_channel(nccl, member, way, way ? own->member->rank : 0)) >
               task->sequence;
}

static bool is_alike(const struct ht_task *a, const struct ht_task *b)
{
    return a->count == b->count &&
           (a->channel->way || ht_nccl_same_collective(a->at.class->name, b->at.class->name));
}

bool ht_nccl_reach(struct ht_hang_devices *devices, struct ht_lineup *queue, struct ht_task *task)
{
    const struct ht_nccl_channel *channel = task->channel;
    struct ht_nccl_meeting *meeting = task->meeting;

    if (meeting)
        return !meeting->lacking && !meeting->is_odd;

    bool receives = channel->way == HT_NCCL_FROM;
    uint64_t key[] = {(uintptr_t)channel->member->comm, sequence_of(task),
                      channel->way ? (uint32_t)rank_of(task, receives) : UINT64_MAX,
                      channel->way ? (uint32_t)rank_of(task, !receives) : UINT64_MAX};
    meeting = task->meeting =
        ht_dict_add(&devices->nccl->meetings, key, sizeof key, sizeof *meeting);
    for (int32_t n = 0; !meeting->arrivals.count && n < participants(task); n++)
        meeting->lacking += !has_finished(devices->nccl, task, n);
    HT_PUSH(meeting->arrivals, (struct arrival){queue, task});
    meeting->is_odd |= !is_alike(task, meeting->arrivals.items[0].task);
    meeting->lacking -= meeting->lacking > 0;
    if (meeting->lacking || meeting->is_odd)
        return false;
    HT_EACH (arrival, meeting->arrivals)
        HT_PUSH(devices->runnable, arrival->queue);
    return true;
}

/* One that never joined may still be in the trace, as the rank of that number. */
static struct ht_party *party_of(struct ht_hang *hang, const struct ht_nccl_comm *comm,
                                 int32_t rank)
{
    if (rank >= 0 && rank < comm->size && comm->members[rank])
        return hang->of_process.items[comm->members[rank]->process->index];
    return ht_party_of_rank(hang, comm->has_job_ranks ? rank : HT_NO_RANK);
}

void ht_nccl_link_task(struct ht_hang *hang, struct ht_party *party, const struct ht_task *task)
{
    struct ht_nccl_meeting *meeting = task->meeting;
    const struct ht_task *first = meeting->arrivals.items[0].task;
    bool is_usual = is_alike(task, first);
    struct ht_party **absent = &meeting->absent[!is_usual];

    if (!*absent) {
        size_t mark = ++hang->marks;

        *absent = ht_party_new(hang, HT_PARTY_SET);
        HT_EACH (arrival, meeting->arrivals) {
            if (is_alike(arrival->task, first) == is_usual)
                arrival->task->channel->member->mark = mark;
        }
        for (int32_t n = 0; n < participants(task); n++) {
            const struct ht_nccl_member *member = participant(task, n);

            if ((!member || member->mark != mark) && !has_finished(hang->devices->nccl, task, n))
                ht_party_await(*absent,
                               party_of(hang, task->channel->member->comm, rank_of(task, n)));
        }
    }
    ht_party_await(party, *absent);
    if (meeting->is_odd)
        ht_party_note(party, task->at, "the members disagree: here it is %llu elements of",
                      (unsigned long long)task->count);
    else
        ht_party_note(party, task->at, "to take part in");
}

/* A shrinking waits for the parent's ranks that it keeps. */
static void await_kept(struct ht_hang *hang, struct ht_nccl_comm *comm,
                       const struct ht_nccl_comm *parent)
{
    bool *accounted = ht_zalloc((size_t)parent->size + 1);

    HT_EACH (rank, comm->excluded)
        accounted[HT_MIN((uint32_t)*rank, (uint32_t)parent->size)] = true;
    HT_EACH (member, comm->joined) {
        if ((*member)->parent)
            accounted[HT_MIN((uint32_t)(*member)->parent->rank, (uint32_t)parent->size)] = true;
    }
    for (int32_t rank = 0; rank < parent->size; rank++) {
        if (!accounted[rank])
            ht_party_await(comm->absent, party_of(hang, parent, rank));
    }
    free(accounted);
}

/* The ranks that have yet to make the call which created `member`. */
static struct ht_party *absent_from(struct ht_hang *hang, const struct ht_nccl_member *member)
{
    const struct ht_nccl_member *parent = member->parent;
    bool is_split = parent && !member->comm->excluded.count;
    struct ht_nccl_comm *comm = is_split ? parent->comm : member->comm;
    struct ht_party **absent = is_split ? &comm->unsplit : &comm->absent;

    if (*absent)
        return *absent;
    *absent = ht_party_new(hang, HT_PARTY_SET);
    if (parent && !is_split) {
        await_kept(hang, comm, parent->comm);
        return *absent;
    }
    for (int32_t rank = 0; rank < comm->size; rank++) {
        if (!comm->members[rank] || (parent && comm->members[rank]->splits < parent->splits))
            ht_party_await(*absent, party_of(hang, comm, rank));
    }
    return *absent;
}

bool ht_nccl_link_joining(struct ht_hang *hang, const struct ht_traced_thread *thread)
{
    const struct ht_nccl_thread *state =
        ht_dict_find(&hang->devices->nccl->threads, &thread->index, sizeof(size_t));
    struct ht_party *party = ht_actor_of(hang, thread)->party;

    if (!state || !state->joining.count)
        return false;
    HT_EACH (member, state->joining)
        ht_party_await(party, absent_from(hang, *member));
    party->what = party->awaits.count ? "to join the communicator" : "";
    return party->awaits.count;
}

void ht_nccl_meetings_free(struct ht_hang_nccl *nccl)
{
    HT_EACH (meeting, nccl->meetings.values)
        free(((struct ht_nccl_meeting *)*meeting)->arrivals.items);
    ht_dict_free(&nccl->meetings);
}
