/* What HSA's wrappers call. Any thread may call each. */
#ifndef HT_BACKENDS_HSA_HOOKS_H
#define HT_BACKENDS_HSA_HOOKS_H

#include "capture/unit.h"
#include "generated/hsa.h"

struct ht_hsa_work;

extern const struct ht_backend ht_hsa_backend;

/* Before and after hsa_init: names us to the runtime as a tool, and checks that it took us. */
void ht_hsa_offer_tool(void);
void ht_hsa_initialized(bool ok);

void ht_hsa_name_kernels(bool ok, struct hsa_executable_t executable);

/* Reports kernels that have finished, and waits for none. */
void ht_hsa_collect(void);

/* Each may put a signal of ours in `completion`. What it returns goes to ht_hsa_copy_end. */
struct ht_hsa_work *ht_hsa_copy_begin(const struct ht_call *call, struct hsa_agent_t to,
                                      struct hsa_agent_t from, uint64_t bytes,
                                      struct hsa_signal_t *completion);
struct ht_hsa_work *ht_hsa_rect_begin(const struct ht_call *call, struct hsa_agent_t agent,
                                      uint32_t direction, const struct hsa_dim3_t *range,
                                      struct hsa_signal_t *completion);
void ht_hsa_copy_end(struct ht_hsa_work *work, bool ok);

/* Tells tools which agent has the pool that memory came from. */
void ht_hsa_allocated(bool ok, uint64_t pool);

/* After a call that made work which cannot be timed. `work` is for the warning. */
void ht_hsa_untimed(bool ok, const char *work);
void ht_hsa_batch_copied(bool ok, const struct hsa_amd_memory_copy_op_t *copies, uint32_t count);

/* 0 if `range` cannot be read. */
uint64_t ht_hsa_volume(const struct hsa_dim3_t *range);

#endif
