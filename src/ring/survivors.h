/* The events that outlive --ring's dropping of those around them. */
#ifndef HT_RING_SURVIVORS_H
#define HT_RING_SURVIVORS_H

#include "reader/fields.h"

struct ht_old_event {
    struct ht_packet packet; /* the header of the one that it was in */
    uint64_t index;
    struct ht_record record; /* its class is NULL if there is no such event */
};

/* A whole call, an entry that is still open, or an instant. */
struct ht_survivor {
    struct ht_old_event first, exit;
    unsigned holds;  /* how many reasons there are to keep it */
    bool is_request; /* it is kept for a request of its own, and has its `holds` already */
    bool expendable; /* only so many of these are kept */
};

typedef HT_VECTOR(struct ht_survivor *) ht_survivors;

/* Adds those of a stream's events that may matter later, in the order in which they end. */
void ht_survivors_gather(struct ht_trace *trace, const struct ht_stream *stream,
                         ht_survivors *candidates);

/* Sets `holds`, given the candidates of each stream of one host. */
void ht_survivors_choose(const ht_survivors *streams, size_t count);

void ht_survivor_free(struct ht_survivor *survivor);
void ht_survivors_free(ht_survivors *survivors);

#endif
