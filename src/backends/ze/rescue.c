/*
 * Saving the times of a list that is submitted again while it runs. The specification forbids
 * that, but it costs nothing to allow for until it happens. A list of ours goes into the queue
 * between the two runs, so whatever tells the program that its work is over covers ours too.
 */
#include "backends/ze/state.h"

#define MAX_GROUPS 16

/* A copy engine need not be able to query timestamps. */
static bool can_compute(const struct ht_ze_list *list)
{
    struct ze_command_queue_group_properties_t groups[MAX_GROUPS];
    uint32_t count = MAX_GROUPS;

    for (size_t i = 0; i < MAX_GROUPS; i++) {
        groups[i] = (struct ze_command_queue_group_properties_t){
            .stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES};
    }
    return !ht_ze_real.zeDeviceGetCommandQueueGroupProperties(list->supply->device->handle, &count,
                                                              groups) &&
           list->ordinal < HT_MIN(count, MAX_GROUPS) &&
           groups[list->ordinal].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
}

static bool allocate(struct ht_ze_rescue *rescue, const struct ht_ze_list *list)
{
    const struct ze_host_mem_alloc_desc_t memory = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    const struct ze_command_list_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
                                                .commandQueueGroupOrdinal = list->ordinal};
    struct ht_ze_supply *supply = list->supply;
    ze_command_list_handle_t handle;
    void *times;

    rescue->supply = supply;
    if (ht_ze_real.zeMemAllocHost(supply->context, &memory, list->own_count * sizeof *rescue->times,
                                  sizeof *rescue->times, &times))
        return false;
    rescue->times = times;
    if (ht_ze_real.zeCommandListCreate(supply->context, supply->device->handle, &desc, &handle))
        return false;
    rescue->list = handle;
    rescue->done = ht_ze_event_take(supply);
    return rescue->done;
}

static bool fill(const struct ht_ze_rescue *rescue, const struct ht_ze_list *list)
{
    if (ht_ze_real.zeCommandListAppendBarrier(rescue->list, 0, 0, NULL))
        return false;
    for (struct ht_ze_command *command = list->commands; command; command = command->next) {
        if (command->own && ht_ze_real.zeCommandListAppendQueryKernelTimestamps(
                                rescue->list, 1, &command->own->handle,
                                &rescue->times[command->index], NULL, 0, 0, NULL))
            return false;
    }
    return !ht_ze_real.zeCommandListAppendBarrier(rescue->list, rescue->done->handle, 0, NULL) &&
           !ht_ze_real.zeCommandListClose(rescue->list);
}

static void destroy(struct ht_ze_rescue *rescue)
{
    if (rescue->list)
        ht_ze_real.zeCommandListDestroy(rescue->list);
    if (rescue->times)
        ht_ze_real.zeMemFree(rescue->supply->context, rescue->times);
    ht_ze_event_give(rescue->done);
    ht_ze_free(&ht_ze.spare.rescues, rescue);
}

struct ht_ze_rescue *ht_ze_rescue_submit(const struct ht_ze_list *list)
{
    struct ht_ze_rescue *rescue =
        can_compute(list) ? ht_ze_new(&ht_ze.spare.rescues, sizeof *rescue) : NULL;

    if (rescue &&
        (!allocate(rescue, list) || !fill(rescue, list) ||
         ht_ze_real.zeCommandQueueExecuteCommandLists(list->queue, 1, &rescue->list, 0))) {
        destroy(rescue);
        return NULL;
    }
    return ht_ze_rescue_hold(rescue);
}

struct ht_ze_rescue *ht_ze_rescue_hold(struct ht_ze_rescue *rescue)
{
    if (rescue)
        rescue->holders++;
    return rescue;
}

ze_result_t ht_ze_rescue_read(const struct ht_ze_rescue *rescue, uint64_t index,
                              struct ht_ze_stamp *stamp)
{
    ze_result_t result = ht_ze_event_read(rescue->done->handle, stamp);

    if (result == ZE_RESULT_SUCCESS)
        *stamp = (struct ht_ze_stamp){rescue->times[index].global_kernelStart,
                                      rescue->times[index].global_kernelEnd};
    return result;
}

/* The later run is a holder, so the list is over by now unless that run was given up. */
void ht_ze_rescue_release(struct ht_ze_rescue *rescue)
{
    if (!rescue || --rescue->holders)
        return;
    if (ht_ze_event_read(rescue->done->handle, &(struct ht_ze_stamp){0}) == ZE_RESULT_SUCCESS)
        destroy(rescue);
    else
        ht_ze_free(&ht_ze.spare.rescues, rescue);
}
