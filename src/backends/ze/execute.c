/* Runs of regular lists. All write the same events, and are told apart by their times. */
#include "backends/ze/state.h"

static void confuse(struct ht_ze_list *list)
{
    HT_ZE_WARN("a command list was submitted while still running, and its times could not be "
               "saved; it is not timed until it is reset");
    ht_ze_list_give_up(list);
    list->confused = true;
}

/* The graph will run the list when we cannot see it, so its events are never taken back. */
static void lose_to_graph(struct ht_ze_list *list)
{
    HT_ZE_WARN("a command list was run during a graph capture, and is not timed until it is reset");
    ht_ze_list_poll(list, SIZE_MAX);
    ht_ze_list_give_up(list);
    list->confused = true;
}

static bool uses_our_events_now(const struct ht_ze_list *list)
{
    const struct ht_ze_pending *pending = list->first;

    while (pending && !(pending->run && pending->command.own))
        pending = pending->next;
    return pending;
}

static void save_earlier_run(struct ht_ze_list *list, bool same_queue)
{
    ht_ze_list_poll(list, 1);
    if (!uses_our_events_now(list))
        return;
    list->rescue = same_queue ? ht_ze_rescue_submit(list) : NULL;
    if (!list->rescue) {
        confuse(list);
        return;
    }
    for (struct ht_ze_pending *pending = list->first; pending; pending = pending->next) {
        if (pending->run && pending->command.own && !pending->after)
            pending->after = ht_ze_rescue_hold(list->rescue);
    }
}

static void prepare(struct ht_ze_list *list, bool same_queue)
{
    save_earlier_run(list, same_queue);
    for (struct ht_ze_command *command = list->commands; command; command = command->next) {
        struct ht_ze_loan *loan = command->borrows ? ht_ze_loan(command->event) : NULL;

        if (loan)
            ht_ze_loan_recall(command->event);
        if (command->own)
            ht_ze_event_read(command->own->handle, &command->stale);
        else if (loan && !loan->may_block)
            ht_ze_event_read(command->event, &command->stale);
    }
    for (struct ht_ze_command *command = list->overwrites; command; command = command->next)
        ht_ze_loan_overwrite(list, command->event);
    ht_ze_anchor_refresh(list->supply->device);
}

/* How many of the handles can be read: the driver has yet to refuse a bad array. */
static uint32_t readable(const ze_command_list_handle_t *lists, uint32_t count)
{
    return lists ? (uint32_t)(ht_readable(lists, count * sizeof *lists) / sizeof *lists) : 0;
}

void ht_ze_execute_begin(uintptr_t queue, bool is_queue, uint32_t count,
                         const ze_command_list_handle_t *lists)
{
    if (!ht_ze_enter())
        return;
    count = readable(lists, count);
    for (uint32_t i = 0; i < count; i++) {
        struct ht_ze_list *list = ht_ze_list(lists[i]);

        if (!list || list->immediate || list->rescue || list->confused)
            continue;
        if (!is_queue && ht_ze_capturing())
            lose_to_graph(list);
        else
            prepare(list, is_queue && list->queue == queue);
    }
    ht_ze_leave();
}

static void add_run(struct ht_ze_list *list, struct ht_ze_run *run, bool wanted)
{
    uint64_t lost = list->untimed;

    /* Twice in one call: nothing of ours can come between the two runs. */
    if (list->execution == ht_ze.executions && list->commands)
        confuse(list);
    list->execution = ht_ze.executions;
    for (const struct ht_ze_command *command = list->commands; command; command = command->next) {
        if (list->confused)
            lost++;
        else
            ht_ze_pending_add(list, run, command);
    }
    while (wanted && lost--)
        ht_device_lost();
}

void ht_ze_execute_end(const struct ht_call *call, bool ok, uintptr_t queue, uint32_t count,
                       const ze_command_list_handle_t *lists)
{
    if (!ht_ze_enter())
        return;

    struct ht_ze_run *run = ok ? ht_ze_run_open(call, queue) : NULL;
    ht_ze.executions++;
    count = readable(lists, count);
    for (uint32_t i = 0; i < count; i++) {
        struct ht_ze_list *list = ht_ze_list(lists[i]);

        if (!list && ok && ht_call_selected(call)) {
            HT_ZE_WARN("work on a command list that hetrace could not follow is not timed");
            ht_device_lost();
        }
        if (!list || list->immediate)
            continue;
        if (ok) {
            list->queue = queue;
            add_run(list, run, ht_call_selected(call));
        }
        ht_ze_rescue_release(list->rescue);
        list->rescue = NULL;
    }
    ht_ze_run_close(run);
    ht_ze_leave();
}
