/*
 * One kernel or copy in flight. The device writes its times into the completion signal, which the
 * program may reuse the moment it fires, so each piece of work is given a signal of ours.
 */
#ifndef HT_BACKENDS_HSA_WORK_H
#define HT_BACKENDS_HSA_WORK_H

#include "backends/hsa/runtime.h"

struct ht_hsa_work {
    struct ht_hsa_work *next; /* for whichever list holds it */
    struct hsa_signal_t signal, theirs;
    struct ht_launch launch;
    uint64_t queued;
    struct ht_hsa_agent *agent;
    const char *name;
    uint32_t grid[3], block[3], cluster[3], shared_bytes, private_bytes; /* of a kernel */

    /* Of a copy. */
    uint64_t bytes;
    uint32_t peers[2]; /* equal, unless it is from one GPU to another */
    bool refused;      /* the runtime did not start it */

    /* work.c's own. */
    struct ht_hsa_work *made_before;
    _Atomic uint32_t holders;
    uint32_t generation;
    uint64_t last_end;
};

/* Work whose signal is 1, held by the caller. NULL, with the loss counted, if none can be had. */
struct ht_hsa_work *ht_hsa_work_take(struct ht_hsa_agent *agent, const char *name);
void ht_hsa_work_release(struct ht_hsa_work *work);

/* Counts work as lost. The first time, it warns that the runtime refused, as in "to do this". */
void ht_hsa_work_lost(const char *request, hsa_status_t status);

/* To be followed by ht_device_settled on its `launch`. */
void ht_hsa_work_launched(struct ht_hsa_work *work, const struct ht_call *call);

/* Puts the runtime's answer on the trace's clock, or counts the loss and returns false. */
bool ht_hsa_work_times(struct ht_hsa_work *work, hsa_status_t status, struct ht_hsa_times ticks,
                       struct ht_device_times *times);

/* From now on the program's questions about the times in `theirs` are answered from `work`. */
void ht_hsa_work_stands_for(struct ht_hsa_work *work, struct hsa_signal_t theirs);

/* Ends that, as the signal is put to another use. */
void ht_hsa_signal_reused(struct hsa_signal_t theirs);

/* These take the place of the runtime's entries. */
hsa_status_t ht_hsa_signal_destroy(struct hsa_signal_t signal);
hsa_status_t ht_hsa_dispatch_time(struct hsa_agent_t agent, struct hsa_signal_t signal,
                                  struct ht_hsa_times *times);
hsa_status_t ht_hsa_copy_time(struct hsa_signal_t signal, struct ht_hsa_times *times);

void ht_hsa_works_unload(void);
void ht_hsa_works_forked(void);

#endif
