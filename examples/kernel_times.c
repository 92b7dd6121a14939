/*
 * A tool for <hetrace/buffer.h>: prints each kernel and copy as it finishes, and a total at exit.
 *
 *   cc -shared -fPIC -o kernel_times.so kernel_times.c -lhetrace-buffer
 *   hetrace record --tools ./kernel_times.so -- ./app
 */
#include <hetrace/buffer.h>
#include <inttypes.h>
#include <stdio.h>

static uint64_t operations, busy_ns;

static void take(hetrace_buffer_t buffer, const hetrace_record_t *const *records, size_t count,
                 uint64_t dropped, void *data)
{
    (void)buffer, (void)dropped, (void)data;
    for (size_t i = 0; i < count; i++) {
        const hetrace_device_record_t *work = (const hetrace_device_record_t *)records[i];
        uint64_t ns = work->record.end_ns - work->record.begin_ns;

        fprintf(stderr, "device %" PRIu32 ": %s, %" PRIu64 " ns\n", work->device, work->name, ns);
        operations++;
        busy_ns += ns;
    }
}

static void finalize(void *data)
{
    (void)data;
    fprintf(stderr, "%" PRIu64 " operations, %" PRIu64 " ns\n", operations, busy_ns);
}

int hetrace_tool_initialize(hetrace_tool_t *tool)
{
    hetrace_context_t context;
    hetrace_buffer_t buffer;

    tool->finalize = finalize;
    return hetrace_context_create(&context) ||
           hetrace_buffer_create(1 << 16, 1 << 15, HETRACE_BUFFER_LOSSLESS, take, NULL, &buffer) ||
           hetrace_context_enable(context, HETRACE_KIND_KERNEL_DISPATCH, NULL, 0, buffer) ||
           hetrace_context_enable(context, HETRACE_KIND_MEMORY_COPY, NULL, 0, buffer) ||
           hetrace_context_start(context);
}
