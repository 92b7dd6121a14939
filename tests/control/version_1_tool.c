/*
 * A tool written for version 1 of <hetrace/buffer.h>, which chooses operations by the names that
 * version had. It is built with that header and with today's, and prints every field that it knows.
 */
#include "scenario.h"

#include <hetrace/buffer.h>
#include <inttypes.h>
#include <stdbool.h>

static void print_record(const hetrace_record_t *record)
{
    const hetrace_api_record_t *call = (const void *)record;
    const hetrace_device_record_t *work = (const void *)record;
    const hetrace_memory_record_t *memory = (const void *)record;
    const hetrace_runtime_record_t *runtime = (const void *)record;
    const char *kind, *operation;

    CHECK(!hetrace_kind_name(record->kind, &kind) &&
          !hetrace_operation_name(record->kind, record->operation, &operation));
    CHECK(record->category == HETRACE_CATEGORY_TRACING && record->thread_id > 0);
    printf("%s %s:", kind, operation);
    switch (record->kind) {
    case HETRACE_KIND_HSA_CORE_API:
        CHECK(record->size >= offsetof(hetrace_api_record_t, bytes) + 8);
        printf(" %s %" PRIu32 " %" PRIu32 " %" PRId64 " %" PRIu64 "\n", call->name,
               call->argument_count, call->failed, call->result, call->bytes);
        break;
    case HETRACE_KIND_RUNTIME_INITIALIZATION:
        printf(" %s\n", strrchr(runtime->path, '/') + 1);
        break;
    case HETRACE_KIND_MEMORY_ALLOCATION:
    case HETRACE_KIND_SCRATCH_MEMORY:
        printf(" %s %d %" PRIu64 "\n", memory->name, memory->address != 0, memory->bytes);
        break;
    default:
        printf(" %s, device %" PRIu32 ", %" PRIu32 "x%" PRIu32 " of %" PRIu32 ", %" PRIu32
               " %d %" PRIu64 " %" PRIu64 ", %" PRIu64 " ns\n",
               work->name, work->device, work->grid[0], work->grid[2], work->block[0],
               work->reserved, work->queue != 0, work->shared_bytes, work->bytes,
               record->end_ns - record->begin_ns);
    }
}

static void take(hetrace_buffer_t buffer, const hetrace_record_t *const *records, size_t count,
                 uint64_t dropped, void *data)
{
    (void)buffer, (void)data;
    CHECK(!dropped);
    for (size_t i = 0; i < count; i++)
        print_record(records[i]);
    fflush(stdout);
}

static int add_operation(hetrace_kind_t kind, hetrace_operation_t operation, void *end)
{
    (void)kind;
    *(*(hetrace_operation_t **)end)++ = operation;
    return 0;
}

/* CHOOSE is `names`, `all`, or `iterated` for a list of all the operations that there are. */
int hetrace_tool_initialize(hetrace_tool_t *tool)
{
    static const struct {
        hetrace_kind_t kind;
        const char *name;
    } chosen[] = {
        {HETRACE_KIND_KERNEL_DISPATCH, "hsa"},        {HETRACE_KIND_MEMORY_COPY, "hsa"},
        {HETRACE_KIND_PAGE_MIGRATION, "hsa"},         {HETRACE_KIND_RUNTIME_INITIALIZATION, "hsa"},
        {HETRACE_KIND_MEMORY_ALLOCATION, "allocate"}, {HETRACE_KIND_SCRATCH_MEMORY, "allocate"},
        {HETRACE_KIND_HSA_CORE_API, "hsa_init"},
    };
    const char *choose = getenv("CHOOSE");
    hetrace_context_t context;
    hetrace_buffer_t buffer;

    CHECK(choose && tool->size >= sizeof *tool && tool->version >= HETRACE_BUFFER_VERSION);
    CHECK(!hetrace_context_create(&context));
    CHECK(!hetrace_buffer_create(4096, 2048, HETRACE_BUFFER_LOSSLESS, take, NULL, &buffer));
    for (size_t i = 0; i < sizeof chosen / sizeof *chosen; i++) {
        hetrace_kind_t kind = chosen[i].kind;
        hetrace_operation_t operations[64], *end = operations;
        bool by_api = strcmp(chosen[i].name, "hsa") == 0;

        if (!by_api || strcmp(choose, "names") == 0)
            CHECK(!hetrace_operation_find(kind, chosen[i].name, end++));
        else if (strcmp(choose, "iterated") == 0)
            CHECK(!hetrace_operations_iterate(kind, add_operation, &end));
        CHECK(
            !hetrace_context_enable(context, kind, operations, (size_t)(end - operations), buffer));
    }
    return hetrace_context_start(context);
}
