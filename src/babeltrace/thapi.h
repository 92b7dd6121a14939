/* What is remembered of THAPI's calls, to give names and places to its device times. */
#ifndef HT_BABELTRACE_THAPI_H
#define HT_BABELTRACE_THAPI_H

#include "babeltrace/conversion.h"

enum { HT_OMPT_SCOPE_BEGIN = 1, HT_OMPT_SCOPE_END };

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

    struct ht_dict itt_starts; /* by ITT event, the starts that have no end yet */

    /* OpenMP: the team that it works for, and when that ended; and the teams of its own tasks. */
    uint64_t team, dismissed_ns;
    HT_VECTOR(uint64_t) teams_led; /* 0 for a task in which it is a worker */
};

enum ht_thapi_fact {
    HT_FACT_KERNEL_NAME,
    HT_FACT_DEVICE_OF,
    HT_FACT_TYPE_SIZE,
    HT_FACT_DEVICE,
    HT_FACT_DEVICE_COUNT,
    HT_FACT_WORK,
    HT_FACT_EVENT_NAME,
};

struct ht_thapi {
    struct ht_dict threads, facts, plans, data_operations;
    uint64_t last_range;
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

/* A copy of a field's text, which lasts as the conversion does. */
const char *ht_thapi_text(struct ht_thapi *thapi, const bt_field *field);

/* When an OpenMP callback with that endpoint counts as having happened. */
uint64_t ht_thapi_openmp_time(struct ht_thapi *thapi, struct ht_thapi_thread *thread,
                              const struct ht_arrival *arrival, uint64_t endpoint);

/* Ends the ITT events that a thread has left open. */
void ht_thapi_finish_itt(struct ht_conversion *conversion, struct ht_thapi_thread *thread);

/* Each of these looks at an event, and returns whether it has been replaced by events of ours. */
bool ht_thapi_take_itt(struct ht_conversion *conversion, struct ht_thapi_thread *thread,
                       const struct ht_arrival *arrival, const char *function);
bool ht_thapi_take_data_operation(struct ht_conversion *conversion,
                                  const struct ht_thapi_thread *thread,
                                  const struct ht_arrival *arrival);
bool ht_thapi_take_device(struct ht_conversion *conversion, struct ht_thapi_thread *thread,
                          const struct ht_arrival *arrival);

#endif
