/* Switching profiling on for every queue, and answering the program as if we had not. */
#include "backends/opencl/queue.h"

static struct ht_table by_handle;
static struct ht_opencl_queue *_Atomic queues;

struct ht_opencl_queue *ht_opencl_queue_find(cl_command_queue handle)
{
    return (struct ht_opencl_queue *)ht_table_get(&by_handle, handle);
}

struct ht_opencl_queue *ht_opencl_queue_of(cl_event event)
{
    cl_command_queue handle = 0;

    if (queues && ht_opencl_usable())
        ht_opencl_real.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof handle, &handle, NULL);
    return ht_opencl_queue_find(handle);
}

struct ht_opencl_queue *ht_opencl_queues(void)
{
    return queues;
}

void ht_opencl_queues_forked(void)
{
    by_handle = (struct ht_table){0};
    queues = NULL;
}

static bool wants_timing(cl_command_queue_properties bits)
{
    return ht_process.config.device && ht_opencl_usable() && !(bits & CL_QUEUE_ON_DEVICE);
}

struct device_search {
    struct ht_opencl_queue *queue;
    cl_device_id handle;
};

static void find_device(void *pointer)
{
    const struct device_search *search = pointer;

    search->queue->device = ht_opencl_device(search->handle);
}

static struct ht_opencl_queue *remember(cl_command_queue handle, cl_device_id device,
                                        cl_command_queue_properties asked, bool timed, bool refused)
{
    struct ht_opencl_queue *queue = ht_opencl_queue_find(handle);

    if (!queue && (timed || refused) && handle && (queue = ht_keep(sizeof *queue))) {
        queue->handle = handle;
        queue->next = queues;
        while (!atomic_compare_exchange_weak(&queues, &queue->next, queue)) {
        }
        ht_table_put(&by_handle, handle, (uintptr_t)queue);
    }
    if (!queue)
        return NULL;
    if (timed)
        ht_on_ample_stack(find_device, &(struct device_search){queue, device});
    queue->timed = timed && queue->device;
    queue->refused = refused;
    queue->forced = timed && !(asked & CL_QUEUE_PROFILING_ENABLE);
    queue->out_of_order = asked & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    queue->listed = false;
    return queue;
}

static void warn_of_refusal(void *error)
{
    ht_warn("OpenCL: a queue cannot be profiled (error %d); its work is not timed",
            *(cl_int *)error);
}

/* After a queue was refused with profiling on, and was asked for again as the program wrote it. */
static void note_second_try(cl_command_queue handle, cl_int refusal)
{
    if (handle)
        ht_on_ample_stack(warn_of_refusal, &refusal);
}

cl_command_queue ht_opencl_create_queue(void *real, cl_context context, cl_device_id device,
                                        cl_command_queue_properties properties, cl_int *error)
{
    cl_command_queue (*create)(cl_context, cl_device_id, cl_bitfield, cl_int *) = real;
    bool timed = wants_timing(properties);
    cl_int own_error = CL_SUCCESS, *status = error ? error : &own_error;
    cl_command_queue handle =
        create(context, device, properties | (timed ? CL_QUEUE_PROFILING_ENABLE : 0), status);
    bool refused = !handle && timed && !(properties & CL_QUEUE_PROFILING_ENABLE);

    if (refused) {
        cl_int refusal = *status;

        handle = create(context, device, properties, error);
        note_second_try(handle, refusal);
    }
    remember(handle, device, properties, timed && !refused, refused);
    return handle;
}

