/* What a program tells the stand-in's device to do, in place of machine code. */
#ifndef TESTS_HSA_KERNEL_H
#define TESTS_HSA_KERNEL_H

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

struct kernel_arguments {
    uint64_t ticks;    /* how long it takes, in tens of nanoseconds */
    hsa_signal_t gate; /* if there is one, it does not start before this is 0 */
    long runs;         /* counted by the device */
    long order;        /* of its last run, among all the kernels that the device has run */
};

/* The rest is in ROCm 10's hsa_ext_amd.h, which no package has. */

/* hsa_amd_queue_create_desc_t, for a compute queue. */
struct queue_description {
    uint16_t version, flags;
    uint8_t engine_type, reserved_header[3];
    uint32_t queue_size_bytes, priority;
    void (*callback)(hsa_status_t status, hsa_queue_t *source, void *data);
    void *callback_data;
    hsa_queue_t *queue;
    const uint32_t *cu_mask;
    uint32_t type, private_segment_size, cu_mask_count, compute_reserved[3], traffic_class;
    uint8_t reserved[20];
};

/* hsa_amd_ext_kernel_dispatch_packet_t */
#define EXT_KERNEL_DISPATCH 3
struct clustered_packet {
    uint16_t header;
    uint8_t amd_format, setup;
    uint16_t workgroup_size[3], reserved0;
    uint32_t cluster_count_x;
    uint16_t cluster_count_y, cluster_count_z;
    uint8_t cluster_size[3], perf_hint;
    uint32_t private_segment_size, group_segment_size;
    uint64_t kernel_object;
    void *kernarg_address;
    hsa_signal_t dep_signal, completion_signal;
};

hsa_status_t hsa_amd_queue_create(hsa_agent_t agent, struct queue_description *descs,
                                  uint32_t num_descs);
hsa_status_t hsa_amd_counted_queue_acquire(hsa_agent_t agent, hsa_queue_type_t type,
                                           hsa_amd_queue_priority_t priority, void *callback,
                                           void *data, uint64_t flags, hsa_queue_t **queue);

/* The stand-in's own: a queue's priority, and the first word of its mask of compute units. */
void standin_queue_settings(const hsa_queue_t *queue, uint32_t *priority, uint32_t *mask);

/* The stand-in's own: runs before the next free returns, and may be given the freed address. */
void standin_after_next_free(void (*function)(void));

#endif
