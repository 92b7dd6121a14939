/* What the parts of the sampler share. Its two threads call these under one lock. */
#ifndef HT_INSPECT_SAMPLER_H
#define HT_INSPECT_SAMPLER_H

#include "capture/process.h"
#include "inspect/probe.h"
#include "inspect/recording.h"

struct ht_sampler_state {
    uint64_t period_ns;
    int poller;              /* has the probe of each thread, with the thread for its data */
    _Atomic uint64_t closed; /* how many watched threads have been freed */
    struct ht_images images;
};

extern struct ht_sampler_state ht_sampling;

struct ht_watched {
    struct ht_subject *subject;
    pid_t tid;
    struct ht_own_id process; /* the ids that the program knows, and its calls carry */
    pid_t own_tid;
    int statistics, syscall; /* its open files in /proc */
    struct ht_probe probe;
    bool refused; /* the probe could not be opened */
    uint64_t python_state;

    /* Its CPU time and how often it was scheduled, at the last tick. */
    uint64_t cpu_ns, turns;
    int64_t owed_ns; /* the CPU time that no sample stands for yet */

    /* If it was waiting then: where, and for how many periods that are not yet in the trace. */
    uint32_t waiting_stack, waiting_count;
    uint64_t waiting_ns;

    uint32_t number; /* in the trace, or 0 */
    char name[HT_THREAD_NAME];
    uint64_t named_ns;
};

/* `is_new` if all its CPU time so far belongs to this program. */
void ht_watched_open(struct ht_watched *thread, struct ht_subject *subject, pid_t tid, bool is_new);
void ht_watched_close(struct ht_watched *thread);

/* Looks at it, `periods` after the last time. Returns false if it has ended. */
bool ht_watched_tick(struct ht_watched *thread, uint32_t periods);

/* Records what its probe has. Returns the CPU of the last sample if that ran Python, else -1. */
int ht_watched_collect(struct ht_watched *thread);

/* The program and its descendants. */
void ht_family_add(pid_t pid);
void ht_family_tick(uint32_t periods);
void ht_family_close(void);

/* Describes what is new of a stack in the trace, and returns its number. */
uint32_t ht_store_stack(const ht_frames *frames);
void ht_store_sample(struct ht_watched *thread, uint32_t stack, uint32_t count,
                     uint64_t monotonic_ns, bool waiting);

/* If the table of stacks has grown too large, empties it and returns true. */
bool ht_store_trim(void);

#endif
