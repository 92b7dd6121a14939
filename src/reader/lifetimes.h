/* Each process of a run from its start to its end, as the hosts' process logs tell it. */
#ifndef HT_READER_LIFETIMES_H
#define HT_READER_LIFETIMES_H

#include "reader/trace.h"

/* A signal on its way to a process. `sender` is NULL if it came from outside the run. */
struct ht_sent_signal {
    int number;
    int32_t sender_pid;
    const struct ht_lifetime *sender;
    uint64_t time_ns;
};

/* It goes on across exec. Times are on the trace's clock. */
struct ht_lifetime {
    size_t index; /* from 0; a parent comes before its children */
    const struct ht_host *host;
    int32_t pid, parent_pid, rank;
    const char *name;           /* of the latest program that it ran; NULL if that is not known */
    struct ht_lifetime *parent; /* NULL if the run does not have it */
    HT_VECTOR(struct ht_lifetime *) children; /* in the order of their starts */
    bool is_launched;                         /* it is a launcher's own program */
    bool is_stopped;                          /* when it was last looked at */
    HT_VECTOR(struct ht_sent_signal) signals; /* the first of each number */
    uint32_t group_signals;                   /* a bit for each signal that was sent to its group */

    uint64_t start_ns, executed_ns; /* the second is when it began its latest program */
    bool is_reaped;                 /* its parent has seen it end, so the rest is known */
    uint64_t reaped_ns;
    int status, signal; /* one of them is 0 */
};

/* Zero is empty. */
struct ht_lifetimes {
    HT_VECTOR(struct ht_lifetime *) all;
    struct ht_dict by_pid;
    struct ht_dict early_signals; /* by pid: those sent to a child before it had logged its start */
    struct ht_map names;
    uint64_t lost; /* entries that could not be written, or are damaged */
};

/* Adds a host's processes. A trace of format 1 has none, nor has another tool's. */
void ht_lifetimes_read(struct ht_lifetimes *lifetimes, const struct ht_host *host);

/* The process that had this pid at that time, or NULL. */
struct ht_lifetime *ht_lifetimes_find(const struct ht_lifetimes *lifetimes,
                                      const struct ht_host *host, int32_t pid, uint64_t time_ns);

void ht_lifetimes_free(struct ht_lifetimes *lifetimes);

#endif
