/* Our own calls into HIP, and what they tell of its devices. Any thread may call. */
#ifndef HT_BACKENDS_HIP_RUNTIME_H
#define HT_BACKENDS_HIP_RUNTIME_H

#include "backends/hip/hip.h"

#define HT_HIP_VERSION(major, minor) ((major)*10000000 + (minor)*100000)

/* Set by ht_hip_survey. */
extern struct ht_hip_runtime {
    int version;
    uint32_t device_count;
} ht_hip_runtime;

/* Starts the runtime, and asks it about itself. Call it between the next two. It acts once. */
void ht_hip_survey(void);

/*
 * These bracket our calls, which then leave the thread's last error as it was, and are hidden from
 * the program's profiler. Before HIP 7 each call replaces the last error, even with a success, so
 * call only before a call of the program's, or after one that succeeded.
 */
int ht_hip_enter(void);
void ht_hip_leave(int state);
bool ht_hip_call_is_ours(void);

/* Whether the program had an error that it has not fetched, at ht_hip_enter. */
bool ht_hip_error_is_unfetched(void);

/* The device of a stream, or -1 if there is no such stream. It needs no bracket. */
int ht_hip_stream_device(uintptr_t stream);

/* Makes a device the thread's current one. Returns the one that was, to pass here afterwards. */
int ht_hip_switch_device(int device);

/*
 * Activity records name a GPU by its node in the kernel driver. This gives HIP's number for it.
 * `expected` is the device that the work was launched on. It makes no call into HIP.
 */
uint32_t ht_hip_node_device(uint32_t node, uint32_t expected);

/* Writes the event for some work, after its device's description. It makes no call into HIP. */
void ht_hip_report(const struct ht_gpu_work *work, const struct ht_gpu_place *place,
                   const struct ht_launch *launch, const struct ht_device_times *times);

void ht_hip_runtime_forked(void);

/* In events.c. */
extern struct ht_gpu_driver ht_hip_events;

#endif
