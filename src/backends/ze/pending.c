/*
 * Work in flight. It is asked about in batches while the program submits more, and whenever the
 * program has itself seen something finish.
 */
#include "backends/ze/state.h"

#define BATCH 64

/* Commands may finish out of order, so a poll looks this far past one that has not. */
#define LOOKAHEAD 8

struct ht_ze_run *ht_ze_run_open(const struct ht_call *call, uintptr_t queue)
{
    struct ht_ze_run filled = {.queue = queue, .holders = 1, .wanted = ht_call_selected(call)};
    struct ht_ze_run *run = ht_ze_new(&ht_ze.spare.runs, sizeof *run);

    if (filled.wanted)
        filled.launch = ht_device_launched(call);
    if (run)
        *run = filled;
    else if (filled.wanted)
        ht_device_settled(&filled.launch);
    return run;
}

static void release_run(struct ht_ze_run *run)
{
    if (--run->holders)
        return;
    if (run->wanted)
        ht_device_settled(&run->launch);
    ht_ze_free(&ht_ze.spare.runs, run);
}

void ht_ze_run_close(struct ht_ze_run *run)
{
    if (run)
        release_run(run);
    if (ht_ze.submitted >= BATCH)
        ht_ze_poll(LOOKAHEAD);
}

void ht_ze_pending_add(struct ht_ze_list *list, struct ht_ze_run *run,
                       const struct ht_ze_command *command)
{
    struct ht_ze_loan *loan = command->borrows ? ht_ze_loan(command->event) : NULL;

    /* Another command of this same call has the event, so its times could be either command's. */
    if (loan && loan->reader) {
        ht_ze_pending_end_loan(loan->reader);
        loan->contested = true;
    }
    if (loan && loan->overwritten)
        loan->contested = true;
    if (loan && loan->contested)
        HT_ZE_WARN("commands that run together share a timestamp event, and are not timed");

    if (loan && command->own)
        loan->may_block = true;

    bool readable = !command->borrows || (loan && !loan->contested);
    struct ht_ze_pending *pending = run && (readable || command->own)
                                        ? ht_ze_new(&ht_ze.spare.pendings, sizeof *pending)
                                        : NULL;
    if ((!pending || !readable) && (!run || run->wanted))
        ht_device_lost();
    if (!pending)
        return;
    *pending = (struct ht_ze_pending){.command = *command, .list = list, .run = run};
    pending->loan = readable ? loan : NULL;
    pending->discarded = !readable;
    pending->anchor = list->supply->device->anchor;
    run->holders++;
    if (pending->loan)
        pending->loan->reader = pending;
    if (command->own)
        pending->before = ht_ze_rescue_hold(list->rescue);
    *(list->last ? &list->last->next : &list->first) = pending;
    list->last = pending;
    ht_ze.submitted++;
    if (!list->busy) {
        list->busy = true;
        list->next_busy = ht_ze.busy;
        ht_ze.busy = list;
    }
}

static void report(const struct ht_ze_pending *pending, struct ht_ze_stamp stamp)
{
    struct ht_ze_device *device = pending->list->supply->device;
    const struct ht_ze_work *work = &pending->command.work;
    const struct ht_ze_run *run = pending->run;
    struct ht_device_times times;

    if (!ht_ze_to_host(device, pending->anchor, &run->launch, stamp, &times))
        return;
    if (work->is_kernel)
        ht_ze_emit_kernel(work->name, times.begin, times.end, run->launch.correlation,
                          run->launch.range, device->number, run->queue, work->grid, work->block,
                          work->bytes);
    else
        ht_ze_emit_transfer(work->name, times.begin, times.end, run->launch.correlation,
                            run->launch.range, device->number, run->queue, work->bytes);
}

/* A settled record stays in its list's chain until the next poll. */
static void settle(struct ht_ze_pending *pending)
{
    if (pending->loan)
        pending->loan->reader = NULL;
    ht_ze_rescue_release(pending->before);
    ht_ze_rescue_release(pending->after);
    release_run(pending->run);
    pending->run = NULL;
}

void ht_ze_pending_lose(struct ht_ze_pending *pending)
{
    if (pending->run->wanted && !pending->discarded)
        ht_device_lost();
    settle(pending);
}

void ht_ze_pending_end_loan(struct ht_ze_pending *pending)
{
    if (!pending->command.own) {
        ht_ze_pending_lose(pending);
        return;
    }
    if (pending->run->wanted)
        ht_device_lost();
    pending->loan->reader = NULL;
    pending->loan = NULL;
    pending->discarded = true;
}

