/* The stand-in's events and their pools. */
#include "driver.h"

#include <stdio.h>
#include <unistd.h>

static size_t events_made;

/* For the tests alone. */
ZE_DLLEXPORT size_t count_events(void)
{
    return events_made;
}

/* event/event.cpp, counterBasedCreate. A null description is that of a plain event. */
static ze_result_t counter_event_create(ze_context_handle_t context, ze_device_handle_t device,
                                        const struct counter_event_desc *desc,
                                        ze_event_handle_t *handle)
{
    ENTER;
    struct object *event = create(EVENT, as(CONTEXT, context));
    uint32_t flags = desc ? desc->flags : COUNTER_HOST_VISIBLE;

    (void)device;
    event->counts = event->signalled = true;
    event->flags = (flags & COUNTER_HOST_VISIBLE ? ZE_EVENT_POOL_FLAG_HOST_VISIBLE : 0) |
                   (flags & COUNTER_TIMESTAMP ? ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP : 0);
    *handle = (ze_event_handle_t)event;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t pool_create(ze_context_handle_t context, const ze_event_pool_desc_t *desc,
                               uint32_t count, ze_device_handle_t *users,
                               ze_event_pool_handle_t *handle)
{
    ENTER;
    struct object *pool = create(POOL, as(CONTEXT, context));

    require(desc->stype == ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, "stype is set");
    require(desc->count && (users || !count), "a pool has places, and its devices are given");
    pool->flags = desc->flags;
    pool->counts = desc->pNext;
    pool->count = desc->count;
    pool->taken = calloc(desc->count + 1, sizeof *pool->taken);
    *handle = (ze_event_pool_handle_t)pool;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t pool_destroy(ze_event_pool_handle_t pool)
{
    ENTER;
    return destroy(as(POOL, pool));
}

static ze_result_t event_create(ze_event_pool_handle_t parent, const ze_event_desc_t *desc,
                                ze_event_handle_t *handle)
{
    ENTER;
    struct object *pool = as(POOL, parent), *event = create(EVENT, pool);

    require(desc->stype == ZE_STRUCTURE_TYPE_EVENT_DESC, "stype is set");
    require(desc->index < pool->count && !pool->taken[desc->index], "an event's place is free");
    pool->taken[desc->index] = true;
    event->ordinal = desc->index;
    event->flags = pool->flags;
    event->counts = pool->counts;
    events_made++;
    *handle = (ze_event_handle_t)event;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t event_destroy(ze_event_handle_t handle)
{
    ENTER;
    struct object *event = as(EVENT, handle);

    if (event->parent->kind == POOL)
        event->parent->taken[event->ordinal] = false;
    return destroy(event);
}

static struct object *host_event(ze_event_handle_t handle)
{
    struct object *event = as(EVENT, handle);

    require(event->flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE, "the host uses host-visible events");
    return event;
}

static ze_result_t event_signal(ze_event_handle_t event)
{
    ENTER;
    host_event(event)->signalled = true;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t event_reset(ze_event_handle_t event)
{
    ENTER;
    require(!host_event(event)->counts, "a counter-based event is never reset");
    require(!host_event(event)->waits, "an event is not reset while a device waits for it");
    host_event(event)->signalled = host_event(event)->converted = host_event(event)->tied = false;
    return ZE_RESULT_SUCCESS;
}

/*
 * event/event_impl.inl: queryKernelTimestamp and queryCounterBasedEventStatus spin for 5 s on such
 * an event. Ending the process shows that with no need for a clock.
 */
static bool ask(const struct object *event)
{
    const char *block = getenv("STAND_IN_BLOCK_MS");

    require(event->signalled || !(event->counts || event->converted) ||
                !(event->flags & ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP),
            "no one asks about an unfinished counter-based event that has timestamps");
    if (block && !event->signalled)
        usleep(strtoul(block, NULL, 10) * 1000);
    return event->signalled;
}

static ze_result_t event_status(ze_event_handle_t event)
{
    ENTER;
    if (!ask(host_event(event)))
        return ZE_RESULT_NOT_READY;
    host_event(event)->tied = false;
    return ZE_RESULT_SUCCESS;
}

/*
 * event/event_impl.inl, hostSynchronize: of all the calls on an event, only this one prints. For a
 * tied event it may also wait for all queued work, whatever the timeout
 * (isCacheFlushRequiredForHostSync).
 */
static ze_result_t event_wait(ze_event_handle_t handle, uint64_t timeout)
{
    ENTER;
    struct object *event = host_event(handle);

    require(timeout || !event->tied, "a wait that must not block is not for a tied event");
    while (timeout && !event->signalled)
        pthread_cond_wait(&changed, &lock);
    if (event->signalled && event->printer) {
        puts("the kernel's output");
        event->printer = NULL;
    }
    return event->signalled ? ZE_RESULT_SUCCESS : ZE_RESULT_NOT_READY;
}

static ze_result_t event_times(ze_event_handle_t handle, ze_kernel_timestamp_result_t *times)
{
    ENTER;
    const struct object *event = host_event(handle);

    require(event->flags & ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP, "only some events have times");
    if (!ask(event))
        return ZE_RESULT_NOT_READY;
    *times = event->times;
    return ZE_RESULT_SUCCESS;
}

/* cmdlist/cmdlist_hw.inl, handleCounterBasedEventOperations, as on Ponte Vecchio and Battlemage. */
bool event_assign(struct object *event, const struct object *list)
{
    if (event->counts)
        return list->in_order;
    event->tied = list->in_order && event->flags & ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP;
    event->never_converted |= !list->in_order || !list->immediate;
    event->converted = !event->never_converted;
    return true;
}

/* driver/extension_function_address.cpp. */
void *event_extension(const char *name)
{
    if (strcmp(name, "zeEventCounterBasedCreate") == 0 ||
        strcmp(name, "zexCounterBasedEventCreate2") == 0)
        return counter_event_create;
    return NULL;
}

void fill_events(ze_dditable_t *core)
{
    core->EventPool.pfnCreate = pool_create;
    core->EventPool.pfnDestroy = pool_destroy;
    core->Event.pfnCreate = event_create;
    core->Event.pfnDestroy = event_destroy;
    core->Event.pfnHostSignal = event_signal;
    core->Event.pfnHostReset = event_reset;
    core->Event.pfnQueryStatus = event_status;
    core->Event.pfnHostSynchronize = event_wait;
    core->Event.pfnQueryKernelTimestamp = event_times;
}
