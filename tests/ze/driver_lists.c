/* The stand-in's queues and command lists. */
#include "driver.h"

#define COPY_TICKS 48

static ze_result_t queue_create(ze_context_handle_t context, ze_device_handle_t device,
                                const ze_command_queue_desc_t *desc,
                                ze_command_queue_handle_t *handle)
{
    ENTER;
    struct object *queue = create(QUEUE, as(CONTEXT, context));

    (void)device;
    queue->ordinal = desc->ordinal;
    engine_start(queue);
    *handle = (ze_command_queue_handle_t)queue;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t queue_destroy(ze_command_queue_handle_t queue)
{
    ENTER;
    engine_stop(as(QUEUE, queue));
    return destroy(as(QUEUE, queue));
}

/* A list that is still running is accepted, though the specification need not allow it. */
static ze_result_t submit_lists(struct object *owner, uint32_t count,
                                const ze_command_list_handle_t *lists)
{
    for (uint32_t i = 0; i < count; i++) {
        const struct object *list = as(LIST, lists[i]);

        if (list->immediate || !list->closed)
            return ZE_RESULT_ERROR_INVALID_ARGUMENT;
        require(list->context == owner->context && list->ordinal == owner->ordinal,
                "a list runs in its own context and queue group");
    }
    for (uint32_t i = 0; i < count; i++) {
        for (const struct command *c = as(LIST, lists[i])->recorded.first; c; c = c->next) {
            if (!graph_capture(owner, c))
                engine_submit(owner, c);
        }
    }
    return ZE_RESULT_SUCCESS;
}

static ze_result_t queue_execute(ze_command_queue_handle_t queue, uint32_t count,
                                 ze_command_list_handle_t *lists, ze_fence_handle_t fence)
{
    ENTER;
    ze_result_t result = submit_lists(as(QUEUE, queue), count, lists);

    if (fence && !result) {
        struct command finish = {.action = FINISH, .list = as(FENCE, fence)};

        require(finish.list->parent == as(QUEUE, queue), "a fence is used on its own queue");
        require(!finish.list->signalled && !finish.list->uses,
                "a fence is reset before it is reused");
        engine_submit(as(QUEUE, queue), &finish);
    }
    return result;
}

static ze_result_t fence_create(ze_command_queue_handle_t queue, const ze_fence_desc_t *desc,
                                ze_fence_handle_t *handle)
{
    ENTER;
    (void)desc;
    *handle = create(FENCE, as(QUEUE, queue));
    return ZE_RESULT_SUCCESS;
}

static ze_result_t fence_destroy(ze_fence_handle_t fence)
{
    ENTER;
    return destroy(as(FENCE, fence));
}

static ze_result_t fence_wait(ze_fence_handle_t fence, uint64_t timeout)
{
    ENTER;
    while (timeout && !as(FENCE, fence)->signalled)
        pthread_cond_wait(&changed, &lock);
    return as(FENCE, fence)->signalled ? ZE_RESULT_SUCCESS : ZE_RESULT_NOT_READY;
}

static ze_result_t fence_reset(ze_fence_handle_t fence)
{
    ENTER;
    as(FENCE, fence)->signalled = false;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t wait_until_idle(const struct object *owner, uint64_t timeout)
{
    while (timeout && owner->queued.first)
        pthread_cond_wait(&changed, &lock);
    return owner->queued.first ? ZE_RESULT_NOT_READY : ZE_RESULT_SUCCESS;
}

static ze_result_t queue_wait(ze_command_queue_handle_t queue, uint64_t timeout)
{
    ENTER;
    return wait_until_idle(as(QUEUE, queue), timeout);
}

static ze_result_t list_create(ze_context_handle_t context, ze_device_handle_t device,
                               const ze_command_list_desc_t *desc, ze_command_list_handle_t *handle)
{
    ENTER;
    (void)device;
    require(desc->stype == ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, "stype is set");
    *handle = create(LIST, as(CONTEXT, context));
    as(LIST, *handle)->ordinal = desc->commandQueueGroupOrdinal;
    as(LIST, *handle)->in_order = desc->flags & LIST_IN_ORDER;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t immediate_create(ze_context_handle_t context, ze_device_handle_t device,
                                    const ze_command_queue_desc_t *desc,
                                    ze_command_list_handle_t *handle)
{
    ENTER;
    struct object *list = create(LIST, as(CONTEXT, context));

    (void)device;
    list->immediate = true;
    list->in_order = desc->flags & QUEUE_IN_ORDER;
    list->ordinal = desc->ordinal;
    engine_start(list);
    *handle = (ze_command_list_handle_t)list;
    return ZE_RESULT_SUCCESS;
}

static void clear(struct object *list)
{
    require(!list->uses, "no device refers to a list that is reset or destroyed");
    while (list->recorded.first) {
        struct command *command = list->recorded.first;

        list->recorded.first = command->next;
        free(command);
    }
    list->closed = false;
}

static ze_result_t list_reset(ze_command_list_handle_t list)
{
    ENTER;
    clear(as(LIST, list));
    return ZE_RESULT_SUCCESS;
}

static ze_result_t list_destroy(ze_command_list_handle_t handle)
{
    ENTER;
    struct object *list = as(LIST, handle);

    /* cmdlist/cmdlist.cpp, destroy, waits for any immediate list. The specification does not. */
    if (list->immediate && list->in_order)
        wait_until_idle(list, UINT64_MAX);
    clear(list);
    if (list->immediate)
        engine_stop(list);
    return destroy(list);
}

static ze_result_t list_close(ze_command_list_handle_t list)
{
    ENTER;
    as(LIST, list)->closed = true;
    return ZE_RESULT_SUCCESS;
}

static struct object *event_for(const struct object *list, ze_event_handle_t event)
{
    require(!event || as(EVENT, event)->context == list->context, "an event is of its context");
    return (struct object *)event;
}

static ze_result_t append(ze_command_list_handle_t handle, struct command command,
                          ze_event_handle_t signal, uint32_t count, const ze_event_handle_t *waits)
{
    struct object *list = as(LIST, handle);

    require(!list->closed, "nothing is appended to a closed list");
    require(count <= 1, "the stand-in waits for one event at a time");
    require(list->ordinal != COPY_GROUP || (command.action != LAUNCH && command.action != QUERY),
            "a copy engine does not compute");
    command.list = list;
    command.signal = event_for(list, signal);
    command.wait = count ? event_for(list, waits[0]) : NULL;
    if (graph_capture(list, &command))
        return ZE_RESULT_SUCCESS;
    if (signal && !event_assign(command.signal, list))
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    if (signal && command.ticks && getenv("STAND_IN_REFUSE") &&
        command.signal->flags & ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP)
        return ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT;
    if (list->immediate)
        engine_submit(list, &command);
    else
        commands_add(&list->recorded, &command);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t append_launch(ze_command_list_handle_t list, ze_kernel_handle_t handle,
                                 const ze_group_count_t *groups, EVENTS)
{
    ENTER;
    struct object *kernel = as(KERNEL, handle);

    if (!groups)
        return ZE_RESULT_ERROR_INVALID_NULL_POINTER;

    /* cmdlist/cmdlist_hw_xehp_and_later.inl, setKernelForPrintf */
    if (signal && kernel->talks)
        as(EVENT, signal)->printer = kernel;
    return append(list, (struct command){.to = kernel->data, .ticks = kernel->ticks}, signal, count,
                  waits);
}

ze_result_t append_copy(ze_command_list_handle_t list, void *to, const void *from, size_t size,
                        EVENTS)
{
    ENTER;
    struct command copy = {.action = COPY, .to = to, .from = from, .size = size};

    copy.ticks = COPY_TICKS;
    return append(list, copy, signal, count, waits);
}

static ze_result_t append_region(ze_command_list_handle_t list, void *to,
                                 const ze_copy_region_t *to_region, uint32_t to_pitch,
                                 uint32_t to_slice, const void *from,
                                 const ze_copy_region_t *region, uint32_t pitch, uint32_t slice,
                                 EVENTS)
{
    require(!memcmp(to_region, region, sizeof *region) && !region->depth && !slice && !to_slice &&
                pitch == region->width && pitch == to_pitch,
            "the stand-in copies whole rows in two dimensions");
    return append_copy(list, to, from, region->width * region->height, signal, count, waits);
}

static ze_result_t append_fill(ze_command_list_handle_t list, void *to, const void *pattern,
                               size_t pattern_size, size_t size, EVENTS)
{
    ENTER;
    struct command fill = {.action = FILL, .to = to, .size = size, .ticks = COPY_TICKS};

    require(pattern_size == 1, "the stand-in fills with one byte");
    fill.pattern = *(const uint8_t *)pattern;
    return append(list, fill, signal, count, waits);
}

ze_result_t append_barrier(ze_command_list_handle_t list, EVENTS)
{
    ENTER;
    return append(list, (struct command){.action = BARRIER}, signal, count, waits);
}

static ze_result_t append_wait(ze_command_list_handle_t list, uint32_t count,
                               ze_event_handle_t *waits)
{
    ENTER;
    return append(list, (struct command){.action = BARRIER}, NULL, count, waits);
}

static ze_result_t append_signal(ze_command_list_handle_t list, ze_event_handle_t event)
{
    ENTER;
    return append(list, (struct command){.action = BARRIER}, event, 0, NULL);
}

static ze_result_t append_reset(ze_command_list_handle_t list, ze_event_handle_t event)
{
    ENTER;
    struct command reset = {.action = RESET, .subject = event_for(as(LIST, list), event)};

    require(!as(EVENT, event)->counts, "a counter-based event is never reset");

    /* cmdlist/cmdlist_hw.inl, appendEventReset */
    as(EVENT, event)->converted = false;
    as(EVENT, event)->never_converted = true;
    return append(list, reset, NULL, 0, NULL);
}

static ze_result_t append_query(ze_command_list_handle_t list, uint32_t subjects,
                                ze_event_handle_t *events, void *to, const size_t *offsets, EVENTS)
{
    ENTER;
    struct command query = {.action = QUERY, .to = to};

    require(subjects == 1 && !offsets, "the stand-in queries one event at a time");
    query.subject = event_for(as(LIST, list), events[0]);
    require(as(EVENT, query.subject)->flags & ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP,
            "only some events have times");
    return append(list, query, signal, count, waits);
}

/* These are newer than the loader, so a program can only ask for them by name. */

static ze_result_t list_wait(ze_command_list_handle_t list, uint64_t timeout)
{
    ENTER;
    return wait_until_idle(as(LIST, list), timeout);
}

static ze_result_t append_lists(ze_command_list_handle_t list, uint32_t list_count,
                                ze_command_list_handle_t *lists, EVENTS)
{
    ENTER;
    ze_result_t result = submit_lists(as(LIST, list), list_count, lists);

    (void)waits;
    require(!count, "the stand-in's lists wait for nothing");
    return result ? result : append(list, (struct command){.action = BARRIER}, signal, 0, NULL);
}

static ze_result_t append_with_arguments(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                                         ze_group_count_t groups, ze_group_count_t size,
                                         void **arguments, const void *next, EVENTS)
{
    require(groups.groupCountZ && size.groupCountZ && !arguments && !next, "arguments arrive");
    return append_launch(list, kernel, &groups, signal, count, waits);
}

/* level_zero/include/level_zero/driver_experimental/zex_cmdlist.h: the event comes last. */
static ze_result_t append_zex_copy(ze_command_list_handle_t list, void *to, const void *from,
                                   size_t size, const void *next, uint32_t count,
                                   ze_event_handle_t *waits, ze_event_handle_t signal)
{
    require(!next, "arguments arrive");
    return append_copy(list, to, from, size, signal, count, waits);
}

static ze_result_t append_zex_fill(ze_command_list_handle_t list, void *to, const void *pattern,
                                   size_t pattern_size, size_t size, const void *next, EVENTS)
{
    require(!next, "arguments arrive");
    return append_fill(list, to, pattern, pattern_size, size, signal, count, waits);
}

void *list_extension(const char *name)
{
    if (strcmp(name, "zexCommandListAppendMemoryCopyWithParameters") == 0)
        return append_zex_copy;
    if (strcmp(name, "zexCommandListAppendMemoryFillWithParameters") == 0)
        return append_zex_fill;
    if (strcmp(name, "zeCommandListHostSynchronize") == 0)
        return list_wait;
    if (strcmp(name, "zeCommandListImmediateAppendCommandListsExp") == 0)
        return append_lists;
    if (strcmp(name, "zeCommandListAppendLaunchKernelWithArguments") == 0)
        return append_with_arguments;
    return NULL;
}

void fill_lists(ze_dditable_t *core)
{
    core->CommandQueue = (ze_command_queue_dditable_t){
        .pfnCreate = queue_create,
        .pfnDestroy = queue_destroy,
        .pfnExecuteCommandLists = queue_execute,
        .pfnSynchronize = queue_wait,
    };
    core->Fence = (ze_fence_dditable_t){
        .pfnCreate = fence_create,
        .pfnDestroy = fence_destroy,
        .pfnHostSynchronize = fence_wait,
        .pfnReset = fence_reset,
    };
    core->CommandList = (ze_command_list_dditable_t){
        .pfnCreate = list_create,
        .pfnCreateImmediate = immediate_create,
        .pfnDestroy = list_destroy,
        .pfnClose = list_close,
        .pfnReset = list_reset,
        .pfnAppendLaunchKernel = append_launch,
        .pfnAppendLaunchCooperativeKernel = append_launch,
        .pfnAppendLaunchKernelIndirect = append_launch,
        .pfnAppendMemoryCopy = append_copy,
        .pfnAppendMemoryCopyRegion = append_region,
        .pfnAppendMemoryFill = append_fill,
        .pfnAppendBarrier = append_barrier,
        .pfnAppendWaitOnEvents = append_wait,
        .pfnAppendSignalEvent = append_signal,
        .pfnAppendEventReset = append_reset,
        .pfnAppendQueryKernelTimestamps = append_query,
    };
}
