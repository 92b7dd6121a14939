/* The live allocations of each API: who owns each, and how many references it has. */
#ifndef HT_BUFFER_ALLOCATIONS_H
#define HT_BUFFER_ALLOCATIONS_H

#include "buffer/causes.h"

/* Whether any context wants allocations, or the copies whose ends they tell. */
bool ht_allocations_wanted(void);

/*
 * The serial number of the allocation at an address or handle, with its agent; or 0. A release asks
 * as it begins, since another thread may be given the same address before the release returns.
 */
uint64_t ht_allocations_identify(const char *api, uint64_t address, hetrace_agent_t *agent);

/*
 * Takes what a call that succeeded did to memory, and sends `memory` if that was an allocation or
 * the last release of one. The record has the call's times, address and bytes, and the agent.
 * `serial` is that of the allocation that the call retained or released.
 */
void ht_allocations_change(struct ht_cause *cause, const struct ht_meaning *meaning,
                           hetrace_memory_record_t *memory, uint64_t serial);

/* The agent of the API's allocation that holds an address. `api` is that of an event's class. */
hetrace_agent_t ht_allocations_owner(const char *api, uint64_t address);

#endif
