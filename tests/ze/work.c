/* Level Zero scenarios. Each prints how many kernels ran. */
#include "late.h"
#include "scenarios.h"

#include <level_zero/zes_api.h>
#include <level_zero/zet_api.h>
#include <pthread.h>
#include <unistd.h>

static void immediate(void)
{
    const ze_device_mem_alloc_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    const ze_host_mem_alloc_desc_t host = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    const ze_copy_region_t rows = {.width = 8, .height = 3};
    char local[4096] = {1}, *buffer, *shared;

    set_up();
    OK(zeMemAllocDevice(context, &desc, 8192, 8, device, (void **)&buffer));
    OK(zeMemAllocShared(context, &desc, &host, 64, 8, device, (void **)&shared));

    ze_command_list_handle_t list = make_immediate();
    CHECK(zeKernelSetGroupSize(add, 4096, 1, 1) != ZE_RESULT_SUCCESS);
    CHECK(zeCommandListAppendLaunchKernel(list, add, NULL, NULL, 0, NULL) != ZE_RESULT_SUCCESS);
    for (long i = 0; i < number_argument(2); i++)
        launch(list, add, NULL, NULL);
    OK(zeCommandListAppendMemoryCopy(list, buffer, local, 4096, NULL, 0, NULL));
    OK(zeCommandListAppendMemoryFill(list, buffer + 1, "\7", 1, 400, NULL, 0, NULL));
    OK(zeCommandListAppendMemoryCopy(list, buffer + 4096, buffer, 1000, NULL, 0, NULL));
    OK(zeCommandListAppendMemoryCopy(list, local, buffer + 4096, 2048, NULL, 0, NULL));
    OK(zeCommandListAppendMemoryCopyRegion(list, shared, &rows, 8, 0, buffer, &rows, 8, 0, NULL, 0,
                                           NULL));
    finish(list, make_event(PLAIN));
    CHECK(local[0] == 1 && local[400] == 7 && shared[23] == 7);
    OK(zeMemFree(context, buffer));
    OK(zeMemFree(context, shared));
    end(list, NULL);
}

/* The list is recorded twice, and its kernel changes size between two appends. */
static void regular(void)
{
    char bytes[100];

    set_up();

    ze_command_queue_handle_t queue = make_queue(0);
    ze_command_list_handle_t list = make_regular(0);
    launch(list, add, NULL, NULL);
    OK(zeKernelSetGroupSize(add, 8, 1, 1));
    launch(list, add, NULL, NULL);
    CHECK(zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL) != ZE_RESULT_SUCCESS);
    OK(zeCommandListClose(list));
    for (long i = 0; i < number_argument(2); i++)
        execute(queue, list, true);
    OK(zeCommandListReset(list));
    OK(zeCommandListAppendMemoryFill(list, bytes, "\1", 1, sizeof bytes, NULL, 0, NULL));
    OK(zeCommandListClose(list));
    execute(queue, list, true);
    end(list, queue);
}

/* No run can start until all are submitted. Group 1 only copies. */
static void resubmitted(void)
{
    uint32_t group = number_argument(2);
    char byte;

    set_up();

    ze_command_queue_handle_t queue = make_queue(group);
    ze_command_list_handle_t list = make_regular(group);
    ze_event_handle_t gate = make_event(PLAIN), done = make_event(PLAIN);
    OK(zeCommandListAppendMemoryFill(list, &byte, "\1", 1, 1, NULL, 1, &gate));
    if (group == 0)
        launch(list, add, done, NULL);
    OK(zeCommandListClose(list));
    for (int i = 0; i < 10; i++)
        execute(queue, list, false);
    OK(zeEventHostSignal(gate));
    OK(zeCommandQueueSynchronize(queue, FOREVER));
    execute(queue, list, true);
    end(list, queue);
}

static void listed_twice(void)
{
    set_up();

    ze_command_queue_handle_t queue = make_queue(0);
    ze_command_list_handle_t list = make_regular(0);
    launch(list, add, NULL, NULL);
    OK(zeCommandListClose(list));
    OK(zeCommandQueueExecuteCommandLists(queue, 2, (ze_command_list_handle_t[]){list, list}, NULL));
    OK(zeCommandQueueSynchronize(queue, FOREVER));
    end(list, queue);
}

