/* What the notes of CUDA's driver call. Device times come from CUPTI, or else from event pairs. */
#ifndef HT_BACKENDS_CUDA_CUDA_H
#define HT_BACKENDS_CUDA_CUDA_H

#include "backends/cuda/cupti.h"
#include "generated/cuda.h"

extern const struct ht_backend ht_cuda_backend;

/* Replaces what cuGetProcAddress found with a stub for the form of the function that it is. */
void ht_cuda_wrap_address(void *look_up, const char *name, void **address, int version,
                          uint64_t flags);

void ht_cuda_name_function(CUfunction function, const char *name);
void ht_cuda_alias_function(CUfunction function, CUkernel kernel);

void ht_cuda_begin(struct ht_gpu_pair *pair, const struct ht_call *call, uintptr_t stream);
void ht_cuda_kernel(const struct ht_gpu_pair *pair, bool ok, CUfunction function,
                    const uint32_t sizes[6], uint64_t shared_bytes);
void ht_cuda_graph(const struct ht_gpu_pair *pair, bool ok);
void ht_cuda_transfer(const struct ht_gpu_pair *pair, bool ok, const char *name, uint64_t bytes);

void ht_cuda_collect(bool thoroughly);
void ht_cuda_context_gone(CUcontext context);
void ht_cuda_primary_released(CUdevice device, bool reset);

/* Bracket our own calls, which would break any thread's capture in the global mode. */
int ht_cuda_relax_capture_mode(void);
void ht_cuda_restore_capture_mode(int mode);

void ht_cuda_report(const struct ht_gpu_work *work, const struct ht_gpu_place *place,
                    const struct ht_launch *launch, const struct ht_device_times *times);

/* Records which hardware a device is, the first time. */
void ht_cuda_describe(uint32_t device);
void ht_cuda_devices_forked(void);

/* Each tells tools where a new allocation lies. */
void ht_cuda_allocated(CUdeviceptr address);
void ht_cuda_allocated_at(CUmemLocationType type, int id);

#endif
