/* Making and destroying the stand-in's queues. */
#include "standin.h"

struct queue queues[QUEUES];

hsa_status_t create_queue(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                          queue_callback *callback, void *data, uint32_t private_size,
                          uint32_t group_size, hsa_queue_t **handle)
{
    struct queue *queue = queues;
    hsa_signal_t doorbell;

    (void)callback, (void)data, (void)private_size, (void)group_size;
    if (!handle || size != SLOTS)
        return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    if (!is_agent(agent) || agent.handle == HOST)
        return HSA_STATUS_ERROR_INVALID_AGENT;
    pthread_mutex_lock(&lock);
    while (queue->live)
        REQUIRE(++queue < queues + QUEUES);
    REQUIRE(!make_signal(0, &doorbell));
    live_signal(doorbell)->doorbell_of = queue;
    *queue = (struct queue){
        {.type = type, .base_address = queue->slots, .doorbell_signal = doorbell, .size = size},
        .live = true,
        .priority = HSA_AMD_QUEUE_PRIORITY_NORMAL,
        .mask = UINT32_MAX};
    for (size_t i = 0; i < SLOTS; i++)
        queue->slots[i].header = HSA_PACKET_TYPE_INVALID;
    pthread_mutex_unlock(&lock);
    *handle = &queue->handle;
    return HSA_STATUS_SUCCESS;
}

hsa_status_t create_intercepting_queue(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                                       queue_callback *callback, void *data, uint32_t private_size,
                                       uint32_t group_size, hsa_queue_t **handle)
{
    hsa_status_t status = fails("intercept") ? HSA_STATUS_ERROR_OUT_OF_RESOURCES
                                             : create_queue(agent, size, type, callback, data,
                                                            private_size, group_size, handle);

    REQUIRE(type != HSA_QUEUE_TYPE_COOPERATIVE);
    if (!status)
        ((struct queue *)*handle)->intercepting = true;
    return status;
}

hsa_status_t register_interceptor(hsa_queue_t *handle, interceptor *function, void *data)
{
    struct queue *queue = (struct queue *)handle;

    if (!queue->intercepting || fails("register"))
        return HSA_STATUS_ERROR_INVALID_QUEUE;
    queue->interceptor = function;
    queue->data = data;
    return HSA_STATUS_SUCCESS;
}

hsa_status_t destroy_queue(hsa_queue_t *handle)
{
    struct queue *queue = (struct queue *)handle;

    if (!queue)
        return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    pthread_mutex_lock(&lock);
    REQUIRE(queue->live);
    for (struct job *job; (job = queue->first); free(job))
        queue->first = job->next;
    live_signal(handle->doorbell_signal)->live = false;
    queue->live = false;
    pthread_mutex_unlock(&lock);
    return HSA_STATUS_SUCCESS;
}

hsa_status_t profile_queue(hsa_queue_t *handle, int enable)
{
    ((struct queue *)handle)->profiled = enable;
    return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_queue_set_priority(hsa_queue_t *handle, hsa_amd_queue_priority_t priority)
{
    if (fails("priority"))
        return HSA_STATUS_ERROR;
    ((struct queue *)handle)->priority = priority;
    return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_queue_cu_set_mask(const hsa_queue_t *handle, uint32_t bits,
                                       const uint32_t *mask)
{
    REQUIRE(bits == 32);
    ((struct queue *)handle)->mask = *mask;
    return (hsa_status_t)HSA_STATUS_CU_MASK_REDUCED;
}

void standin_queue_settings(const hsa_queue_t *handle, uint32_t *priority, uint32_t *mask)
{
    *priority = ((const struct queue *)handle)->priority;
    *mask = ((const struct queue *)handle)->mask;
}

/* As in hsa_ext_amd.cpp: plain queues, made past the tables, and a failure stops no other. */
hsa_status_t create_described_queues(hsa_agent_t agent, struct queue_description *descs,
                                     uint32_t count)
{
    hsa_status_t first_error = descs && count ? 0 : HSA_STATUS_ERROR_INVALID_ARGUMENT;

    for (struct queue_description *d = descs; d && d < descs + count; d++) {
        d->queue = NULL;

        hsa_status_t status =
            d->version != 1
                ? HSA_STATUS_ERROR_INVALID_ARGUMENT
                : create_queue(agent, d->queue_size_bytes / 64, d->type, d->callback,
                               d->callback_data, d->private_segment_size, UINT32_MAX, &d->queue);
        if (!status) {
            ((struct queue *)d->queue)->priority = d->priority;
            ((struct queue *)d->queue)->mask = d->cu_mask_count ? *d->cu_mask : UINT32_MAX;
        }
        first_error = first_error ? first_error : status;
    }
    return first_error;
}

#if ROCM == 10
/* As in counted_queue_manager.cpp, the queue under the handle is one that no tool sees made. */
hsa_status_t hsa_amd_counted_queue_acquire(hsa_agent_t agent, hsa_queue_type_t type,
                                           hsa_amd_queue_priority_t priority, void *callback,
                                           void *data, uint64_t flags, hsa_queue_t **queue)
{
    (void)priority, (void)flags;
    return create_queue(agent, SLOTS, type, callback, data, 0, 0, queue);
}
#endif
