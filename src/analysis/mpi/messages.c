/*
 * Matching sends with receives. Messages with one communicator, source, destination and tag form a
 * channel, in which the nth send meets the nth receive in the order of posting. A wildcard receive
 * joins its channel only once its status is seen, and holds back later ones that it could precede.
 */
#include "analysis/mpi/parts.h"

/* Source and destination are places in the communicator. Source and tag may be HT_MPI_ANY. */
struct address {
    struct ht_mpi_comm *comm;
    int64_t destination;
    int32_t source, tag;
};

struct ht_mpi_queue {
    struct ht_mpi_op *first, *last;
    size_t count;
    struct ht_mpi_channel *channel;
};

struct ht_mpi_channel {
    struct address address;
    struct ht_mpi_queue sends, receives;
    uint64_t last_done;                  /* the order of the latest receive to be complete */
    HT_VECTOR(struct address) held_back; /* by this one's wildcard receives */
    bool is_held, in_doubt;
};

static struct ht_mpi_channel *find(const struct ht_mpi_job *job, struct address address)
{
    return ht_dict_find(&job->channels, &address, sizeof address);
}

static bool is_wild(struct address address)
{
    return address.source == HT_MPI_ANY || address.tag == HT_MPI_ANY;
}

static struct address address_of(const struct ht_mpi_op *op)
{
    int32_t other = op->source == HT_MPI_ANY ? HT_MPI_ANY : ht_mpi_peer_member(op, op->source);

    if (op->kind == HT_MPI_SEND)
        return (struct address){op->comm, other, op->member, op->tag};
    return (struct address){op->comm, op->member, other, op->source_tag};
}

static struct ht_mpi_channel *insert(struct ht_mpi_job *job, struct ht_mpi_op *op)
{
    struct address address = address_of(op);
    struct ht_mpi_channel *channel =
        ht_dict_add(&job->channels, &address, sizeof address, sizeof *channel);
    struct ht_mpi_queue *queue = op->kind == HT_MPI_SEND ? &channel->sends : &channel->receives;

    channel->address = address;
    queue->channel = channel;
    op->later = queue->first && queue->first->order > op->order ? queue->first : NULL;
    op->earlier = op->later ? NULL : queue->last;
    while (op->earlier && op->earlier->order > op->order) {
        op->later = op->earlier;
        op->earlier = op->earlier->earlier;
    }
    *(op->earlier ? &op->earlier->later : &queue->first) = op;
    *(op->later ? &op->later->earlier : &queue->last) = op;
    op->queue = queue;
    queue->count++;
    return channel;
}

static struct ht_mpi_op *take_out(struct ht_mpi_op *op)
{
    *(op->earlier ? &op->earlier->later : &op->queue->first) = op->later;
    *(op->later ? &op->later->earlier : &op->queue->last) = op->earlier;
    op->queue->count--;
    op->queue = NULL;
    return op;
}

