/* A tool that takes every OpenCL call through a lossless buffer, and prints how many there were. */
#include <hetrace/buffer.h>
#include <stdio.h>

static size_t total;

static void take(hetrace_buffer_t buffer, const hetrace_record_t *const *records, size_t count,
                 uint64_t dropped, void *data)
{
    (void)buffer, (void)records, (void)dropped, (void)data;
    total += count;
}

static void finalize(void *data)
{
    (void)data;
    printf("%zu\n", total);
}

int hetrace_tool_initialize(hetrace_tool_t *tool)
{
    hetrace_context_t context;
    hetrace_buffer_t buffer;

    tool->finalize = finalize;
    return hetrace_context_create(&context) ||
           hetrace_buffer_create(1 << 20, 1 << 19, HETRACE_BUFFER_LOSSLESS, take, NULL, &buffer) ||
           hetrace_context_enable(context, HETRACE_KIND_OPENCL_API, NULL, 0, buffer) ||
           hetrace_context_start(context);
}
