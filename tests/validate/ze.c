/* Mistakes with Level Zero. The stand-in driver ends a program at most of them. */
#include "../ze/setup.h"
#include "twins.h"

#include <unistd.h>

static char host[256];

static void *allocate(ze_context_handle_t owner)
{
    const ze_device_mem_alloc_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    void *memory;

    OK(zeMemAllocDevice(owner, &desc, 128, 8, device, &memory)); /* made */
    return memory;
}

static void execute(ze_command_list_handle_t list)
{
    ze_command_queue_handle_t queue = make_queue(0);

    zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL); /* run */
    OK(zeCommandQueueSynchronize(queue, FOREVER));
    OK(zeCommandQueueDestroy(queue));
}

/* Runs a list that has been filled, and frees everything. */
static void conclude(ze_command_list_handle_t list, void *memory)
{
    OK(zeCommandListClose(list));
    execute(list);
    OK(zeCommandListDestroy(list));
    if (memory)
        OK(zeMemFree(context, memory));
    tear_down();
}

static void unclosed(void)
{
    set_up();

    ze_command_list_handle_t list = make_regular(0);
    launch(list, add, NULL, NULL);
    if (!RIGHT)
        execute(list);
    conclude(list, NULL);
}

static void closed(void)
{
    set_up();

    ze_command_list_handle_t list = make_regular(0);
    OK(zeCommandListClose(list));
    if (RIGHT)
        OK(zeCommandListReset(list));
    zeCommandListAppendBarrier(list, NULL, 0, NULL); /* closed */
    conclude(list, NULL);
}

static void not_reset(void)
{
    set_up();

    ze_command_list_handle_t list = make_immediate();
    ze_event_handle_t done = make_event(PLAIN);
    for (int i = 0; i < 2; i++) {
        OK(zeCommandListAppendBarrier(list, done, 0, NULL)); /* not_reset */
        OK(zeEventHostSynchronize(done, FOREVER));
        if (RIGHT)
            OK(zeEventHostReset(done));
    }
    finish(list, make_event(PLAIN));
    OK(zeCommandListDestroy(list));
    tear_down();
}

static void run_twice(void)
{
    set_up();

    ze_command_list_handle_t list = make_regular(0);
    ze_event_handle_t done = make_event(PLAIN);
    if (RIGHT)
        OK(zeCommandListAppendEventReset(list, done));
    OK(zeCommandListAppendBarrier(list, done, 0, NULL)); /* run_twice */
    OK(zeCommandListClose(list));
    execute(list);
    execute(list);
    OK(zeCommandListDestroy(list));
    tear_down();
}

static void input_stype(void)
{
    ze_context_desc_t desc = {.stype = RIGHT ? ZE_STRUCTURE_TYPE_CONTEXT_DESC
                                             : ZE_STRUCTURE_TYPE_MODULE_DESC};
    ze_context_handle_t other;

    set_up();
    OK(zeContextCreate(driver, &desc, &other)); /* input_stype */
    OK(zeContextDestroy(other));
    tear_down();
}

static void output_stype(void)
{
    ze_device_properties_t facts = {.stype = RIGHT ? ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 : 0};

    set_up();
    zeDeviceGetProperties(device, &facts); /* output_stype */
    tear_down();
}

static void long_copy(void)
{
    set_up();

    ze_command_list_handle_t list = make_regular(0);
    char *memory = allocate(context);
    size_t size = 64 + !RIGHT;
    OK(zeCommandListAppendMemoryCopy(list, host, memory + 64, size, 0, 0, 0)); /* long_copy */
    conclude(list, memory);
}

static void other_context(void)
{
    const ze_context_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    ze_context_handle_t other;

    set_up();
    OK(zeContextCreate(driver, &desc, &other));

    void *memory = allocate(other);
    zeMemFree(RIGHT ? other : context, memory); /* other_context */
    OK(zeContextDestroy(other));
    tear_down();
}

static void freed_before_submission(void)
{
    set_up();

    ze_command_list_handle_t list = make_regular(0);
    void *memory = allocate(context);
    OK(zeCommandListAppendMemoryCopy(list, host, memory, 128, NULL, 0, NULL));
    if (!RIGHT)
        OK(zeMemFree(context, memory));
    conclude(list, RIGHT ? memory : NULL);
}

static void early_free(void)
{
    set_up();

    ze_command_list_handle_t list = make_immediate();
    ze_event_handle_t gate = make_event(PLAIN), done = make_event(PLAIN);
    void *memory = allocate(context);
    OK(zeCommandListAppendMemoryCopy(list, host, memory, 128, NULL, 1, &gate));
    if (!RIGHT)
        OK(zeMemFree(context, memory)); /* early_free */
    usleep(50000);
    OK(zeEventHostSignal(gate));
    finish(list, done);
    if (RIGHT)
        OK(zeMemFree(context, memory));
    OK(zeCommandListDestroy(list));
    tear_down();
}

static void leak(void)
{
    set_up();

    void *memory = allocate(context);
    if (RIGHT)
        OK(zeMemFree(context, memory));
    if (RIGHT)
        tear_down();
}

MAIN(SCENARIO(unclosed), SCENARIO(closed), SCENARIO(not_reset), SCENARIO(run_twice),
     SCENARIO(input_stype), SCENARIO(output_stype), SCENARIO(long_copy), SCENARIO(other_context),
     SCENARIO(freed_before_submission), SCENARIO(early_free), SCENARIO(leak))
