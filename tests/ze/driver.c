/* The stand-in's objects: devices, contexts, memory, kernels and events. */
#include "driver.h"

#include "counters.h"

#include <stdio.h>
#include <unistd.h>

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

/* Two devices, and a part of the second. Only their addresses matter. */
static char driver, devices[3];
static struct object *unused, *allocations;
static size_t events_made;

int enter(void)
{
    return pthread_mutex_lock(&lock);
}

void leave(int *entered)
{
    (void)entered;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

bool fails(const char *function)
{
    static long calls;
    const char *name = getenv("STAND_IN_FAIL"), *spare = getenv("STAND_IN_SPARE");

    return name && strcmp(name, function) == 0 && calls++ >= (spare ? strtol(spare, NULL, 10) : 0);
}

void require(bool condition, const char *rule)
{
    if (!condition) {
        fprintf(stderr, "stand-in: broken rule: %s\n", rule);
        _exit(97);
    }
}

struct object *as(enum kind kind, const void *handle)
{
    struct object *object = (struct object *)handle;

    require(object && object->kind == kind, "a handle is alive and of the right kind");
    return object;
}

void *create(enum kind kind, struct object *parent)
{
    struct object *object = unused ? unused : calloc(1, sizeof *object);

    if (!object)
        abort();
    unused = object->next;
    *object = (struct object){.kind = kind, .parent = parent};
    object->context = parent ? parent->context : object;
    if (parent)
        parent->children++;
    return object;
}

ze_result_t destroy(struct object *object)
{
    require(!object->uses, "no device refers to an object that is destroyed");
    require(!object->children, "what was made from an object is destroyed before it");
    if (object->parent)
        object->parent->children--;
    free(object->taken);
    free(object->data);
    *object = (struct object){.next = unused};
    unused = object;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t init(ze_init_flags_t flags)
{
    return flags > 3 ? ZE_RESULT_ERROR_INVALID_ENUMERATION : ZE_RESULT_SUCCESS;
}

static ze_result_t enumerate(char *first, uint32_t available, uint32_t *count, void *handles)
{
    if (*count == 0)
        handles = NULL;
    if (*count == 0 || *count > available)
        *count = available;
    for (uint32_t i = 0; handles && i < *count; i++)
        ((void **)handles)[i] = first + i;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t driver_get(uint32_t *count, ze_driver_handle_t *handles)
{
    return enumerate(&driver, 1, count, handles);
}

static size_t count_events(void)
{
    return events_made;
}

static ze_result_t counter_event_create(ze_context_handle_t context, ze_device_handle_t device,
                                        const struct counter_event_desc *desc,
                                        ze_event_handle_t *handle)
{
    ENTER;
    struct object *event = create(EVENT, as(CONTEXT, context));

    (void)device;
    event->counts = true;
    event->flags = (desc->flags & COUNTER_HOST_VISIBLE ? ZE_EVENT_POOL_FLAG_HOST_VISIBLE : 0) |
                   (desc->flags & COUNTER_TIMESTAMP ? ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP : 0);
    *handle = (ze_event_handle_t)event;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t extension(ze_driver_handle_t handle, const char *name, void **address)
{
    require((char *)handle == &driver, "the driver is this one");
    *address = strcmp(name, "zexCountEvents") == 0 ? (void *)count_events : list_extension(name);
    if (strcmp(name, "zeEventCounterBasedCreate") == 0)
        *address = counter_event_create;
    return *address ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

static ze_result_t device_get(ze_driver_handle_t handle, uint32_t *count, ze_device_handle_t *found)
{
    require((char *)handle == &driver, "the driver is this one");
    return enumerate(devices, 2, count, found);
}

static ze_result_t parts_get(ze_device_handle_t device, uint32_t *count, ze_device_handle_t *found)
{
    return enumerate(devices + 2, (char *)device == devices + 1, count, found);
}

static ze_result_t device_properties(ze_device_handle_t device, ze_device_properties_t *facts)
{
    ENTER;
    bool in_hertz = facts->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;

    require(in_hertz || facts->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, "stype is set");
    *facts = (ze_device_properties_t){
        .stype = facts->stype,
        .pNext = facts->pNext,
        .type = ZE_DEVICE_TYPE_GPU,
        .timerResolution = in_hertz ? TICKS_PER_SECOND : 1000000000 / TICKS_PER_SECOND,
        .timestampValidBits = 36,
        .kernelTimestampValidBits = kernel_clock_bits(),
    };
    snprintf(facts->name, sizeof facts->name, "Stand-in %td", (char *)device - devices);

    ze_eu_count_ext_t *units = facts->pNext;
    if (units && units->stype == ZE_STRUCTURE_TYPE_EU_COUNT_EXT)
        units->numTotalEUs = 448;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t queue_groups(ze_device_handle_t device, uint32_t *count,
                                ze_command_queue_group_properties_t *groups)
{
    (void)device;
    if (*count == 0)
        groups = NULL;
    if (*count == 0 || *count > 2)
        *count = 2;
    for (uint32_t i = 0; groups && i < *count; i++) {
        groups[i].flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
        if (i != COPY_GROUP)
            groups[i].flags |= ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
    }
    return ZE_RESULT_SUCCESS;
}

static ze_result_t global_timestamps(ze_device_handle_t device, uint64_t *host, uint64_t *ticks)
{
    ENTER;
    (void)device;
    *host = 1;
    *ticks = device_ticks() & ((UINT64_C(1) << 36) - 1);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t sysman_state(zes_device_handle_t device, zes_device_state_t *state)
{
    (void)device;
    state->reset = ZES_RESET_REASON_FLAG_WEDGED;
    state->repaired = ZES_REPAIR_STATUS_PERFORMED;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t context_create(ze_driver_handle_t handle, const ze_context_desc_t *desc,
                                  ze_context_handle_t *context)
{
    ENTER;
    (void)handle, (void)desc;
    *context = create(CONTEXT, NULL);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t context_destroy(ze_context_handle_t context)
{
    ENTER;
    return destroy(as(CONTEXT, context));
}

static ze_result_t allocate(ze_context_handle_t context, ze_memory_type_t type, size_t size,
                            void **address)
{
    if (!size)
        return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;

    struct object *memory = create(MEMORY, as(CONTEXT, context));
    memory->type = type;
    memory->size = size;
    *address = memory->data = calloc(1, size);
    memory->next = allocations;
    allocations = memory;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t alloc_host(ze_context_handle_t context, const ze_host_mem_alloc_desc_t *desc,
                              size_t size, size_t alignment, void **address)
{
    ENTER;
    require(desc->stype == ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, "stype is set");
    require(!(alignment & (alignment - 1)), "an alignment is a power of two");
    return allocate(context, ZE_MEMORY_TYPE_HOST, size, address);
}

static ze_result_t alloc_device(ze_context_handle_t context, const ze_device_mem_alloc_desc_t *desc,
                                size_t size, size_t alignment, ze_device_handle_t device,
                                void **address)
{
    ENTER;
    (void)desc, (void)alignment, (void)device;
    return allocate(context, ZE_MEMORY_TYPE_DEVICE, size, address);
}

static ze_result_t alloc_shared(ze_context_handle_t context, const ze_device_mem_alloc_desc_t *desc,
                                const ze_host_mem_alloc_desc_t *host, size_t size, size_t alignment,
                                ze_device_handle_t device, void **address)
{
    ENTER;
    (void)desc, (void)host, (void)alignment, (void)device;
    return allocate(context, ZE_MEMORY_TYPE_SHARED, size, address);
}

static struct object **find_memory(ze_context_handle_t context, const void *address)
{
    struct object **link = &allocations;

    while (*link && ((*link)->context != as(CONTEXT, context) ||
                     (uintptr_t)address - (uintptr_t)(*link)->data >= (*link)->size))
        link = &(*link)->next;
    return link;
}

static ze_result_t memory_free(ze_context_handle_t context, void *address)
{
    ENTER;
    struct object **link = find_memory(context, address);
    struct object *memory = as(MEMORY, *link);

    *link = memory->next;
    return destroy(memory);
}

static ze_result_t memory_properties(ze_context_handle_t context, const void *address,
                                     ze_memory_allocation_properties_t *facts,
                                     ze_device_handle_t *device)
{
    ENTER;
    const struct object *memory = *find_memory(context, address);

    if (device)
        *device = NULL;
    facts->type = memory ? memory->type : ZE_MEMORY_TYPE_UNKNOWN;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t module_create(ze_context_handle_t context, ze_device_handle_t device,
                                 const ze_module_desc_t *desc, ze_module_handle_t *module,
                                 ze_module_build_log_handle_t *log)
{
    ENTER;
    (void)device, (void)desc, (void)log;
    *module = create(MODULE, as(CONTEXT, context));
    return ZE_RESULT_SUCCESS;
}

static ze_result_t module_destroy(ze_module_handle_t module)
{
    ENTER;
    return destroy(as(MODULE, module));
}

/* "slow" takes 300 ms by the device's clock, and any other 5 us. Each adds 1 to its argument. */
static ze_result_t kernel_create(ze_module_handle_t module, const ze_kernel_desc_t *desc,
                                 ze_kernel_handle_t *handle)
{
    ENTER;
    struct object *kernel = create(KERNEL, as(MODULE, module));

    kernel->ticks = strcmp(desc->pKernelName, "slow") == 0 ? TICKS_PER_SECOND / 10 * 3 : 96;
    *handle = (ze_kernel_handle_t)kernel;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t kernel_destroy(ze_kernel_handle_t handle)
{
    ENTER;
    as(KERNEL, handle)->data = NULL;
    return destroy(as(KERNEL, handle));
}

static ze_result_t kernel_size(ze_kernel_handle_t kernel, uint32_t x, uint32_t y, uint32_t z)
{
    ENTER;
    as(KERNEL, kernel);
    return x * y * z > 1024 ? ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION : ZE_RESULT_SUCCESS;
}

static ze_result_t kernel_argument(ze_kernel_handle_t kernel, uint32_t index, size_t size,
                                   const void *value)
{
    ENTER;
    require(index == 0 && size == sizeof(void *), "a kernel takes one pointer");
    memcpy(&as(KERNEL, kernel)->data, value, size);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t kernel_properties(ze_kernel_handle_t kernel, ze_kernel_properties_t *facts)
{
    ENTER;
    as(KERNEL, kernel);
    *facts = (ze_kernel_properties_t){facts->stype, facts->pNext, .localMemSize = 2048};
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
    pool->taken = calloc(desc->count, sizeof *pool->taken);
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
    host_event(event)->signalled = false;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t event_status(ze_event_handle_t event)
{
    ENTER;
    return host_event(event)->signalled ? ZE_RESULT_SUCCESS : ZE_RESULT_NOT_READY;
}

static ze_result_t event_wait(ze_event_handle_t event, uint64_t timeout)
{
    ENTER;
    while (timeout && !host_event(event)->signalled)
        pthread_cond_wait(&changed, &lock);
    return host_event(event)->signalled ? ZE_RESULT_SUCCESS : ZE_RESULT_NOT_READY;
}

static ze_result_t event_times(ze_event_handle_t handle, ze_kernel_timestamp_result_t *times)
{
    ENTER;
    const struct object *event = host_event(handle);

    require(event->flags & ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP, "only some events have times");
    if (!event->signalled)
        return ZE_RESULT_NOT_READY;
    *times = event->times;
    return ZE_RESULT_SUCCESS;
}

void fill_objects(ze_dditable_t *core, zes_dditable_t *sysman)
{
    core->Global.pfnInit = init;
    core->Driver.pfnGet = driver_get;
    core->Driver.pfnGetExtensionFunctionAddress = extension;
    core->Device.pfnGet = device_get;
    core->Device.pfnGetSubDevices = parts_get;
    core->Device.pfnGetProperties = device_properties;
    core->Device.pfnGetCommandQueueGroupProperties = queue_groups;
    core->Device.pfnGetGlobalTimestamps = global_timestamps;
    core->Context.pfnCreate = context_create;
    core->Context.pfnDestroy = context_destroy;
    core->Mem.pfnAllocHost = alloc_host;
    core->Mem.pfnAllocDevice = alloc_device;
    core->Mem.pfnAllocShared = alloc_shared;
    core->Mem.pfnFree = memory_free;
    core->Mem.pfnGetAllocProperties = memory_properties;
    core->Module.pfnCreate = module_create;
    core->Module.pfnDestroy = module_destroy;
    core->Kernel.pfnCreate = kernel_create;
    core->Kernel.pfnDestroy = kernel_destroy;
    core->Kernel.pfnSetGroupSize = kernel_size;
    core->Kernel.pfnSetArgumentValue = kernel_argument;
    core->Kernel.pfnGetProperties = kernel_properties;
    core->EventPool.pfnCreate = pool_create;
    core->EventPool.pfnDestroy = pool_destroy;
    core->Event.pfnCreate = event_create;
    core->Event.pfnDestroy = event_destroy;
    core->Event.pfnHostSignal = event_signal;
    core->Event.pfnHostReset = event_reset;
    core->Event.pfnQueryStatus = event_status;
    core->Event.pfnHostSynchronize = event_wait;
    core->Event.pfnQueryKernelTimestamp = event_times;
    sysman->Device.pfnGetState = sysman_state;
}