/* One event, reused with a reset by the host, with one by the device, and with none. */
static void reuse(void)
{
    set_up();

    ze_command_list_handle_t list = make_immediate(), again = make_regular(0);
    ze_command_queue_handle_t queue = make_queue(0);
    ze_event_handle_t event = make_event(kind_argument(2)), done = make_event(PLAIN);
    for (uint32_t i = 1; i <= 100; i++) {
        launch(list, add, event, NULL);
        OK(zeEventHostSynchronize(event, FOREVER));
        CHECK(*sum == i);
        OK(zeEventHostReset(event));
    }
    for (int i = 0; i < 20; i++) {
        launch(list, add, event, NULL);
        finish(list, done);
        if (i % 4 == 0)
            OK(zeCommandListAppendEventReset(list, event));
    }
    launch(again, add, event, NULL);
    OK(zeCommandListClose(again));
    for (int i = 0; i < 20; i++) {
        execute(queue, again, false);
        CHECK(zeEventQueryStatus(event) <= ZE_RESULT_NOT_READY);
        OK(zeCommandQueueSynchronize(queue, FOREVER));
        OK(zeEventQueryStatus(event));
        if (i % 4 == 0)
            OK(zeEventHostReset(event));
    }
    OK(zeCommandListDestroy(again));
    end(list, queue);
}

/* Many commands signal one event, and none can start until the gate opens. */
static void shared_in_flight(void)
{
    set_up();

    ze_command_list_handle_t list = make_immediate();
    ze_event_handle_t event = make_event(kind_argument(2));
    ze_event_handle_t gate = make_event(PLAIN), done = make_event(PLAIN);
    for (int i = 0; i < 200; i++)
        launch(list, add, event, gate);
    CHECK(zeEventQueryStatus(event) == ZE_RESULT_NOT_READY);
    OK(zeEventHostSignal(gate));
    for (int i = 0; i < 2000; i++)
        launch(list, add, kind_argument(2) == PLAIN ? event : NULL, NULL);
    finish(list, done);
    OK(zeEventHostReset(event));
    launch(list, add, event, NULL);
    finish(list, done);
    end(list, NULL);
}

/* A barrier signals a kernel's timestamp event too: before the kernel, after it, or well before. */
static void overwritten(void)
{
    set_up();

    bool regular = strcmp(arguments[2], "regular") == 0, after = strcmp(arguments[3], "after") == 0;
    ze_command_list_handle_t list = make_immediate(), other = regular ? make_regular(0) : list;
    ze_command_queue_handle_t queue = make_queue(0);
    ze_event_handle_t event = make_event(TIMESTAMPS), done = make_event(PLAIN);
    ze_event_handle_t gates[] = {make_event(PLAIN), make_event(PLAIN)}, passed = make_event(PLAIN);

    if (after) {
        launch(list, add, event, gates[0]);
        OK(zeCommandListAppendSignalEvent(list, gates[1]));
    }
    OK(zeCommandListAppendBarrier(other, event, 1, &gates[after]));
    OK(zeCommandListAppendSignalEvent(other, passed));
    if (regular) {
        OK(zeCommandListClose(other));
        execute(queue, other, false);
    }
    if (strcmp(arguments[3], "earlier") == 0) {
        OK(zeEventHostSignal(gates[0]));
        OK(zeEventHostSynchronize(passed, FOREVER));
    }
    if (!after)
        launch(list, add, event, gates[1]);
    OK(zeEventHostSignal(gates[0]));
    OK(zeEventHostSynchronize(passed, FOREVER));
    OK(zeEventHostSignal(gates[1]));
    finish(list, done);
    OK(zeCommandQueueSynchronize(queue, FOREVER));
    OK(zeEventHostReset(event));
    launch(list, add, event, NULL);
    finish(list, done);
    if (regular)
        OK(zeCommandListDestroy(other));
    end(list, queue);
}

