/*
 * The program's own events. One with no timestamps is plain: a barrier can signal it just as well
 * as the command can. One with timestamps must stay on its command, so we borrow its times. Any
 * other, such as one from another process, is left alone.
 */
#include "backends/ze/state.h"

/* In the tables, beside the addresses of loans. 0 is any other. */
enum { PLAIN = 1, BORROWABLE = 2, BORROWABLE_COUNTER = 3 };

static uintptr_t kind_of(bool timestamps, bool host_visible, bool counts)
{
    if (!timestamps)
        return PLAIN;
    return !host_visible ? 0 : counts ? BORROWABLE_COUNTER : BORROWABLE;
}

bool ht_ze_event_is_plain(ze_event_handle_t handle)
{
    return ht_table_get(&ht_ze.events, handle) == PLAIN;
}

struct ht_ze_loan *ht_ze_loan(ze_event_handle_t handle)
{
    uintptr_t value = ht_table_get(&ht_ze.events, handle);

    return value == PLAIN ? NULL : (struct ht_ze_loan *)value;
}

static bool has_new_times(ze_event_handle_t handle, const struct ht_ze_loan *loan)
{
    struct ht_ze_stamp stamp, old = loan->before;

    return !loan->may_block && ht_ze_event_read(handle, &stamp) == ZE_RESULT_SUCCESS &&
           (!(old.start || old.end) || (stamp.start != old.start && stamp.end != old.end));
}

void ht_ze_loan_recall(ze_event_handle_t handle)
{
    struct ht_ze_loan *loan = ht_ze_loan(handle);

    if (!loan)
        return;

    bool unread = loan->reader && !ht_ze_pending_try(loan->reader);
    if (unread) {
        HT_ZE_WARN("a timestamp event of the program's was reused before it could be read; "
                   "the commands that share it are not timed");
        ht_ze_pending_end_loan(loan->reader);
    }

    /* A counter-based event forgets its earlier commands, and is never reset. */
    if (loan->counts)
        loan->contested = false;
    else if (unread || (loan->overwritten && !has_new_times(handle, loan)))
        loan->contested = true;
    loan->overwritten = false;
}

void ht_ze_loan_overwrite(const struct ht_ze_list *list, ze_event_handle_t handle)
{
    struct ht_ze_loan *loan = ht_ze_loan(handle);

    if (!loan)
        return;
    ht_ze_loan_recall(handle);
    loan->overwritten = true;
    loan->before = (struct ht_ze_stamp){0};
    if (!loan->may_block && !loan->counts)
        ht_ze_event_read(handle, &loan->before);
    loan->may_block |= ht_ze_may_count(list, loan);
}

void ht_ze_event_overwrite(struct ht_ze_list *list, ze_event_handle_t handle)
{
    struct ht_ze_loan *loan = ht_ze_loan(handle);

    if (loan && list && !list->immediate) {
        struct ht_ze_command *command = ht_ze_new(&ht_ze.spare.commands, sizeof *command);

        if (command) {
            *command = (struct ht_ze_command){.next = list->overwrites, .event = handle};
            list->overwrites = command;
        }
    } else {
        ht_ze_loan_overwrite(list, handle);
    }
}

void ht_ze_signal_appending(ze_command_list_handle_t list, ze_event_handle_t handle)
{
    if (handle && ht_ze_enter()) {
        ht_ze_event_overwrite(ht_ze_list(list), handle);
        ht_ze_leave();
    }
}

static void set_kind(ze_event_handle_t handle, uintptr_t kind)
{
    struct ht_ze_loan *old = ht_ze_loan(handle);

    if (old && old->reader)
        ht_ze_pending_end_loan(old->reader);
    ht_ze_free(&ht_ze.spare.loans, old);
    ht_ze_event_replace(handle, NULL);
    if (kind > PLAIN) {
        struct ht_ze_loan *loan = ht_ze_new(&ht_ze.spare.loans, sizeof *loan);

        if (loan)
            loan->may_block = loan->counts = kind == BORROWABLE_COUNTER;
        kind = (uintptr_t)loan;
    }
    ht_table_put(&ht_ze.events, handle, kind);
}

bool ht_ze_is_extended(const void *desc, ze_structure_type_t type)
{
    const struct ze_base_desc_t *link = desc;

    do
        link = (const struct ze_base_desc_t *)link->pNext;
    while (link && link->stype != type);
    return link;
}

void ht_ze_pool_created(const struct ze_event_pool_desc_t *desc, ze_event_pool_handle_t handle)
{
    const uint32_t timestamps =
        ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP;

    ht_table_put(
        &ht_ze.pools, handle,
        kind_of(desc->flags & timestamps, desc->flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                ht_ze_is_extended(desc, ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC)));
}

void ht_ze_pool_destroying(ze_event_pool_handle_t handle)
{
    /* A program may leave out destroying the pool's events. */
    ht_ze_collect();
    ht_table_put(&ht_ze.pools, handle, 0);
}

void ht_ze_event_created(ze_event_pool_handle_t pool, ze_event_handle_t handle)
{
    if (ht_ze_enter()) {
        set_kind(handle, ht_table_get(&ht_ze.pools, pool));
        ht_ze_leave();
    }
}

void ht_ze_counter_event_created(ze_event_counter_based_flags_t flags, ze_event_handle_t handle)
{
    /* Either kind gives zeEventQueryKernelTimestamp the device's ticks. */
    const uint32_t timestamps =
        ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP | ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP;

    if (ht_ze_enter()) {
        set_kind(handle, kind_of(flags & timestamps,
                                 flags & ZE_EVENT_COUNTER_BASED_FLAG_HOST_VISIBLE, true));
        ht_ze_leave();
    }
}

void ht_ze_event_changing(ze_event_handle_t handle, enum ht_ze_event_change change)
{
    if (!handle || !ht_ze_enter())
        return;

    struct ht_ze_loan *loan = ht_ze_loan(handle);
    if (loan && loan->reader)
        ht_ze_pending_try(loan->reader);
    if (loan && change == HT_ZE_RESET)
        loan->contested = loan->overwritten = false;
    if (change == HT_ZE_RESET || change == HT_ZE_SIGNALLED)
        ht_ze_loan_recall(handle);
    if (loan && change == HT_ZE_RESET)
        loan->may_block = loan->counts;
    if (change == HT_ZE_DESTROYED)
        set_kind(handle, 0);
    ht_ze_leave();
}

void ht_ze_event_seen(ze_event_handle_t handle)
{
    if (!ht_ze_enter())
        return;

    struct ht_ze_loan *loan = ht_ze_loan(handle);
    if (loan)
        loan->may_block = false;
    if (loan && loan->reader)
        ht_ze_pending_try(loan->reader);
    ht_ze_leave();
    ht_ze_collect();
}

/*
 * Intel's driver prints a kernel's printf output when the host waits for that kernel's own event
 * (event_impl.inl, hostSynchronize), so an event of ours that took that place gets the wait too.
 * The query comes first because it unties the event from an in-order list. Otherwise even a wait
 * of 0 ns could flush caches behind all queued work, while we hold the lock.
 */
void ht_ze_event_awaited(ze_event_handle_t handle)
{
    if (!ht_ze_enter())
        return;

    struct ht_ze_event *own = (struct ht_ze_event *)ht_table_get(&ht_ze.replacements, handle);
    if (own && ht_ze_real.zeEventQueryStatus(own->handle) != ZE_RESULT_NOT_READY) {
        ht_ze_real.zeEventHostSynchronize(own->handle, 0);
        ht_ze_event_replace(handle, NULL);
    }
    ht_ze_leave();
    ht_ze_event_seen(handle);
}
