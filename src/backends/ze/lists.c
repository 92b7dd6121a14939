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
        ht_ze_event_give(list->supply, idle ? command->own : NULL);
        ht_ze_free(&ht_ze.spare.commands, command);
    }
    for (struct ht_ze_command *command; (command = list->overwrites);) {
        list->overwrites = command->next;
        ht_ze_free(&ht_ze.spare.commands, command);
    }
    ht_ze_event_give(list->supply, idle ? list->parked : NULL);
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

void ht_ze_list_created(ze_context_handle_t context, ze_device_handle_t device,
                        const struct ze_command_list_desc_t *desc, ze_command_list_handle_t handle)
{
    if (!ht_ze_enter())
        return;

    struct ht_ze_supply *supply = ht_ze_supply(context, device);
    struct ht_ze_list *list = supply ? ht_ze_new(&ht_ze.spare.lists, sizeof *list) : NULL;
    if (list) {
        *list = (struct ht_ze_list){
            .next = supply->lists,
            .link = &supply->lists,
            .handle = handle,
            .supply = supply,
            .immediate = !desc,
            .ordinal = desc ? desc->commandQueueGroupOrdinal : 0,
            /* A clone would share our events with its source. */
            .hands_off = desc && desc->flags & ZE_COMMAND_LIST_FLAG_EXP_CLONEABLE,
        };
        if (list->next)
            list->next->link = &list->next;
        supply->lists = list;
    }
    ht_table_put(&ht_ze.lists, handle, (uintptr_t)list);
    ht_ze_leave();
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
    if (ok)
        ht_ze_list_free(list);
    else
        ht_table_put(&ht_ze.lists, list->handle, (uintptr_t)list);
    ht_ze_leave();
}

void ht_ze_list_mutates(ze_command_list_handle_t handle)
{
    struct ht_ze_list *list = ht_ze_list(handle);

    if (list)
        list->hands_off = true;
}

void ht_ze_capturing(int change)
{
    if (ht_ze_enter()) {
        ht_ze.captures = HT_MAX(ht_ze.captures + change, 0);
        ht_ze_leave();
    }
}
