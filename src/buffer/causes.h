/* The calls that records belong to, from each one's entry until its id retires. */
#ifndef HT_BUFFER_CAUSES_H
#define HT_BUFFER_CAUSES_H

#include "buffer/tools.h"

struct ht_cause {
    uint64_t id;
    int32_t tid;
    uint32_t contexts; /* those that were started at its entry */
    uint32_t carried;  /* those that have had a record of it */
    uint32_t holders;
    hetrace_agent_t source, destination; /* of a copy, by the allocations that it names */
    uint64_t externals[HT_MAX_CONTEXTS];
};

/* Completes a record, and sends it to those of the cause's contexts that want it. */
void ht_cause_send(struct ht_cause *cause, hetrace_record_t *record, const char *text,
                   size_t length);

void ht_cause_retire(struct ht_cause *cause);

/* A cause of device work is shared among threads. It retires when its last holder lets go. */
void ht_causes_share(const struct ht_cause *cause);
void ht_causes_hold(uint64_t id);
void ht_causes_let_go(uint64_t id);

/* Copies a shared cause, if there is one with that id. */
bool ht_causes_find(uint64_t id, struct ht_cause *cause);

/* Adds to the shared cause what was sent through a copy of it. */
void ht_causes_update(const struct ht_cause *copy);

void ht_causes_retire_all(void);
void ht_causes_before_fork(void);
void ht_causes_after_fork(bool in_child);

#endif
