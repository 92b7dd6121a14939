/* One thread's open calls. Only that thread uses them, with signal handlers kept out. */
#ifndef HT_BUFFER_CALLS_H
#define HT_BUFFER_CALLS_H

#include "buffer/causes.h"

/* Zero has no calls. */
struct ht_calls {
    HT_VECTOR(struct frame) frames;
    HT_VECTOR(hetrace_argument_t) arguments; /* of the open calls, end to end */
    HT_VECTOR(char) texts;
    HT_VECTOR(uint8_t) event;
    HT_VECTOR(uint64_t) externals[HT_MAX_CONTEXTS];
    HT_VECTOR(struct undecided) undecided;

    /* Of the innermost call, if that has returned and its hook has yet to say the agent. */
    hetrace_memory_record_t allocation;
    bool awaits_agent;
};

/* Call once, before the rest. */
void ht_calls_start(const struct ht_tap_host *host);

/* Returns whether the trace may have the event too. */
bool ht_calls_take(struct ht_calls *thread, const struct ht_meaning *meaning,
                   const struct ht_tapped *tapped);

/* Sends the allocation that awaits its agent, if there is one. */
void ht_calls_allocated(struct ht_calls *thread, hetrace_agent_t agent);

/* Finishes with the calls that have returned, as their back ends have nothing more to say. */
void ht_calls_settle(struct ht_calls *thread);

void ht_calls_free(struct ht_calls *thread);

#endif
