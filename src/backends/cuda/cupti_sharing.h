/*
 * What the notes of CUPTI call, as the program's own profiler uses it. CUPTI serves one user at a
 * time, so we lend it at the program's first call, and take it back when the program is done.
 */
#ifndef HT_BACKENDS_CUDA_CUPTI_SHARING_H
#define HT_BACKENDS_CUDA_CUPTI_SHARING_H

#include "schema/base.h"

/* Bracket each such call. `function` is the one that is being called. */
void ht_cupti_program_enters(const void *function);
void ht_cupti_program_returns(void);

/* These two put callbacks of ours in front of the program's. */
void ht_cupti_program_subscribes(uintptr_t *callback);
void ht_cupti_program_sets_buffers(uintptr_t *request, uintptr_t *complete);

void ht_cupti_program_subscribed(uintptr_t subscriber, uintptr_t callback);
void ht_cupti_program_unsubscribed(void);
void ht_cupti_program_finalized(void);
void ht_cupti_program_wants_callbacks(uint32_t domain);
void ht_cupti_program_sets_clock(uintptr_t clock);
void ht_cupti_program_sets_kind(uint32_t kind, bool enabled);

/* The program reads hardware counters, and keeps CUPTI until it finalises it. */
void ht_cupti_program_counts(void);

#endif