/* While the gate is shut, events are still signalled from the round before, and we are polled. */
static void old_times(void)
{
    set_up();

    ze_command_list_handle_t list = make_immediate(), again = make_regular(0);
    ze_command_queue_handle_t queue = make_queue(0);
    ze_event_handle_t event = make_event(TIMESTAMPS), gate = make_event(PLAIN);
    ze_event_handle_t done = make_event(PLAIN);
    OK(zeCommandListAppendWaitOnEvents(again, 1, &gate));
    launch(again, add, NULL, NULL);
    OK(zeCommandListClose(again));
    for (int i = 0; i < 3; i++) {
        launch(list, add, event, gate);
        execute(queue, again, false);
        CHECK(zeEventQueryStatus(event) == (i ? ZE_RESULT_SUCCESS : ZE_RESULT_NOT_READY));
        OK(zeEventHostSignal(gate));
        finish(list, done);
        OK(zeCommandQueueSynchronize(queue, FOREVER));
        OK(zeEventHostReset(gate));
    }
    OK(zeCommandListDestroy(again));
    end(list, queue);
}

static void own_timing(void)
{
    ze_kernel_timestamp_result_t times;

    set_up();

    ze_command_list_handle_t list = make_immediate();
    ze_event_handle_t event = make_event(TIMESTAMPS);
    launch(list, add, event, NULL);
    OK(zeEventHostSynchronize(event, FOREVER));
    OK(zeEventQueryKernelTimestamp(event, &times));
    printf("%u ticks\n", (uint32_t)(times.global.kernelEnd - times.global.kernelStart));
    launch(list, add, make_event(ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP * number_argument(2)), NULL);
    finish(list, make_event(PLAIN));
    end(list, NULL);
}

static void long_kernel(void)
{
    set_up();

    ze_command_list_handle_t list = make_immediate();
    ze_kernel_handle_t slow = make_kernel("slow");
    ze_event_handle_t gate = make_event(PLAIN);
    launch(list, slow, NULL, gate);
    launch(list, add, NULL, NULL);
    usleep(400000);
    OK(zeEventHostSignal(gate));
    finish(list, make_event(PLAIN));
    OK(zeKernelDestroy(slow));
    end(list, NULL);
}

/* The program learns that its work is done from memory alone. */
static void spin_until(uint32_t kernels)
{
    while (__atomic_load_n(sum, __ATOMIC_ACQUIRE) < kernels)
        usleep(50);
}

static void never_waiting(void)
{
    set_up();

    ze_command_list_handle_t list = make_immediate();
    for (uint32_t i = 1; i <= 5003; i++) {
        launch(list, add, NULL, NULL);
        if (i % 100 == 3)
            spin_until(i);
    }
    printf("%zu\n", ((size_t(*)(void))stand_in_function("count_events"))());
}

static void endless_kernel(void)
{
    set_up();
    launch(make_immediate(), add, NULL, make_event(PLAIN));
}

/* Each round gets the handles of the one before, for other objects and another device. */
static void recycled(void)
{
    for (int round = 0; round < 3; round++) {
        char name[] = {'k', (char)('0' + round), '\0'};

        set_up();
        device = devices[round > 0];
        if (round == 2)
            OK(zeDeviceGetSubDevices(devices[1], &(uint32_t){1}, &device));

        ze_kernel_handle_t kernel = make_kernel(name);
        ze_command_list_handle_t list = make_immediate();
        name[0] = '?';
        for (int i = 0; i <= round; i++)
            launch(list, kernel, make_event((round + i) % 2 ? PLAIN : TIMESTAMPS), NULL);
        finish(list, make_event(PLAIN));
        OK(zeKernelDestroy(kernel));
        end(list, NULL);
    }
}

static void *launch_many(void *done)
{
    ze_command_list_handle_t list = make_immediate();

    for (int i = 0; i < 500; i++) {
        launch(list, add, NULL, NULL);
        if (i % 50 == 49)
            finish(list, done);
    }
    OK(zeCommandListDestroy(list));
    return NULL;
}