cl_command_queue ht_opencl_create_queue_with(void *real, cl_context context, cl_device_id device,
                                             const cl_queue_properties *properties, cl_int *error)
{
    cl_command_queue (*create)(cl_context, cl_device_id, const cl_bitfield *, cl_int *) = real;
    cl_queue_properties ours[HT_OPENCL_PROPERTIES + 2] = {0};
    struct ht_peek given = ht_peek_list(properties, 2);
    bool understood = !properties || (given.mark == HT_MARK_WHOLE &&
                                      given.size <= HT_OPENCL_PROPERTIES * sizeof *ours);
    size_t at = 0;

    if (understood)
        ht_put((uint8_t *)ours, given);
    while (ours[at] && ours[at] != CL_QUEUE_PROPERTIES)
        at += 2;

    cl_command_queue_properties asked = ours[at + 1];
    bool timed = understood && wants_timing(asked);
    ours[at] = CL_QUEUE_PROPERTIES;
    ours[at + 1] |= CL_QUEUE_PROFILING_ENABLE;

    cl_int own_error = CL_SUCCESS, *status = error ? error : &own_error;
    cl_command_queue handle = create(context, device, timed ? ours : properties, status);
    bool refused = !handle && timed && !(asked & CL_QUEUE_PROFILING_ENABLE);
    if (refused) {
        cl_int refusal = *status;

        handle = create(context, device, properties, error);
        note_second_try(handle, refusal);
    }

    struct ht_opencl_queue *queue = remember(handle, device, asked, timed && !refused, refused);
    if (queue && queue->forced) {
        queue->listed = true;
        queue->property_count = given.size / sizeof *ours;
        ht_put((uint8_t *)queue->properties, given);
    }
    return handle;
}

cl_int ht_opencl_set_queue_property(void *real, cl_command_queue handle,
                                    cl_command_queue_properties properties, cl_bool enable,
                                    cl_command_queue_properties *old)
{
    cl_int (*set)(cl_command_queue, cl_bitfield, cl_bool, cl_bitfield *) = real;
    struct ht_opencl_queue *queue = ht_opencl_queue_find(handle);
    cl_bitfield kept = queue && queue->timed ? CL_QUEUE_PROFILING_ENABLE : 0;
    cl_int result = set(handle, enable ? properties : properties & ~kept, enable, old);

    if (result == CL_SUCCESS && kept) {
        if (old && queue->forced)
            *old &= ~kept;
        if (properties & kept)
            queue->forced = !enable;
    }
    return result;
}

static cl_int answer_with_list(const struct ht_opencl_queue *queue, size_t size, void *value,
                               size_t *size_ret)
{
    size_t needed = queue->property_count * sizeof *queue->properties;

    if (value && size < needed)
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, queue->properties, needed);
    if (size_ret)
        *size_ret = needed;
    return CL_SUCCESS;
}

cl_int ht_opencl_queue_info(void *real, cl_command_queue handle, cl_uint name, size_t size,
                            void *value, size_t *size_ret)
{
    ht_opencl_query *query = real;
    const struct ht_opencl_queue *queue = ht_opencl_queue_find(handle);
    bool forced = queue && queue->forced;
    size_t unused;

    if (name == CL_QUEUE_REFERENCE_COUNT)
        ht_opencl_collect_in_query();
    if (forced && queue->listed && name == CL_QUEUE_PROPERTIES_ARRAY) {
        cl_int result = query(handle, name, 0, NULL, &unused);

        return result == CL_SUCCESS ? answer_with_list(queue, size, value, size_ret) : result;
    }

    cl_int result = query(handle, name, size, value, size_ret);
    if (forced && name == CL_QUEUE_PROPERTIES && result == CL_SUCCESS && value)
        *(uint8_t *)value &= (uint8_t)~CL_QUEUE_PROFILING_ENABLE;
    return result;
}

struct queue_search {
    cl_event event;
    const struct ht_opencl_queue *queue;
};

static void find_queue(void *pointer)
{
    struct queue_search *search = pointer;

    search->queue = ht_opencl_queue_of(search->event);
}

cl_int ht_opencl_profiling_info(void *real, cl_event event, cl_uint name, size_t size, void *value,
                                size_t *size_ret)
{
    struct queue_search search = {event, NULL};

    ht_on_ample_stack(find_queue, &search);
    if (search.queue && search.queue->forced)
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    return ((ht_opencl_query *)real)(event, name, size, value, size_ret);
}
