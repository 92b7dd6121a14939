/* What every Level Zero test program starts from. */
#ifndef TESTS_ZE_SETUP_H
#define TESTS_ZE_SETUP_H

#include "scenario.h"

#include <level_zero/ze_api.h>

#define OK(call) CHECK((call) == ZE_RESULT_SUCCESS)
#define FOREVER UINT64_MAX
#define PLAIN ZE_EVENT_POOL_FLAG_HOST_VISIBLE
#define TIMESTAMPS (PLAIN | ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP)

static ze_driver_handle_t driver;
static ze_device_handle_t devices[2], device;
static ze_context_handle_t context;
static ze_module_handle_t module;
static ze_kernel_handle_t add;
static ze_event_pool_handle_t pools[8];
static ze_event_handle_t events[8];
static size_t event_count;

/* How many kernels have run. */
static uint32_t *sum;

static inline ze_kernel_handle_t make_kernel(const char *name)
{
    const ze_kernel_desc_t desc = {ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = name};
    ze_kernel_handle_t kernel;

    OK(zeKernelCreate(module, &desc, &kernel));
    OK(zeKernelSetGroupSize(kernel, 64, 2, 1));
    OK(zeKernelSetArgumentValue(kernel, 0, sizeof sum, &sum));
    return kernel;
}

static inline void set_up(void)
{
    const ze_context_desc_t context_desc = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    const ze_host_mem_alloc_desc_t host = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    const ze_module_desc_t module_desc = {ZE_STRUCTURE_TYPE_MODULE_DESC, .inputSize = 4,
                                          .pInputModule = (const uint8_t *)"code"};

    OK(zeInit(0));
    OK(zeDriverGet(&(uint32_t){1}, &driver));
    OK(zeDeviceGet(driver, &(uint32_t){2}, devices));
    device = devices[0];
    OK(zeContextCreate(driver, &context_desc, &context));
    OK(zeMemAllocHost(context, &host, sizeof *sum, 4, (void **)&sum));
    OK(zeModuleCreate(context, device, &module_desc, &module, NULL));
    add = make_kernel("add");
}

/* The stand-in refuses to destroy a context that has anything left in it. */
static inline void tear_down(void)
{
    printf("%u\n", *sum);
    while (event_count) {
        OK(zeEventDestroy(events[--event_count]));
        OK(zeEventPoolDestroy(pools[event_count]));
    }
    OK(zeKernelDestroy(add));
    OK(zeModuleDestroy(module));
    OK(zeMemFree(context, sum));
    OK(zeContextDestroy(context));
}

static inline ze_event_handle_t make_event(ze_event_pool_flags_t flags)
{
    const ze_event_pool_desc_t pool = {ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, NULL, flags, 1};
    const ze_event_desc_t desc = {ZE_STRUCTURE_TYPE_EVENT_DESC, .signal = ZE_EVENT_SCOPE_FLAG_HOST};

    OK(zeEventPoolCreate(context, &pool, 0, NULL, &pools[event_count]));
    OK(zeEventCreate(pools[event_count], &desc, &events[event_count]));
    return events[event_count++];
}

static inline ze_command_list_handle_t make_immediate(void)
{
    const ze_command_queue_desc_t desc = {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                          .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
    ze_command_list_handle_t list;

    OK(zeCommandListCreateImmediate(context, device, &desc, &list));
    return list;
}

static inline ze_command_list_handle_t make_regular(uint32_t group)
{
    const ze_command_list_desc_t desc = {ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, NULL, group, 0};
    ze_command_list_handle_t list;

    OK(zeCommandListCreate(context, device, &desc, &list));
    return list;
}

static inline ze_command_queue_handle_t make_queue(uint32_t group)
{
    const ze_command_queue_desc_t desc = {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, .ordinal = group};
    ze_command_queue_handle_t queue;

    OK(zeCommandQueueCreate(context, device, &desc, &queue));
    return queue;
}

static inline void launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                          ze_event_handle_t signal, ze_event_handle_t wait)
{
    OK(zeCommandListAppendLaunchKernel(list, kernel, &(ze_group_count_t){4, 3, 2}, signal,
                                       wait != NULL, wait ? &wait : NULL));
}

/* Waits for an immediate list by way of `done`, and leaves that reset. */
static inline void finish(ze_command_list_handle_t list, ze_event_handle_t done)
{
    OK(zeCommandListAppendSignalEvent(list, done));
    OK(zeEventHostSynchronize(done, FOREVER));
    OK(zeEventHostReset(done));
}

#endif