static void threads(void)
{
    pthread_t workers[4];

    set_up();
    for (int i = 0; i < 4; i++)
        CHECK(!pthread_create(&workers[i], NULL, launch_many, make_event(PLAIN)));
    for (int i = 0; i < 4; i++)
        CHECK(!pthread_join(workers[i], NULL));
    tear_down();
}

static void extensions(void)
{
    typedef ze_result_t wait_t(ze_command_list_handle_t, uint64_t);
    typedef ze_result_t lists_t(ze_command_list_handle_t, uint32_t, ze_command_list_handle_t *,
                                ze_event_handle_t, uint32_t, ze_event_handle_t *);
    typedef ze_result_t launch_t(ze_command_list_handle_t, ze_kernel_handle_t, ze_group_count_t,
                                 ze_group_count_t, void **, const void *, ze_event_handle_t,
                                 uint32_t, ze_event_handle_t *);

    set_up();

    wait_t *wait = extension("zeCommandListHostSynchronize");
    lists_t *append_lists = extension("zeCommandListImmediateAppendCommandListsExp");
    launch_t *launch_with = extension("zeCommandListAppendLaunchKernelWithArguments");
    ze_command_list_handle_t list = make_immediate(), inner = make_regular(0);
    CHECK(!extension("zeDeviceSynchronize"));
    OK(launch_with(inner, add, (ze_group_count_t){1, 2, 3}, (ze_group_count_t){4, 5, 6}, NULL, NULL,
                   NULL, 0, NULL));
    OK(zeCommandListClose(inner));
    for (int i = 0; i < 3; i++) {
        OK(append_lists(list, 1, &inner, NULL, 0, NULL));
        OK(wait(list, FOREVER));
    }
    OK(zeCommandListDestroy(inner));
    end(list, NULL);
}

/* Of four kernels, those of a mutable list and a cloneable one cannot be timed. */
static void special(void)
{
    const struct counter_event_desc extra = {.stype = MUTABLE_LIST_DESC};
    const ze_command_list_desc_t descs[] = {
        {ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, .flags = LIST_CLONEABLE},
        {ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, .pNext = &extra}};
    const ze_group_count_t groups = {7, 1, 1};
    ze_command_list_handle_t lists[2];

    set_up();

    ze_command_list_handle_t list = make_immediate();
    ze_command_queue_handle_t queue = make_queue(0);
    OK(zeCommandListAppendLaunchCooperativeKernel(list, add, &groups, NULL, 0, NULL));
    OK(zeCommandListAppendLaunchKernelIndirect(list, add, &groups, NULL, 0, NULL));
    finish(list, make_event(PLAIN));

    for (int i = 0; i < 2; i++) {
        OK(zeCommandListCreate(context, device, &descs[i], &lists[i]));
        launch(lists[i], add, NULL, NULL);
        OK(zeCommandListClose(lists[i]));
        execute(queue, lists[i], true);
        OK(zeCommandListDestroy(lists[i]));
    }
    end(list, queue);
}

static void structs(void)
{
    const ze_base_desc_t unknown = {.stype = 0x7777};
    const ze_relaxed_allocation_limits_exp_desc_t limits = {
        ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC, &unknown,
        ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE};
    const ze_device_mem_alloc_desc_t desc = {ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, &limits, 0,
                                             0};
    ze_eu_count_ext_t units = {.stype = ZE_STRUCTURE_TYPE_EU_COUNT_EXT};
    ze_device_properties_t facts = {ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, .pNext = &units};
    zes_device_state_t state = {.stype = ZES_STRUCTURE_TYPE_DEVICE_STATE};
    void *memory;

    set_up();
    OK(zeMemAllocDevice(context, &desc, 64, 8, device, &memory));
    OK(zeMemFree(context, memory));
    OK(zeDeviceGetProperties(device, &facts));
    OK(zesDeviceGetState(device, &state));
    CHECK(zetMetricGroupGet(device, &(uint32_t){0}, NULL) != ZE_RESULT_SUCCESS);
    tear_down();
}

