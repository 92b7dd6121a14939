/* What is remembered of THAPI's calls, to give names and places to its device times. */
#ifndef HT_BABELTRACE_THAPI_H
#define HT_BABELTRACE_THAPI_H

#include "babeltrace/conversion.h"

/* A thread's latest call. */
struct ht_thapi_call {
    const struct ht_event_class *class;
    uint64_t id, time_ns;
    uint64_t queue, bytes;
    const char *kernel; /* NULL if it launches none */
    uint64_t device;    /* the API's handle, or CUDA's ordinal */
};

struct ht_thapi_thread {
    struct ht_built_thread *built;
    struct ht_source_host *host;
    struct ht_thapi_call call;
    const char *name_given; /* to the kernel that the call makes */
    uint64_t device_given;  /* to the queue or context that it makes */
    uint64_t context_device;
    bool asks_world_rank;
};

enum ht_thapi_fact {
    HT_FACT_KERNEL_NAME,
    HT_FACT_DEVICE_OF,
    HT_FACT_TYPE_SIZE,
    HT_FACT_DEVICE,
    HT_FACT_DEVICE_COUNT,
    HT_FACT_WORK,
};

struct ht_thapi {
    struct ht_dict threads, facts, plans;
    struct ht_map texts;
    ht_bytes scratch;
};

struct ht_thapi_key {
    const struct ht_built_process *process;
    uint64_t fact, handle;
};

/* What is known of a handle in the thread's process; `size` zero bytes at first. */
void *ht_thapi_fact(struct ht_thapi *thapi, const struct ht_thapi_thread *thread,
                    enum ht_thapi_fact fact, uint64_t handle, size_t size);

/* Adds one of this build's events. */
void ht_thapi_add(struct ht_conversion *conversion, const struct ht_thapi_thread *thread,
                  const char *name, uint64_t time_ns, const struct ht_value *values, size_t count);

/* Looks at an event that is no call. Returns whether it has been replaced by events of ours. */
bool ht_thapi_take_device(struct ht_conversion *conversion, struct ht_thapi_thread *thread,
                          const struct ht_arrival *arrival);

#endif
