/*
 * Aligning hosts' clocks. Each message says that one host's time, once shifted, comes before
 * another's. Those bounds are gathered, and then met by shifts that change as slowly as they can.
 */
#ifndef HT_ANALYSIS_CLOCKS_CLOCKS_H
#define HT_ANALYSIS_CLOCKS_CLOCKS_H

#include "reader/trace.h"

/* No clock is taken to drift from another by more than 2^-this, which is about 0.1%. */
#define HT_MOST_DRIFT 10

/* Each time is by its own host's clock. */
struct ht_bound {
    uint64_t sent_ns, arrived_ns;
};

/* What one host sent to another, less the bounds that follow from others however clocks drift. */
struct ht_link {
    size_t from, to; /* among the trace's hosts */
    HT_VECTOR(struct ht_bound) bounds;
};

struct ht_links {
    struct ht_dict links;
    size_t reference; /* the host of the lowest rank */
    bool broken;      /* by the clocks as they are, something arrives before it is sent */
};

/* Reads the whole trace, and leaves it as it was. */
void ht_links_gather(struct ht_links *links, struct ht_trace *trace);
void ht_links_free(struct ht_links *links);

/* Sets the hosts' shifts. Returns false, having set none, if no shifts meet all the bounds. */
bool ht_links_solve(const struct ht_links *links, struct ht_trace *trace);

#endif
