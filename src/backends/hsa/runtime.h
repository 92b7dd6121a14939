/* The runtime as a tool sees it: the entries of its tables that we use, and its agents. */
#ifndef HT_BACKENDS_HSA_RUNTIME_H
#define HT_BACKENDS_HSA_RUNTIME_H

#include "backends/hsa/hooks.h"
#include "backends/hsa/hsa.h"
#include "capture/device.h"

/* From hsa_api_trace.h, which is C++ and so gives no model. `size` is what it calls minor_id. */
struct ht_hsa_version {
    uint32_t major, size, step, reserved;
};

struct ht_hsa_table {
    struct ht_hsa_version version;
    void *entries[];
};

/* In ticks of the runtime's system clock. */
struct ht_hsa_times {
    uint64_t start, end;
};

typedef void ht_hsa_packet_writer(const void *packets, uint64_t count);
typedef void ht_hsa_interceptor(const void *packets, uint64_t count, uint64_t first_id, void *data,
                                ht_hsa_packet_writer *write);
typedef hsa_status_t ht_hsa_queue_maker(struct hsa_agent_t agent, uint32_t size, uint32_t type,
                                        void *callback, void *data, uint32_t private_bytes,
                                        uint32_t group_bytes, struct hsa_queue_t **queue);
typedef hsa_status_t ht_hsa_batch_queue_maker(struct hsa_agent_t agent,
                                              struct hsa_amd_queue_create_desc_t *descriptions,
                                              uint32_t count);

/* The entries as we found them: the runtime's, or an earlier tool's. */
extern struct ht_hsa_entries {
    ht_hsa_queue_maker *queue_create, *intercept_create;
    ht_hsa_batch_queue_maker *batch_create; /* NULL in a runtime without hsa_amd_queue_create */
    hsa_status_t (*intercept_register)(struct hsa_queue_t *, ht_hsa_interceptor *, void *);
    hsa_status_t (*queue_destroy)(struct hsa_queue_t *);
    hsa_status_t (*signal_destroy)(struct hsa_signal_t);
    hsa_status_t (*profile_queue)(struct hsa_queue_t *, int);
    hsa_status_t (*profile_copies)(bool);
    hsa_status_t (*dispatch_time)(struct hsa_agent_t, struct hsa_signal_t, struct ht_hsa_times *);
    hsa_status_t (*copy_time)(struct hsa_signal_t, struct ht_hsa_times *);
    bool tool_makes_queues, tool_makes_batches; /* that entry is an earlier tool's */
} ht_hsa_next;

struct ht_hsa_agent {
    struct hsa_agent_t handle;
    bool is_gpu;
    uint32_t number;    /* among the GPUs; 0 for any other agent */
    uint32_t driver_id; /* the kernel's name for a GPU, or 0 if the runtime does not say */
    struct ht_device_clock clock;
};

/* agents.c. The list changes only while the runtime loads its tools. */
hsa_status_t ht_hsa_agents_load(void);
struct ht_hsa_agent *ht_hsa_agents(size_t *count);
struct ht_hsa_agent *ht_hsa_agent_find(struct hsa_agent_t handle);
uint64_t ht_hsa_ns(uint64_t ticks);

/* Tells the trace which hardware a GPU is, the first time that it is called with the number. */
void ht_hsa_describe_gpu(struct hsa_agent_t agent, uint32_t number);

/* offer.c: whether the user asked for device timing, and the runtime has called us. */
bool ht_hsa_accept_load(void);

/* names.c. The name lasts. */
const char *ht_hsa_kernel_name(uint64_t kernel_object);
void ht_hsa_names_forked(void);

/* queue_creation.c. Both take the place of the runtime's entries. */
ht_hsa_queue_maker ht_hsa_queue_create;
ht_hsa_batch_queue_maker ht_hsa_batch_create;

/* queues.c. The first needs an intercepting queue. The next two replace the runtime's entries. */
hsa_status_t ht_hsa_queue_watch(struct hsa_queue_t *handle, struct ht_hsa_agent *agent);
hsa_status_t ht_hsa_queue_destroy(struct hsa_queue_t *handle);
hsa_status_t ht_hsa_profile_queue(struct hsa_queue_t *handle, int enable);
void ht_hsa_queues_drain(void);
void ht_hsa_queues_unload(void);
void ht_hsa_queues_forked(void);

/* copies.c. The last takes the place of the runtime's entry. */
hsa_status_t ht_hsa_copies_load(void);
hsa_status_t ht_hsa_profile_copies(bool enable);

/* scratch.c. It is told the GPU of each queue, and NULL once the queue is destroyed. */
void ht_hsa_scratch_load(struct ht_hsa_table *events);
void ht_hsa_scratch_locate(const struct hsa_queue_t *queue, const struct ht_hsa_agent *agent);
void ht_hsa_scratch_forked(void);

/* kfd.c */
void ht_hsa_kfd_load(void);
void ht_hsa_kfd_drain(void);
void ht_hsa_kfd_unload(void);
void ht_hsa_kfd_forked(void);

#endif
