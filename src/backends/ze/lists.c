/* Command lists, from their creation to their end. */
#include "backends/ze/state.h"

struct ht_ze_list *ht_ze_list(ze_command_list_handle_t handle)
{
    return (struct ht_ze_list *)ht_table_get(&ht_ze.lists, handle);
}

/* The events of a list that is still running stay out of use until their context ends. */
static void empty(struct ht_ze_list *list)
{
    ht_ze_list_poll(list, SIZE_MAX);

    bool idle = !ht_ze_list_give_up(list) && !list->confused;
    for (struct ht_ze_command *command = list->commands, *next; command; command = next) {
        next = command->next;
        ht_ze_event_give(idle ? command->own : NULL);
        ht_ze_free(&ht_ze.spare.commands, command);
    }
    for (struct ht_ze_command *command; (command = list->overwrites);) {
        list->overwrites = command->next;
        ht_ze_free(&ht_ze.spare.commands, command);
    }
    ht_ze_event_give(idle ? list->parked : NULL);
    list->commands = list->last_command = NULL;
    list->parked = NULL;
    list->own_count = list->finished = list->untimed = 0;
    list->confused = false;
}

void ht_ze_list_free(struct ht_ze_list *list)
{
    empty(list);
    if (list->busy) {
        struct ht_ze_list **link = &ht_ze.busy;

        while (*link != list)
            link = &(*link)->next_busy;
        *link = list->next_busy;
    }
    *list->link = list->next;
    if (list->next)
        list->next->link = list->link;
    ht_ze_free(&ht_ze.spare.lists, list);
}

static void add(ze_context_handle_t context, ze_device_handle_t device,
                const struct ht_ze_list *filled)
{
    if (!ht_ze_enter())
        return;

    struct ht_ze_supply *supply = ht_ze_supply(context, device);
    struct ht_ze_list *list = supply ? ht_ze_new(&ht_ze.spare.lists, sizeof *list) : NULL;
    if (list) {
        *list = *filled;
        list->supply = supply;
        list->link = &supply->lists;
        list->next = supply->lists;
        if (list->next)
            list->next->link = &list->next;
        supply->lists = list;
    }
    ht_table_put(&ht_ze.lists, filled->handle, (uintptr_t)list);
    ht_ze_leave();
}

void ht_ze_regular_list_created(ze_context_handle_t context, ze_device_handle_t device,
                                const struct ze_command_list_desc_t *desc,
                                ze_command_list_handle_t handle)
{
    /* A clone or a visitor would copy our events, and the program may edit a mutable list's. */
    const uint32_t copied =
        ZE_COMMAND_LIST_FLAG_EXP_CLONEABLE | ZE_COMMAND_LIST_FLAG_ENABLE_CMD_VISITING;
    const struct ht_ze_list list = {
        .handle = handle,
        .ordinal = desc->commandQueueGroupOrdinal,
        .hands_off = desc->flags & copied ||
                     ht_ze_is_extended(desc, ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_LIST_EXP_DESC),
    };

    add(context, device, &list);
}

void ht_ze_immediate_list_created(ze_context_handle_t context, ze_device_handle_t device,
                                  const struct ze_command_queue_desc_t *desc,
                                  ze_command_list_handle_t handle)
{
    bool in_order = desc->flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER;

    add(context, device,
        &(struct ht_ze_list){.handle = handle, .immediate = true, .in_order = in_order});
}

void ht_ze_list_reset(ze_command_list_handle_t handle)
{
    if (!ht_ze_enter())
        return;

    struct ht_ze_list *list = ht_ze_list(handle);
    if (list && !list->immediate)
        empty(list);
    ht_ze_leave();
}

struct ht_ze_list *ht_ze_list_destroying(ze_command_list_handle_t handle)
{
    struct ht_ze_list *list = ht_ze_list(handle);

    ht_table_put(&ht_ze.lists, handle, 0);
    return list;
}

void ht_ze_list_destroyed(struct ht_ze_list *list, bool ok)
{
    if (!list || !ht_ze_enter())
        return;
    if (ok) {
        ht_table_put(&ht_ze.captures, list->handle, 0);
        ht_ze_list_free(list);
    } else {
        ht_table_put(&ht_ze.lists, list->handle, (uintptr_t)list);
    }
    ht_ze_leave();
}
