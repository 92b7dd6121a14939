/* What the reader needs of the layers above it to open a trace of several hosts. See `aids`. */
#ifndef HT_READER_AIDS_H
#define HT_READER_AIDS_H

#include "reader/trace.h"
#include "util/registry.h"

/* Either may be NULL. */
struct ht_reader_aid {
    /*
     * Has the hosts that are still running copy their rings, and then their page, into a folder of
     * their name in a new one. Returns the new one, for the caller to remove and free; or NULL.
     */
    char *(*fetch_rings)(const ht_paths *hosts);

    /* Sets the hosts' `shifts`. */
    void (*align)(struct ht_trace *trace);
};

#endif
