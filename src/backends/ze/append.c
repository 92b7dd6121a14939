/* Giving each appended command an event that will hold its times. */
#include "backends/ze/state.h"

/* Fills in where the command's times will be. Returns false if they will be nowhere. */
static bool choose_event(struct ht_ze_list *list, ze_event_handle_t theirs,
                         struct ht_ze_command *command)
{
    if (theirs && ht_ze_loan(theirs)) {
        command->event = theirs;
        if (list->immediate)
            ht_ze_event_read(theirs, &command->stale);
        return true;
    }
    if (theirs && !ht_ze_event_is_plain(theirs)) {
        HT_ZE_WARN("a command signals an event of a kind that hetrace cannot read or stand in "
                   "for; such commands are not timed");
        return false;
    }
    command->own = ht_ze_event_take(list->supply);
    if (!command->own)
        return false;
    command->event = command->own->handle;
    command->forwards = theirs;

    /* The host cannot reset it between runs, as it cannot tell when a barrier has seen it. */
    if (!list->immediate &&
        ht_ze_real.zeCommandListAppendEventReset(list->handle, command->event)) {
        HT_ZE_WARN("cannot append to a command list; some device work is not timed");
        ht_ze_event_give(list->supply, command->own);
        return false;
    }
    return true;
}

static struct ht_ze_command *prepare(struct ht_ze_list *list, ze_event_handle_t theirs)
{
    /* Any list may join a capture, by waiting for an event of one that is in it. */
    if (list->hands_off || (list->immediate && ht_ze.captures)) {
        HT_ZE_WARN("graphs, and mutable or cloneable command lists, are not timed");
        return NULL;
    }

    struct ht_ze_command *command = ht_ze_new(&ht_ze.spare.commands, sizeof *command);
    if (command && !choose_event(list, theirs, command)) {
        ht_ze_free(&ht_ze.spare.commands, command);
        return NULL;
    }
    if (list->immediate)
        ht_ze_anchor_refresh(list->supply->device);
    return command;
}

void ht_ze_append_begin(struct ht_ze_append *append, const struct ht_call *call,
                        ze_command_list_handle_t handle, ze_event_handle_t *signal)
{
    *append = (struct ht_ze_append){.call = call, .theirs = *signal};
    if (!ht_ze_enter())
        return;

    struct ht_ze_list *list = ht_ze_list(handle);
    bool regular = list && !list->immediate;
    if (*signal && !regular)
        ht_ze_loan_recall(*signal);

    /* Whether a regular list's work is wanted is known only when it is run. */
    append->wanted = regular || ht_call_selected(call);
    append->list = list;
    if (list && append->wanted)
        append->command = prepare(list, *signal);
    if (append->command)
        *signal = append->command->event;
    else if (*signal)
        ht_ze_event_overwrite(list, *signal);
    ht_ze_leave();
}

/* The program's event comes last, so that nothing of ours is left in the list once it is seen. */
static void forward(ze_command_list_handle_t list, ze_event_handle_t ours, ze_event_handle_t theirs)
{
    if (!ht_ze_real.zeCommandListAppendBarrier(list, theirs, 1, &ours))
        return;
    if (ht_ze_real.zeCommandListAppendWaitOnEvents(list, 1, &ours) ||
        ht_ze_real.zeCommandListAppendSignalEvent(list, theirs))
        HT_ZE_WARN("cannot pass a signal on to the program's event; try --no-device");
}

static void keep(struct ht_ze_list *list, struct ht_ze_command *command)
{
    if (command) {
        *(list->last_command ? &list->last_command->next : &list->commands) = command;
        list->last_command = command;
    } else {
        list->untimed++;
    }
}

static void accept(const struct ht_ze_append *append)
{
    struct ht_ze_list *list = append->list;
    struct ht_ze_command *command = append->command;
    struct ht_ze_run *run = ht_ze_run_open(append->call, list ? list->handle : 0);

    if (!list)
        HT_ZE_WARN("work on a command list that hetrace could not follow is not timed");
    if (list && command && command->own)
        command->index = list->own_count++;
    if (list && !list->immediate) {
        keep(list, command);
    } else if (list && command) {
        ht_ze_pending_add(list, run, command);
        ht_ze_free(&ht_ze.spare.commands, command);
    } else {
        ht_device_lost();
    }
    ht_ze_run_close(run);
}

void ht_ze_append_end(struct ht_ze_append *append, bool ok, const struct ht_ze_work *work)
{
    struct ht_ze_command *command = append->command;

    if (command)
        command->work = *work;
    if (ok && command && command->forwards)
        forward(append->list->handle, command->event, append->theirs);
    if (!append->wanted || !ht_ze_enter())
        return;
    if (ok) {
        accept(append);
    } else if (command) {
        /* A regular list already holds a reset of the event. */
        if (append->list->immediate)
            ht_ze_event_give(append->list->supply, command->own);
        ht_ze_free(&ht_ze.spare.commands, command);
    }
    ht_ze_leave();
}
