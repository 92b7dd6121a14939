/*
 * CUPTI, loaded at run time. It gives true device times, of graph nodes and page migrations too,
 * and is the only way to see the calls of a statically linked CUDA runtime.
 */
#ifndef HT_BACKENDS_CUDA_CUPTI_H
#define HT_BACKENDS_CUDA_CUPTI_H

#include "backends/gpu/pairs.h"

/* Call once the driver is initialised. */
void ht_cupti_start(void);

/* CUPTI takes one user. The program wants it, so event pairs take over. */
void ht_cupti_yield(void);

bool ht_cupti_times_device(void);
void ht_cupti_finish(void);
void ht_cupti_forked(void);

/* A kernel has exactly one record. The others may have any number. */
enum ht_cupti_launch { HT_CUPTI_KERNEL, HT_CUPTI_GRAPH, HT_CUPTI_TRANSFER };

/* Bracket a driver call that launches work. */
void ht_cupti_launching(const struct ht_call *call, uintptr_t stream);
void ht_cupti_launched(bool ok, enum ht_cupti_launch kind, uint64_t bytes);

/* Bracket a call into the shared CUDA runtime, which CUPTI then need not report. */
void ht_cupti_runtime_wrapped(bool inside);

void ht_cuda_report(const struct ht_gpu_work *work, const struct ht_gpu_place *place,
                    const struct ht_launch *launch, const struct ht_device_times *times);

/* Between the files of this back end. */
struct CUpti_CallbackData;
void ht_cupti_on_runtime_call(const struct CUpti_CallbackData *data);
void ht_cupti_on_launch_call(uint32_t id, uint32_t runtime_id, uintptr_t context);
void ht_cupti_on_record(const void *record, uint64_t (*to_ticks)(uint64_t ns));
void ht_cupti_retire_finished(void);
void ht_cupti_retire_all(void);

void ht_cupti_give_buffer(uint8_t **records, size_t *size, size_t *most_records);
void ht_cupti_free_buffer(uint8_t *records);

/* How many buffers CUPTI has been given, and how many from the first on it has all given back. */
struct ht_cupti_buffers {
    uint64_t given, back;
};
struct ht_cupti_buffers ht_cupti_buffers(void);

#endif
