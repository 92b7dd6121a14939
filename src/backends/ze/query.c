/*
 * Asking the driver for an event's times without waiting for them.
 *
 * Intel's driver spins for up to 5 s when it is asked about an unfinished counter-based event that
 * has timestamps (compute-runtime, level_zero/core/source/event/event_impl.inl). That is so for
 * zeEventQueryKernelTimestamp, and from 25.31 for zeEventQueryStatus too. A wait of 0 ns is
 * no way out, as it may flush caches behind all queued work. So such an event is read only once it
 * is known to be signalled.
 */
#include "backends/ze/state.h"
#include "generated/core.h"

/* One slow answer may only mean that the process was stopped. */
#define SLOW_ANSWER_NS (400 * HT_MILLISECOND)
#define MAX_SLOW_ANSWERS 3

/* The driver makes a counter-based event of any that is signalled on an in-order immediate list. */
bool ht_ze_may_count(const struct ht_ze_list *list, const struct ht_ze_loan *loan)
{
    return (loan && loan->counts) || !list || (list->immediate && list->in_order);
}

bool ht_ze_driver_blocks(void)
{
    return ht_ze.slow_answers >= MAX_SLOW_ANSWERS;
}

ze_result_t ht_ze_event_read(ze_event_handle_t event, struct ht_ze_stamp *stamp)
{
    struct ze_kernel_timestamp_result_t times = {0};

    *stamp = (struct ht_ze_stamp){0};
    if (ht_ze_driver_blocks())
        return ZE_RESULT_ERROR_NOT_AVAILABLE;

    uint64_t asked = ht_trace_ns(ht_now());
    ze_result_t result = ht_ze_real.zeEventQueryStatus(event);
    if (result == ZE_RESULT_SUCCESS)
        result = ht_ze_real.zeEventQueryKernelTimestamp(event, &times);
    *stamp = (struct ht_ze_stamp){times.global_kernelStart, times.global_kernelEnd};

    bool slow = ht_trace_ns(ht_now()) > asked + SLOW_ANSWER_NS;
    ht_ze.slow_answers = slow ? ht_ze.slow_answers + 1 : 0;
    if (ht_ze_driver_blocks()) {
        HT_ZE_WARN("the driver blocks when it is asked about an event (result 0x%x); "
                   "no more device work is timed",
                   result);
        ht_core_emit_device_timing("ze", "nothing", "the driver blocks");
    }
    return result;
}