/*
 * An event cannot be reused while a barrier has yet to see it, or to signal it. A barrier holds
 * back all that follows it, so it is known to have passed once a later command has finished.
 */
static void recycle_event(struct ht_ze_list *list, const struct ht_ze_command *command)
{
    bool latest = command->index >= list->finished;
    bool has_barrier = command->forwards || command->borrows;

    if (latest) {
        ht_ze_event_give(list->parked);
        list->parked = has_barrier ? command->own : NULL;
        list->finished = command->index;
    }
    if (!latest || !has_barrier)
        ht_ze_event_give(command->own);
}

/* Reads the event that tells when the command is over: ours if any, or else the program's. */
static ze_result_t read_new_times(const struct ht_ze_pending *pending, struct ht_ze_stamp *stamp)
{
    const struct ht_ze_command *command = &pending->command;
    struct ht_ze_stamp stale = command->stale;
    ze_result_t result = ZE_RESULT_SUCCESS;

    if (pending->after)
        return ht_ze_rescue_read(pending->after, command->index, stamp);
    if (pending->before)
        result = ht_ze_rescue_read(pending->before, command->index, &stale);
    if (result == ZE_RESULT_SUCCESS)
        result = ht_ze_event_read(command->own ? command->own->handle : command->event, stamp);

    /* An event that was not reset stays signalled, and gets its new start before its new end. */
    if (result == ZE_RESULT_SUCCESS && (stale.start || stale.end) &&
        (stamp->start == stale.start || stamp->end == stale.end))
        return ZE_RESULT_NOT_READY;
    return result;
}

/* A borrowed event that may block is read only after the barrier behind its command has passed. */
static ze_result_t read_times(const struct ht_ze_pending *pending, struct ht_ze_stamp *stamp)
{
    struct ht_ze_loan *loan = pending->command.own ? pending->loan : NULL;

    if (!loan)
        return read_new_times(pending, stamp);

    ze_result_t result = loan->may_block ? read_new_times(pending, stamp) : ZE_RESULT_SUCCESS;
    if (result != ZE_RESULT_SUCCESS)
        return result;
    loan->may_block = false;
    return ht_ze_event_read(pending->command.event, stamp);
}

bool ht_ze_pending_try(struct ht_ze_pending *pending)
{
    struct ht_ze_stamp stamp = {0};
    ze_result_t result = read_times(pending, &stamp);

    if (result == ZE_RESULT_NOT_READY)
        return false;
    if (result != ZE_RESULT_SUCCESS) {
        if (!ht_ze_driver_blocks())
            HT_ZE_WARN("cannot read a command's times (error 0x%x)", result);
        ht_ze_pending_lose(pending);
        return true;
    }
    if (pending->run->wanted && !pending->discarded)
        report(pending, stamp);
    if (pending->list->immediate && pending->command.own)
        recycle_event(pending->list, &pending->command);
    settle(pending);
    return true;
}

/* Gives up after `lookahead` commands in a row that have not finished. */
void ht_ze_list_poll(struct ht_ze_list *list, size_t lookahead)
{
    struct ht_ze_pending **link = &list->first, *before = NULL, *pending;

    for (size_t misses = 0; misses < lookahead && (pending = *link);) {
        if (pending->run && !ht_ze_pending_try(pending)) {
            before = pending;
            link = &pending->next;
            misses++;
            continue;
        }
        *link = pending->next;
        if (list->last == pending)
            list->last = before;
        ht_ze_free(&ht_ze.spare.pendings, pending);
        misses = 0;
    }
}

bool ht_ze_list_give_up(struct ht_ze_list *list)
{
    bool unfinished = false;

    for (struct ht_ze_pending *pending = list->first; pending; pending = pending->next) {
        if (pending->run) {
            unfinished = true;
            ht_ze_pending_lose(pending);
        }
    }
    ht_ze_list_poll(list, 1);
    return unfinished;
}

void ht_ze_poll(size_t lookahead)
{
    ht_ze.submitted = 0;
    for (struct ht_ze_list **link = &ht_ze.busy, *list; (list = *link);) {
        ht_ze_list_poll(list, lookahead);
        list->busy = list->first;
        if (list->busy)
            link = &list->next_busy;
        else
            *link = list->next_busy;
    }
}

void ht_ze_collect(void)
{
    if (ht_ze_enter()) {
        ht_ze_poll(LOOKAHEAD);
        ht_ze_leave();
    }
}
