/*
 * Matching sends with receives. A wildcard receive joins its channel only once its status is seen,
 * and holds back later receives that it could precede.
 */
#include "analysis/mpi/channels.h"

static struct ht_mpi_channel *find(const struct ht_mpi_job *job, struct ht_mpi_address address)
{
    return ht_dict_find(&job->channels, &address, sizeof address);
}

static bool is_wild(struct ht_mpi_address address)
{
    return address.source == HT_MPI_ANY || address.tag == HT_MPI_ANY;
}

struct ht_mpi_address ht_mpi_address_of(const struct ht_mpi_op *op)
{
    int32_t other = op->source == HT_MPI_ANY ? HT_MPI_ANY : ht_mpi_peer_member(op, op->source);

    if (op->kind == HT_MPI_SEND)
        return (struct ht_mpi_address){op->comm, other, op->member, op->tag};
    return (struct ht_mpi_address){op->comm, op->member, other, op->source_tag};
}

static struct ht_heap *end_for(const struct ht_mpi_op *op)
{
    return op->kind == HT_MPI_SEND ? &op->channel->sends : &op->channel->receives;
}

struct ht_mpi_channel *ht_mpi_channel_add(struct ht_mpi_job *job, struct ht_mpi_op *op)
{
    struct ht_mpi_address address = ht_mpi_address_of(op);

    op->channel = ht_dict_add(&job->channels, &address, sizeof address, sizeof *op->channel);
    op->channel->address = address;
    ht_heap_add(end_for(op), &op->in_channel, op->order);
    return op->channel;
}

struct ht_mpi_op *ht_mpi_channel_remove(struct ht_mpi_op *op)
{
    ht_heap_remove(end_for(op), &op->in_channel);
    op->channel = NULL;
    return op;
}

static bool has_receive_before(const struct ht_mpi_channel *channel, uint64_t order)
{
    return channel->receives.count && channel->receives.least->key < order;
}

/* The channel of an earlier wildcard receive that may have taken this one's next message. */
static struct ht_mpi_channel *rival(const struct ht_mpi_job *job,
                                    const struct ht_mpi_channel *channel)
{
    for (unsigned wild = 1; wild < 4 && job->wildcards; wild++) {
        struct ht_mpi_address address = channel->address;

        address.source = wild & 1 ? HT_MPI_ANY : address.source;
        address.tag = wild & 2 ? HT_MPI_ANY : address.tag;

        struct ht_mpi_channel *other = find(job, address);
        if (other && has_receive_before(other, channel->receives.least->key))
            return other;
    }
    return NULL;
}

/* Whether it can no longer fail or be cancelled. */
static bool is_settled(const struct ht_mpi_channel *channel, const struct ht_mpi_op *op)
{
    if (op->state == HT_MPI_DONE)
        return true;
    /* A matched probe has no buffer until MPI_Mrecv. */
    if (op->cancelling || !(op->sent.used || op->received.used))
        return false;
    return op->kind == HT_MPI_SEND ? op->posted.end_ns
                                   : op->state == HT_MPI_DETACHED || op->order < channel->last_done;
}

void ht_mpi_match_first(struct ht_mpi_job *job, struct ht_mpi_channel *channel)
{
    struct ht_mpi_op *send = ht_mpi_channel_remove(ht_mpi_first(&channel->sends));
    struct ht_mpi_op *receive = ht_mpi_channel_remove(ht_mpi_first(&channel->receives));
    int64_t bytes = ht_mpi_size_of(&send->sent.type, send->sent.count);
    struct ht_mpi_match match = {send, receive,
                                 (uint64_t)(bytes < 0 ? HT_MAX(receive->arrived, 0) : bytes),
                                 !channel->in_doubt && !send->comm->world->lacks};

    send->matched = receive->matched = true;
    HT_MPI_TELL(job, matched, &match);
    ht_mpi_drop(job, send);
    ht_mpi_drop(job, receive);
}

