/* Matching the messages that are still in flight when the trace ends. */
#include "analysis/mpi/channels.h"

/* The channels with sends are listed in two orders, so that any wildcard's are together in one. */
enum { BY_SOURCE, BY_TAG };

static int compare_destinations(struct ht_mpi_address a, struct ht_mpi_address b)
{
    if (a.comm->id != b.comm->id)
        return HT_ORDER(a.comm->id, b.comm->id);
    return a.comm != b.comm ? HT_ORDER((uintptr_t)a.comm, (uintptr_t)b.comm)
                            : HT_ORDER(a.destination, b.destination);
}

/* HT_MPI_ANY is less than any rank or tag, so a wildcard comes just before what it covers. */
static int compare_addresses(struct ht_mpi_address a, struct ht_mpi_address b, int list)
{
    int destinations = compare_destinations(a, b);
    int sources = HT_ORDER(a.source, b.source), tags = HT_ORDER(a.tag, b.tag);

    if (destinations)
        return destinations;
    return (list == BY_TAG && tags) || !sources ? tags : sources;
}

static struct ht_mpi_address address_at(const void *item)
{
    return (*(struct ht_mpi_channel *const *)item)->address;
}

static int compare_by_source(const void *a, const void *b)
{
    return compare_addresses(address_at(a), address_at(b), BY_SOURCE);
}

static int compare_by_tag(const void *a, const void *b)
{
    return compare_addresses(address_at(a), address_at(b), BY_TAG);
}

static bool covers(struct ht_mpi_address wanted, struct ht_mpi_address offered)
{
    return compare_destinations(wanted, offered) == 0 &&
           (wanted.source == HT_MPI_ANY || wanted.source == offered.source) &&
           (wanted.tag == HT_MPI_ANY || wanted.tag == offered.tag);
}

/* A walk through the channels that a receive could take a message from. */
struct search {
    struct ht_mpi_address wanted;
    const ht_mpi_channels *offers;
    size_t next;
};

static struct search search_for(const struct ht_mpi_job *job, struct ht_mpi_address wanted)
{
    int list = wanted.source == HT_MPI_ANY && wanted.tag != HT_MPI_ANY ? BY_TAG : BY_SOURCE;
    struct search search = {wanted, &job->offers[list], 0};

    for (size_t end = search.offers->count; search.next < end;) {
        size_t middle = (search.next + end) / 2;

        if (compare_addresses(search.offers->items[middle]->address, wanted, list) < 0)
            search.next = middle + 1;
        else
            end = middle;
    }
    return search;
}

/* The next channel with a message to spare, or NULL. */
static struct ht_mpi_channel *next_offer(struct search *search)
{
    while (search->next < search->offers->count &&
           covers(search->wanted, search->offers->items[search->next]->address)) {
        struct ht_mpi_channel *channel = search->offers->items[search->next++];

        if (channel->sends.count > channel->receives.count)
            return channel;
    }
    return NULL;
}

bool ht_mpi_message_waiting(const struct ht_mpi_job *job, const struct ht_mpi_op *probe)
{
    struct search search = search_for(job, ht_mpi_address_of(probe));

    return next_offer(&search);
}

/* A wildcard receive with no status takes what is to spare, which is a guess if there is choice. */
static void guess(struct ht_mpi_job *job, struct ht_mpi_channel *wild)
{
    struct search search = search_for(job, wild->address);
    struct ht_mpi_channel *offer = next_offer(&search);
    struct search ahead = search;
    bool choice = next_offer(&ahead);

    for (; offer && wild->receives.count; offer = next_offer(&search)) {
        offer->in_doubt |= choice;
        while (wild->receives.count && offer->sends.count > offer->receives.count) {
            struct ht_mpi_op *op = ht_mpi_channel_remove(ht_mpi_first(&wild->receives));

            op->source = offer->address.source;
            op->source -= op->source >= op->comm->first_size ? op->comm->first_size : 0;
            op->source_tag = offer->address.tag;
            ht_mpi_channel_add(job, op);
        }
    }
}

/* The operations at the longer end of a channel, in order. The caller frees `items`. */
static ht_mpi_ops list_longer_end(struct ht_mpi_channel *channel)
{
    struct ht_heap *longer =
        channel->sends.count > channel->receives.count ? &channel->sends : &channel->receives;
    ht_mpi_ops ops = {0};

    for (struct ht_mpi_op *op; (op = ht_mpi_first(longer)); ht_heap_remove(longer, &op->in_channel))
        HT_PUSH(ops, op);
    HT_EACH (op, ops)
        ht_heap_add(longer, &(*op)->in_channel, (*op)->order);
    return ops;
}

/* One that was cancelled and never asked about is taken to have gone, unless it has a partner. */
static void settle(struct ht_mpi_job *job, struct ht_mpi_channel *channel)
{
    ht_mpi_ops ops = list_longer_end(channel);

    HT_EACH (op, ops) {
        if ((*op)->cancelling && channel->sends.count != channel->receives.count) {
            channel->in_doubt = true;
            ht_mpi_drop(job, ht_mpi_channel_remove(*op));
        }
    }
    free(ops.items);
    while (channel->sends.count && channel->receives.count)
        ht_mpi_match_first(job, channel);
}

void ht_mpi_messages_finish(struct ht_mpi_job *job)
{
    HT_EACH (each, job->channels.values) {
        struct ht_mpi_channel *channel = *each;

        /* So that sorting, and the search for offers, may read it when the channel is empty. */
        channel->address.comm->references++;
        if (channel->sends.count) {
            HT_PUSH(job->offers[BY_SOURCE], channel);
            HT_PUSH(job->offers[BY_TAG], channel);
        }
    }
    HT_SORT(job->offers[BY_SOURCE], compare_by_source);
    HT_SORT(job->offers[BY_TAG], compare_by_tag);

    /* The choosier a wildcard, the sooner it takes its pick. */
    for (int wildness = 1; wildness <= 2; wildness++) {
        HT_EACH (each, job->channels.values) {
            struct ht_mpi_address address = ((struct ht_mpi_channel *)*each)->address;

            if ((address.source == HT_MPI_ANY) + (address.tag == HT_MPI_ANY) == wildness)
                guess(job, *each);
        }
    }
    HT_EACH (channel, job->channels.values)
        settle(job, *channel);
    HT_EACH (channel, job->channels.values) {
        ht_mpi_ops ops = list_longer_end(*channel);

        HT_EACH (op, ops)
            HT_MPI_TELL(job, unmatched, *op);
        free(ops.items);
    }
}
