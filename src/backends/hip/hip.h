/* What HIP's notes call. Device times come from event pairs. */
#ifndef HT_BACKENDS_HIP_HIP_H
#define HT_BACKENDS_HIP_HIP_H

#include "backends/gpu/pairs.h"
#include "generated/hip.h"

extern const struct ht_backend ht_hip_backend;

/* `name` must last as long as `function` can be launched, as the compiler's names do. */
void ht_hip_name_function(uintptr_t function, const char *name);

void ht_hip_begin(struct ht_gpu_pair *pair, const struct ht_call *call, uintptr_t stream);
void ht_hip_kernel(const struct ht_gpu_pair *pair, bool ok, uintptr_t function,
                   const uint32_t sizes[6], uint64_t shared_bytes);
void ht_hip_collect(bool thoroughly);
void ht_hip_device_reset(void);

const char *ht_hip_copy_name(hipMemcpyKind kind);

/* Replaces what hipGetProcAddress found with a stub, if it is a function of ours by that name. */
void ht_hip_wrap_address(const char *name, void **address);

static inline uint32_t ht_hip_groups(uint32_t items, uint32_t group)
{
    return group ? (items + group - 1) / group : 0;
}

#endif