/* Makes what matches it can. An empty channel is freed, unless others still wait for it. */
static void advance(struct ht_mpi_job *job, struct ht_mpi_channel *channel)
{
    if (channel->awaited)
        ht_heap_remove(&channel->awaited->waiting, &channel->in_waiting);
    channel->awaited = NULL;
    while (!channel->awaited && channel->sends.count && channel->receives.count &&
           is_settled(channel, ht_mpi_first(&channel->sends)) &&
           is_settled(channel, ht_mpi_first(&channel->receives))) {
        if ((channel->awaited = rival(job, channel)))
            ht_heap_add(&channel->awaited->waiting, &channel->in_waiting,
                        channel->receives.least->key);
        else
            ht_mpi_match_first(job, channel);
    }
    if (!channel->sends.count && !channel->receives.count && !channel->waiting.count) {
        struct ht_mpi_address address = channel->address;

        ht_dict_remove(&job->channels, &address, sizeof address);
    }
}

/* Looks only at the channels that the wildcard receives which are left no longer hold back. */
static void let_go(struct ht_mpi_job *job, struct ht_mpi_channel *wild)
{
    while (wild->waiting.count && !has_receive_before(wild, wild->waiting.least->key))
        advance(job, HT_HEAP_LEAST(wild->waiting, struct ht_mpi_channel, in_waiting));
    advance(job, wild);
}

bool ht_mpi_is_misaddressed(const struct ht_mpi_op *op)
{
    bool receives = op->kind != HT_MPI_SEND;

    if (op->kind == HT_MPI_COLLECTIVE || !op->comm)
        return op->null_comm;
    return (op->tag < 0 && !(receives && op->tag == HT_MPI_ANY)) ||
           (ht_mpi_peer_member(op, op->peer) < 0 && !(receives && op->peer == HT_MPI_ANY));
}

void ht_mpi_message_post(struct ht_mpi_job *job, struct ht_mpi_op *op)
{
    int32_t other = ht_mpi_peer_member(op, op->source);

    /* With calls missing, the nth send is not the nth, and what is left over would pile up. */
    if (!op->comm || op->comm->world->lacks || ht_mpi_is_misaddressed(op) ||
        (op->source != HT_MPI_ANY && (other < 0 || ht_mpi_is_untraced(job, op->comm, other))))
        return;
    job->wildcards += is_wild(ht_mpi_channel_add(job, ht_mpi_hold(op))->address);
}

void ht_mpi_message_update(struct ht_mpi_job *job, struct ht_mpi_op *op,
                           struct ht_mpi_status status)
{
    if (!op->channel)
        return;

    struct ht_mpi_channel *channel = op->channel, *wild = NULL;
    bool withdrawn = op->state == HT_MPI_WITHDRAWN;
    if (is_wild(channel->address)) {
        /* MPICH 4.0 leaves the status of MPI_Isendrecv unset. */
        bool fits = status.known && status.source >= 0 && status.tag >= 0 &&
                    (op->source == HT_MPI_ANY || op->source == status.source) &&
                    (op->tag == HT_MPI_ANY || op->tag == status.tag);

        if (!withdrawn && !fits)
            return;
        wild = channel;
        job->wildcards--;
        ht_mpi_channel_remove(op);
        if (!withdrawn) {
            op->source = status.source;
            op->source_tag = status.tag;
            ht_mpi_message_post(job, op);
        }
        channel = op->channel;
        ht_mpi_drop(job, op);
    } else if (withdrawn) {
        ht_mpi_drop(job, ht_mpi_channel_remove(op));
    }
    if (channel && op->kind == HT_MPI_RECEIVE && op->state == HT_MPI_DONE)
        channel->last_done = HT_MAX(channel->last_done, op->order);
    if (channel)
        advance(job, channel);
    if (wild)
        let_go(job, wild);
}

void ht_mpi_messages_free(struct ht_mpi_job *job)
{
    HT_EACH (each, job->channels.values) {
        struct ht_mpi_channel *channel = *each;

        while (channel->sends.count)
            ht_mpi_drop(job, ht_mpi_channel_remove(ht_mpi_first(&channel->sends)));
        while (channel->receives.count)
            ht_mpi_drop(job, ht_mpi_channel_remove(ht_mpi_first(&channel->receives)));
    }
    ht_dict_free(&job->channels);
    for (size_t i = 0; i < HT_COUNT(job->offers); i++)
        free(job->offers[i].items);
}
