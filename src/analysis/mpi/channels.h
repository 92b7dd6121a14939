/*
 * Messages with one communicator, source, destination and tag form a channel, in which the nth send
 * meets the nth receive in the order of posting. messages.c matches them while the trace is read,
 * and leftovers.c matches what is left at its end.
 */
#ifndef HT_ANALYSIS_MPI_CHANNELS_H
#define HT_ANALYSIS_MPI_CHANNELS_H

#include "analysis/mpi/parts.h"

/* Source and destination are places in the communicator. Source and tag may be HT_MPI_ANY. */
struct ht_mpi_address {
    struct ht_mpi_comm *comm;
    int64_t destination;
    int32_t source, tag;
};

struct ht_mpi_channel {
    struct ht_mpi_address address;
    struct ht_heap sends, receives; /* by their order */
    uint64_t last_done;             /* the order of the latest receive to be complete */
    bool in_doubt;

    /* A channel waits for one with wildcard receives that were posted before its first receive. */
    struct ht_mpi_channel *awaited;
    struct ht_heap_node in_waiting;
    struct ht_heap waiting; /* for this one, by the order of their first receives */
};

/* NULL if there is none. */
static inline struct ht_mpi_op *ht_mpi_first(const struct ht_heap *ops)
{
    return HT_HEAP_LEAST(*ops, struct ht_mpi_op, in_channel);
}

struct ht_mpi_address ht_mpi_address_of(const struct ht_mpi_op *op);

/* These move a reference to the operation into its channel, and out of it. */
struct ht_mpi_channel *ht_mpi_channel_add(struct ht_mpi_job *job, struct ht_mpi_op *op);
struct ht_mpi_op *ht_mpi_channel_remove(struct ht_mpi_op *op);

void ht_mpi_match_first(struct ht_mpi_job *job, struct ht_mpi_channel *channel);

#endif
