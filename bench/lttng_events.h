/* LTTng-UST tracepoints with the arguments that hetrace keeps of clSetKernelArg. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER peer
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "lttng_events.h"

#if !defined(BENCH_LTTNG_EVENTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define BENCH_LTTNG_EVENTS_H

#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(peer, clSetKernelArg_entry,
    LTTNG_UST_TP_ARGS(void *, kernel, uint32_t, index, size_t, size, const void *, value),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_integer_hex(uintptr_t, kernel, (uintptr_t)kernel)
        lttng_ust_field_integer(uint32_t, arg_index, index)
        lttng_ust_field_integer(size_t, arg_size, size)
        lttng_ust_field_sequence_hex(uint8_t, arg_value, value, uint16_t, value ? size : 0)))

LTTNG_UST_TRACEPOINT_EVENT(peer, clSetKernelArg_exit,
    LTTNG_UST_TP_ARGS(int32_t, result),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int32_t, result, result)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
