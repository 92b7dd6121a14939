/* The live allocations of each API: who owns each, and how many references it has. */
#ifndef HT_BUFFER_ALLOCATIONS_H
#define HT_BUFFER_ALLOCATIONS_H

#include "buffer/causes.h"

/* Whether any context wants allocations, or the copies whose ends they tell. */
bool ht_allocations_wanted(void);

/*
 * Takes what a call that succeeded did to memory, and sends `memory` if that was an allocation or
 * the last release of one. The record has the call's times, address and bytes, and a new agent.
 */
void ht_allocations_change(struct ht_cause *cause, const struct ht_meaning *meaning,
                           hetrace_memory_record_t *memory);

/* The agent of the API's allocation that holds an address. `api` is that of an event's class. */
hetrace_agent_t ht_allocations_owner(const char *api, uint64_t address);

#endif
