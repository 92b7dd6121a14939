/* Making each GPU queue that the program asks for as one whose packets pass through us. */
#include "backends/hsa/runtime.h"

/* HSA_AMD_QUEUE_CREATE_DESC_VERSION, of the description in the model. */
#define DESCRIPTION_VERSION 1

static struct ht_hsa_agent *timed_gpu(struct hsa_agent_t handle)
{
    struct ht_hsa_agent *agent = ht_hsa_times_device() ? ht_hsa_agent_find(handle) : NULL;

    return agent && agent->is_gpu ? agent : NULL;
}

/* The cooperative queue is shared, and an intercepting one would take it for its own. */
static bool can_intercept(uint32_t type)
{
    return type != HSA_QUEUE_TYPE_COOPERATIVE;
}

/* `status` is that of the attempt to intercept the queue. */
static void hand_over(const struct hsa_queue_t *queue, const struct ht_hsa_agent *agent,
                      uint32_t type, hsa_status_t status)
{
    ht_hsa_scratch_locate(queue, agent);
    if (!can_intercept(type))
        ht_warn("an HSA queue is cooperative, so its kernels are not timed");
    else if (status)
        ht_warn("an HSA queue could not be intercepted (error %#x), so its kernels are not timed",
                status);
}

hsa_status_t ht_hsa_queue_create(struct hsa_agent_t handle, uint32_t size, uint32_t type,
                                 void *callback, void *data, uint32_t private_bytes,
                                 uint32_t group_bytes, struct hsa_queue_t **queue)
{
    struct ht_hsa_agent *agent = timed_gpu(handle);
    bool eligible = agent && can_intercept(type);
    hsa_status_t intercepting = HSA_STATUS_ERROR;

    if (eligible && !ht_hsa_next.tool_makes_queues) {
        intercepting = ht_hsa_next.intercept_create(handle, size, type, callback, data,
                                                    private_bytes, group_bytes, queue);
        if (!intercepting && (intercepting = ht_hsa_queue_watch(*queue, agent)))
            ht_hsa_next.queue_destroy(*queue);
    }
    if (intercepting) {
        hsa_status_t status = ht_hsa_next.queue_create(handle, size, type, callback, data,
                                                       private_bytes, group_bytes, queue);
        if (!agent || status)
            return status;
    }

    /* Another tool keeps the queue that it made, and we join it if that one intercepts. */
    if (eligible && ht_hsa_next.tool_makes_queues)
        intercepting = ht_hsa_queue_watch(*queue, agent);
    hand_over(*queue, agent, type, intercepting);
    return HSA_STATUS_SUCCESS;
}

static hsa_status_t apply_settings(struct hsa_queue_t *queue,
                                   const struct hsa_amd_queue_create_desc_t *description)
{
    hsa_status_t status = HSA_STATUS_SUCCESS;

    if (description->priority != HSA_AMD_QUEUE_PRIORITY_NORMAL)
        status = ht_hsa_real.hsa_amd_queue_set_priority(queue, description->priority);
    if (!status && description->engine_compute_cu_mask_count)
        status = ht_hsa_real.hsa_amd_queue_cu_set_mask(
            queue, description->engine_compute_cu_mask_count,
            (const uint32_t *)description->engine_compute_cu_mask);
    return status == HSA_STATUS_CU_MASK_REDUCED ? HSA_STATUS_SUCCESS : status;
}

/*
 * No intercepting queue can be made from a description, so a like one takes the plain queue's
 * place. Its ring is in the host's memory, whatever the description's flags say.
 */
static hsa_status_t replace(struct hsa_amd_queue_create_desc_t *description,
                            struct ht_hsa_agent *agent)
{
    struct hsa_queue_t *queue;
    hsa_status_t status = ht_hsa_next.intercept_create(
        agent->handle, description->queue_size_bytes / sizeof(struct hsa_kernel_dispatch_packet_t),
        description->engine_compute_type, (void *)description->callback,
        (void *)description->callback_data, description->engine_compute_private_segment_size,
        UINT32_MAX, &queue);

    if (status)
        return status;
    if ((status = apply_settings(queue, description)) ||
        (status = ht_hsa_queue_watch(queue, agent))) {
        ht_hsa_next.queue_destroy(queue);
        return status;
    }
    ht_hsa_next.queue_destroy((struct hsa_queue_t *)description->queue);
    description->queue = (uintptr_t)queue;
    return HSA_STATUS_SUCCESS;
}

static void take_over(struct hsa_amd_queue_create_desc_t *description, struct ht_hsa_agent *agent)
{
    uint32_t type = description->engine_compute_type;
    hsa_status_t status = HSA_STATUS_SUCCESS;

    if (can_intercept(type))
        status = ht_hsa_next.tool_makes_batches
                     ? ht_hsa_queue_watch((struct hsa_queue_t *)description->queue, agent)
                     : replace(description, agent);
    hand_over((struct hsa_queue_t *)description->queue, agent, type, status);
}

/* The runtime goes first, so that it judges each description. Some may fail, and the rest stand. */
hsa_status_t ht_hsa_batch_create(struct hsa_agent_t handle,
                                 struct hsa_amd_queue_create_desc_t *descriptions, uint32_t count)
{
    struct ht_hsa_agent *agent = timed_gpu(handle);
    uint32_t known = 0;

    /* A later version may have another size. The runtime clears only the queues that it gets to. */
    while (agent && descriptions && known < count &&
           descriptions[known].version == DESCRIPTION_VERSION)
        descriptions[known++].queue = 0;

    hsa_status_t status = ht_hsa_next.batch_create(handle, descriptions, count);
    for (struct hsa_amd_queue_create_desc_t *each = descriptions;
         known && each < descriptions + known; each++) {
        if (each->queue && each->engine_type == HSA_AMD_QUEUE_ENGINE_COMPUTE)
            take_over(each, agent);
        else if (each->queue)
            ht_hsa_untimed(true, "copies on the program's own SDMA queues");
    }
    if (agent && descriptions && known < count)
        ht_hsa_untimed(!status || count - known > 1,
                       "kernels on HSA queues of an unknown description");
    return status;
}
