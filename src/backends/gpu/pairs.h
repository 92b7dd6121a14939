/*
 * Timing work on a stream by recording an event on either side of it, for CUDA and HIP. Where the
 * driver refuses, blocks or gives times that cannot be, the work is counted as lost, and one
 * warning says why. Events are made and recorded on the launching thread, and read on a worker.
 */
#ifndef HT_BACKENDS_GPU_PAIRS_H
#define HT_BACKENDS_GPU_PAIRS_H

#include "backends/gpu/work.h"
#include "capture/worker.h"

/* What both runtimes answer about an event that the device has not reached. */
#define HT_GPU_NOT_READY 600

struct ht_gpu_driver {
    const char *api, *title; /* as in "hip" and "HIP" */

    /* Bracket our calls, so that the program sees no error or broken capture of our making. */
    int (*enter)(void);
    void (*leave)(int state);

    /* Fills in the place. Returns false if the stream is capturing, and so runs nothing now. */
    bool (*locate)(struct ht_gpu_place *place);

    /* These return the runtime's own status, which is 0 for a success. */
    int (*create)(uintptr_t *event, const struct ht_gpu_place *place);
    int (*record)(uintptr_t event, uintptr_t stream);
    int (*query)(uintptr_t event);
    int (*elapsed)(float *ms, uintptr_t from, uintptr_t to);
    const char *(*status_name)(int status); /* may be NULL, or return NULL */

    void (*report)(const struct ht_gpu_work *work, const struct ht_gpu_place *place,
                   const struct ht_launch *launch, const struct ht_device_times *times);

    struct ht_worker poller; /* its job calls ht_gpu_poll */

    /* The rest starts as zero. */
    struct ht_gpu_context *_Atomic contexts;
    _Atomic bool warned, warned_of_blocking, given_up;
    _Atomic bool wants_all; /* the next poll looks at every pair, however many are unfinished */
    _Atomic unsigned slow_answers; /* in a row */
};

/* One launch, between the hooks before and after it. */
struct ht_gpu_pair {
    struct ht_gpu_timing *timing; /* NULL if it is not timed */
    const struct ht_call *call;
};

void ht_gpu_begin(struct ht_gpu_pair *pair, struct ht_gpu_driver *driver,
                  const struct ht_call *call, uintptr_t stream);

/* `work` is NULL if the launch failed. */
void ht_gpu_end(const struct ht_gpu_pair *pair, const struct ht_gpu_work *work);

static inline void ht_gpu_transfer(const struct ht_gpu_pair *pair, bool ok, const char *name,
                                   uint64_t bytes)
{
    ht_gpu_end(pair, ok ? &(struct ht_gpu_work){.name = name, .bytes = bytes} : NULL);
}

/* Has the poller report what has finished. It waits for that, though not long, and for no device.
 */
void ht_gpu_collect(struct ht_gpu_driver *driver, bool thoroughly);
void ht_gpu_poll(struct ht_gpu_driver *driver);

/* Drops the events of a destroyed context, or with a `context` of 0, of all on the device. */
void ht_gpu_forget(struct ht_gpu_driver *driver, uintptr_t context, uint32_t device);

#endif