static void images(void)
{
    const ze_image_desc_t desc = {ZE_STRUCTURE_TYPE_IMAGE_DESC,
                                  .type = ZE_IMAGE_TYPE_2D,
                                  .format.layout = ZE_IMAGE_FORMAT_LAYOUT_16_16,
                                  .width = 8,
                                  .height = 10,
                                  .depth = 77};
    const ze_image_region_t rows = {0, 2, 0, 8, 3, 1}, top = {0, 0, 0, 8, 3, 1};
    uint32_t pixels[10][8] = {[2] = {5}};
    ze_image_handle_t first, second;

    set_up();
    OK(zeImageCreate(context, device, &desc, &first));
    OK(zeImageCreate(context, device, &desc, &second));

    ze_command_list_handle_t list = make_immediate();
    ze_event_handle_t done = make_event(PLAIN);
    OK(zeCommandListAppendImageCopyFromMemory(list, first, pixels, NULL, NULL, 0, NULL));
    OK(zeCommandListAppendImageCopy(list, second, first, NULL, 0, NULL));
    OK(zeCommandListAppendImageCopyRegion(list, first, second, &top, &rows, NULL, 0, NULL));
    OK(zeCommandListAppendImageCopyToMemory(list, pixels, first, &top, done, 0, NULL));
    OK(zeEventHostSynchronize(done, FOREVER));
    CHECK(pixels[0][0] == 5);
    OK(zeImageDestroy(first));
    OK(zeImageDestroy(second));
    end(list, NULL);
}

/* Only fences say that anything has finished. Every second run finds the one before it held up. */
static void fences(void)
{
    ze_fence_handle_t done[2];

    set_up();

    ze_command_queue_handle_t queue = make_queue(0);
    ze_command_list_handle_t list = make_regular(0);
    ze_event_handle_t gate = make_event(PLAIN);
    launch(list, add, NULL, gate);
    OK(zeCommandListClose(list));
    for (int i = 0; i < 2; i++)
        OK(zeFenceCreate(queue, &(ze_fence_desc_t){.stype = ZE_STRUCTURE_TYPE_FENCE_DESC},
                         &done[i]));
    for (uint32_t round = 1; round <= 5; round++) {
        for (int i = 0; i < 2; i++)
            OK(zeCommandQueueExecuteCommandLists(queue, 1, &list, done[i]));
        OK(zeEventHostSignal(gate));
        for (int i = 0; i < 2; i++) {
            OK(zeFenceHostSynchronize(done[i], FOREVER));
            OK(zeFenceReset(done[i]));
        }
        CHECK(*sum == 2 * round);
        OK(zeEventHostReset(gate));
    }
    for (int i = 0; i < 2; i++)
        OK(zeFenceDestroy(done[i]));
    end(list, queue);
}

static void late(void)
{
    set_up();

    ze_command_list_handle_t list = make_immediate();
    LATE(launch(list, add, NULL, NULL))
    finish(list, make_event(PLAIN));
    end(list, NULL);
}

/* A list that is filled before the start and run after it. */
static void late_list(void)
{
    set_up();

    ze_command_queue_handle_t queue = make_queue(0);
    ze_command_list_handle_t list = make_regular(0);
    launch(list, add, NULL, NULL);
    OK(zeCommandListClose(list));
    LATE(execute(queue, list, true))
    end(list, queue);
}

MAIN(SCENARIO(images), SCENARIO(fences), SCENARIO(late), SCENARIO(late_list), SCENARIO(immediate),
     SCENARIO(regular), SCENARIO(resubmitted), SCENARIO(listed_twice), SCENARIO(reuse),
     SCENARIO(shared_in_flight), SCENARIO(own_timing), SCENARIO(long_kernel),
     SCENARIO(never_waiting), SCENARIO(endless_kernel), SCENARIO(recycled), SCENARIO(threads),
     SCENARIO(extensions), SCENARIO(special), SCENARIO(old_times), SCENARIO(structs),
     SCENARIO(overwritten))