/* The channel of an earlier wildcard receive that may have taken this one's next message. */
static struct ht_mpi_channel *rival(const struct ht_mpi_job *job,
                                    const struct ht_mpi_channel *channel)
{
    for (unsigned wild = 1; wild < 4 && job->wildcards; wild++) {
        struct address address = channel->address;

        address.source = wild & 1 ? HT_MPI_ANY : address.source;
        address.tag = wild & 2 ? HT_MPI_ANY : address.tag;

        struct ht_mpi_channel *other = find(job, address);
        if (other && other->receives.first &&
            other->receives.first->order < channel->receives.first->order)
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

static void match_first(struct ht_mpi_job *job, struct ht_mpi_channel *channel)
{
    struct ht_mpi_op *send = take_out(channel->sends.first);
    struct ht_mpi_op *receive = take_out(channel->receives.first);
    int64_t bytes = ht_mpi_size_of(&send->sent.type, send->sent.count);
    struct ht_mpi_match match = {send, receive,
                                 (uint64_t)(bytes < 0 ? HT_MAX(receive->arrived, 0) : bytes),
                                 !channel->in_doubt && !send->comm->world->lacks};

    send->matched = receive->matched = true;
    HT_MPI_TELL(job, matched, &match);
    ht_mpi_drop(job, send);
    ht_mpi_drop(job, receive);
}

/* Makes what matches it can. An empty channel is freed. */
static void advance(struct ht_mpi_job *job, struct ht_mpi_channel *channel)
{
    while (!channel->is_held && channel->sends.first && channel->receives.first &&
           is_settled(channel, channel->sends.first) &&
           is_settled(channel, channel->receives.first)) {
        struct ht_mpi_channel *other = rival(job, channel);

        channel->is_held = other;
        if (other)
            HT_PUSH(other->held_back, channel->address);
        else
            match_first(job, channel);
    }
    if (!channel->sends.first && !channel->receives.first) {
        struct address address = channel->address;

        free(channel->held_back.items);
        ht_dict_remove(&job->channels, &address, sizeof address);
    }
}

static void let_go(struct ht_mpi_job *job, struct ht_mpi_channel *wild)
{
    __typeof__(wild->held_back) held = wild->held_back;

    memset(&wild->held_back, 0, sizeof held);
    advance(job, wild);
    HT_EACH (address, held) {
        struct ht_mpi_channel *channel = find(job, *address);

        if (channel) {
            channel->is_held = false;
            advance(job, channel);
        }
    }
    free(held.items);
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
    job->wildcards += is_wild(insert(job, ht_mpi_hold(op))->address);
}

void ht_mpi_message_update(struct ht_mpi_job *job, struct ht_mpi_op *op,
                           struct ht_mpi_status status)
{
    if (!op->queue)
        return;

    struct ht_mpi_channel *channel = op->queue->channel, *wild = NULL;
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
        take_out(op);
        if (!withdrawn) {
            op->source = status.source;
            op->source_tag = status.tag;
            ht_mpi_message_post(job, op);
        }
        channel = op->queue ? op->queue->channel : NULL;
        ht_mpi_drop(job, op);
    } else if (withdrawn) {
        ht_mpi_drop(job, take_out(op));
    }
    if (channel && op->kind == HT_MPI_RECEIVE && op->state == HT_MPI_DONE)
        channel->last_done = HT_MAX(channel->last_done, op->order);
    if (channel)
        advance(job, channel);
    if (wild)
        let_go(job, wild);
}

static bool covers(struct address wanted, struct address offered)
{
    return (wanted.source == HT_MPI_ANY || wanted.source == offered.source) &&
           (wanted.tag == HT_MPI_ANY || wanted.tag == offered.tag);
}

/* Puts channels to one destination together. */
static int compare_addresses(struct address a, struct address b)
{
    if (a.comm->id != b.comm->id)
        return HT_ORDER(a.comm->id, b.comm->id);
    return a.comm != b.comm ? HT_ORDER((uintptr_t)a.comm, (uintptr_t)b.comm)
                            : HT_ORDER(a.destination, b.destination);
}

static int compare_channels(const void *a, const void *b)
{
    return compare_addresses((*(struct ht_mpi_channel *const *)a)->address,
                             (*(struct ht_mpi_channel *const *)b)->address);
}

/* The next channel, from `*at` on, with a message to spare that a receive could take. */
static struct ht_mpi_channel *next_offer(const struct ht_mpi_job *job, struct address wanted,
                                         size_t *at)
{
    while (*at < job->offers.count) {
        struct ht_mpi_channel *channel = job->offers.items[(*at)++];

        if (compare_addresses(channel->address, wanted) != 0)
            break;
        if (channel->sends.count > channel->receives.count && covers(wanted, channel->address))
            return channel;
    }
    *at = job->offers.count;
    return NULL;
}

static size_t first_offer(const struct ht_mpi_job *job, struct address wanted)
{
    size_t low = 0;

    for (size_t high = job->offers.count; low < high;) {
        size_t middle = (low + high) / 2;

        if (compare_addresses(job->offers.items[middle]->address, wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool ht_mpi_message_waiting(const struct ht_mpi_job *job, const struct ht_mpi_op *probe)
{
    struct address wanted = address_of(probe);

    return next_offer(job, wanted, &(size_t){first_offer(job, wanted)});
}

/* A wildcard receive with no status takes what is to spare, which is a guess if there is choice. */
static void guess(struct ht_mpi_job *job, struct ht_mpi_channel *wild)
{
    size_t at = first_offer(job, wild->address);
    struct ht_mpi_channel *offer = next_offer(job, wild->address, &at);
    bool choice = next_offer(job, wild->address, &(size_t){at});

    for (; offer && wild->receives.first; offer = next_offer(job, wild->address, &at)) {
        offer->in_doubt |= choice;
        while (wild->receives.first && offer->sends.count > offer->receives.count) {
            struct ht_mpi_op *op = take_out(wild->receives.first);

            op->source = offer->address.source;
            op->source -= op->source >= op->comm->first_size ? op->comm->first_size : 0;
            op->source_tag = offer->address.tag;
            insert(job, op);
        }
    }
}

/* One that was cancelled and never asked about is taken to have gone, unless it has a partner. */
static void settle(struct ht_mpi_job *job, struct ht_mpi_channel *channel)
{
    struct ht_mpi_queue *longer =
        channel->sends.count > channel->receives.count ? &channel->sends : &channel->receives;

    for (struct ht_mpi_op *op = longer->first, *next; op; op = next) {
        next = op->later;
        if (op->cancelling && channel->sends.count != channel->receives.count) {
            channel->in_doubt = true;
            ht_mpi_drop(job, take_out(op));
        }
    }
    while (channel->sends.first && channel->receives.first)
        match_first(job, channel);
}

void ht_mpi_messages_finish(struct ht_mpi_job *job)
{
    HT_EACH (each, job->channels.values) {
        struct ht_mpi_channel *channel = *each;

        /* So that sorting, and the search for offers, may read it when the channel is empty. */
        channel->address.comm->references++;
        if (channel->sends.first)
            HT_PUSH(job->offers, channel);
    }
    HT_SORT(job->offers, compare_channels);

    /* The choosier a wildcard, the sooner it takes its pick. */
    for (int wildness = 1; wildness <= 2; wildness++) {
        HT_EACH (each, job->channels.values) {
            struct address address = ((struct ht_mpi_channel *)*each)->address;

            if ((address.source == HT_MPI_ANY) + (address.tag == HT_MPI_ANY) == wildness)
                guess(job, *each);
        }
    }
    HT_EACH (channel, job->channels.values)
        settle(job, *channel);
    HT_EACH (each, job->channels.values) {
        struct ht_mpi_channel *channel = *each;

        for (struct ht_mpi_op *op = channel->sends.first ? channel->sends.first
                                                         : channel->receives.first;
             op; op = op->later)
            HT_MPI_TELL(job, unmatched, op);
    }
}

void ht_mpi_messages_free(struct ht_mpi_job *job)
{
    HT_EACH (each, job->channels.values) {
        struct ht_mpi_channel *channel = *each;

        while (channel->sends.first)
            ht_mpi_drop(job, take_out(channel->sends.first));
        while (channel->receives.first)
            ht_mpi_drop(job, take_out(channel->receives.first));
        free(channel->held_back.items);
    }
    ht_dict_free(&job->channels);
    free(job->offers.items);
}
