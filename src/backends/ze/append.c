/* Giving each appended command an event that will hold its times. */
#include "backends/ze/state.h"

/*
 * Gives the command an event of ours, with a reset in the list before it where one is needed. In a
 * regular list, the host cannot tell when a barrier has seen the event between runs. In an in-order
 * immediate list, one appended reset keeps the driver from ever making the event counter-based
 * (compute-runtime, cmdlist_hw.inl, appendEventReset), and so from blocking when we ask about it.
 */
static bool take_event(struct ht_ze_list *list, struct ht_ze_command *command)
{
    struct ht_ze_event *own = command->own = ht_ze_event_take(list->supply);

    if (!own || (list->immediate && (own->never_counts || !list->in_order)))
        return own;

    ze_result_t result = ht_ze_real.zeCommandListAppendEventReset(list->handle, own->handle);
    if (result) {
        HT_ZE_WARN("cannot append to a command list (error 0x%x); some device work is not timed",
                   result);
        ht_ze_event_give(own);
        return false;
    }
    own->never_counts = command->has_reset = true;
    return true;
}

/* Fills in where the command's times will be. Returns false if they will be nowhere. */
static bool choose_event(struct ht_ze_list *list, ze_event_handle_t theirs,
                         struct ht_ze_command *command)
{
    const struct ht_ze_loan *loan = theirs ? ht_ze_loan(theirs) : NULL;

    if (loan) {
        command->event = theirs;
        command->borrows = true;
        if (ht_ze_may_count(list, loan))
            return take_event(list, command);
        if (list->immediate && !loan->may_block)
            ht_ze_event_read(theirs, &command->stale);
        return true;
    }
    if (theirs && !ht_ze_event_is_plain(theirs)) {
        HT_ZE_WARN("a command signals an event of a kind that hetrace cannot read or stand in "
                   "for; such commands are not timed");
        return false;
    }
    if (!take_event(list, command))
        return false;
    command->event = command->own->handle;
    command->forwards = theirs;
    return true;
}

static struct ht_ze_command *prepare(struct ht_ze_list *list, ze_event_handle_t theirs)
{
    if (ht_ze_driver_blocks() || list->refuses)
        return NULL;
    if (list->hands_off || (list->immediate && ht_ze_capturing())) {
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

    ze_result_t result = ht_ze_real.zeCommandListAppendWaitOnEvents(list, 1, &ours);
    if (!result)
        result = ht_ze_real.zeCommandListAppendSignalEvent(list, theirs);
    if (result)
        HT_ZE_WARN("cannot pass a signal on to the program's event (error 0x%x); try --no-device",
                   result);
}

/* Adds the barrier that the command needs after it. Returns whether the command can be timed. */
static bool follow(const struct ht_ze_append *append)
{
    const struct ht_ze_command *command = append->command;
    ze_command_list_handle_t list = append->list->handle;
    ze_result_t result = append->refusal;

    if (!result && command->forwards)
        forward(list, command->event, append->theirs);
    if (!result && command->borrows && command->own)
        result = ht_ze_real.zeCommandListAppendBarrier(list, command->own->handle, 0, NULL);
    if (result)
        HT_ZE_WARN("a command list refuses hetrace's events (error 0x%x); its work is not timed",
                   result);
    return !result;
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
    if (command && command->forwards && command->work.is_kernel)
        ht_ze_event_replace(append->theirs, command->own);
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

static void drop_command(struct ht_ze_append *append)
{
    /* An event that the list is yet to reset stays out of use. */
    if (!append->command->has_reset)
        ht_ze_event_give(append->command->own);
    ht_ze_free(&ht_ze.spare.commands, append->command);
    append->command = NULL;
}

void ht_ze_append_end(struct ht_ze_append *append, bool ok, const struct ht_ze_work *work)
{
    bool refused = ok && append->command && !follow(append);

    if (append->command)
        append->command->work = *work;
    if (!append->wanted || !ht_ze_enter())
        return;
    if (append->command && (!ok || refused))
        drop_command(append);
    if (refused) {
        append->list->refuses = true;
        ht_ze_event_overwrite(append->list, append->theirs);
    }
    if (ok)
        accept(append);
    ht_ze_leave();
}
