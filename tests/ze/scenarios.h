/* What the programs of correct Level Zero scenarios share. */
#ifndef TESTS_ZE_SCENARIOS_H
#define TESTS_ZE_SCENARIOS_H

#include "newer.h"
#include "setup.h"

#include <dlfcn.h>
#include <stdbool.h>

/* One that the stand-in exports for the tests. */
static inline void *stand_in_function(const char *name)
{
    return dlsym(dlopen(getenv("ZE_ENABLE_ALT_DRIVERS"), RTLD_LAZY | RTLD_NOLOAD), name);
}

static inline void *extension(const char *name)
{
    void *address = NULL;

    zeDriverGetExtensionFunctionAddress(driver, name, &address);
    return address;
}

static inline ze_event_pool_flags_t kind_argument(int index)
{
    return strcmp(arguments[index], "plain") == 0 ? PLAIN : TIMESTAMPS;
}

static inline void end(ze_command_list_handle_t list, ze_command_queue_handle_t queue)
{
    OK(zeCommandListDestroy(list));
    if (queue)
        OK(zeCommandQueueDestroy(queue));
    tear_down();
}

static inline void execute(ze_command_queue_handle_t queue, ze_command_list_handle_t list,
                           bool wait)
{
    OK(zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL));
    if (wait)
        OK(zeCommandQueueSynchronize(queue, FOREVER));
}

#endif
