/*
 * CUPTI, loaded at run time. It gives true device times, of graph nodes and page migrations too,
 * and is the only way to see the calls of a statically linked CUDA runtime.
 */
#ifndef HT_BACKENDS_CUDA_CUPTI_H
#define HT_BACKENDS_CUDA_CUPTI_H

#include "backends/gpu/pairs.h"

/* Call once the driver is initialised. */
void ht_cupti_start(void);

/* Whether CUPTI times what is launched now. Otherwise event pairs must. */
bool ht_cupti_times_device(void);

/* Reports all that has finished, since the process is about to exit or exec. */
void ht_cupti_drain(void);
void ht_cupti_forked(void);

/* A kernel has exactly one record. The others may have any number. */
enum ht_cupti_launch { HT_CUPTI_KERNEL, HT_CUPTI_GRAPH, HT_CUPTI_TRANSFER };

/* Bracket a driver call that launches work. The records of one that is `paired` are ignored. */
void ht_cupti_launching(const struct ht_call *call, uintptr_t stream, bool paired);
void ht_cupti_launched(bool ok, enum ht_cupti_launch kind, uint64_t bytes);

/* Whether a static CUDA runtime is of the major version before the model's. */
bool ht_cuda_runtime_is_older(void);

/* Bracket a call into the shared CUDA runtime, which CUPTI then need not report. */
void ht_cupti_runtime_wrapped(bool inside);

#endif
