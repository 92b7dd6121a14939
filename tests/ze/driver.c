/* The stand-in's objects: contexts, memory and kernels. */
#include "driver.h"

#include <stdio.h>
#include <unistd.h>

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

static struct object *unused, *allocations;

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
    kernel->talks = strcmp(desc->pKernelName, "talks") == 0;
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

void fill_objects(ze_dditable_t *core)
{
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
}
