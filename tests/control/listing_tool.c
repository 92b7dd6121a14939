/* A tool that enables every kind, and prints each record as a line of JSON. */
#include "opencl.h"

#include <hetrace/buffer.h>
#include <inttypes.h>

static hetrace_context_t context;
static hetrace_buffer_t buffers[2];

static void print_details(const hetrace_record_t *record)
{
    const hetrace_api_record_t *call = (const void *)record;
    const hetrace_device_record_t *work = (const void *)record;
    const hetrace_memory_record_t *memory = (const void *)record;

    if (record->kind <= HETRACE_KIND_OMPT) {
        printf(",\"name\":\"%s\",\"failed\":%d,\"result\":%" PRId64 ",\"arguments\":{", call->name,
               (int)call->failed, call->result);
        for (uint32_t i = 0; i < call->argument_count; i++)
            printf("%s\"%s\":%" PRIu64, i ? "," : "", call->arguments[i].name,
                   call->arguments[i].value);
        printf("}");
    } else if (record->kind <= HETRACE_KIND_PAGE_MIGRATION) {
        printf(",\"name\":\"%s\",\"grid\":%" PRIu32 ",\"bytes\":%" PRIu64, work->name,
               work->grid[0], work->bytes);
    } else if (record->kind <= HETRACE_KIND_SCRATCH_MEMORY) {
        printf(",\"address\":%" PRIu64 ",\"bytes\":%" PRIu64, memory->address, memory->bytes);
    }
}

static void take(hetrace_buffer_t buffer, const hetrace_record_t *const *records, size_t count,
                 uint64_t dropped, void *data)
{
    (void)data;
    CHECK(!dropped && hetrace_buffer_flush(buffer) == HETRACE_ERROR_BUFFER_BUSY);
    clRetainSampler(NULL);
    flockfile(stdout);
    for (size_t i = 0; i < count; i++) {
        const hetrace_record_t *record = records[i];
        const char *kind, *operation;

        CHECK(record->category == HETRACE_CATEGORY_TRACING && record->size >= sizeof *record);
        CHECK(!hetrace_kind_name(record->kind, &kind) &&
              !hetrace_operation_name(record->kind, record->operation, &operation));
        printf("{\"kind\":\"%s\",\"operation\":\"%s\",\"id\":%" PRIu64 ",\"external\":%" PRIu64
               ",\"begin\":%" PRIu64 ",\"end\":%" PRIu64,
               kind, operation, record->correlation.internal, record->correlation.external,
               record->begin_ns, record->end_ns);
        print_details(record);
        printf("}\n");
    }
    fflush(stdout);
    funlockfile(stdout);
}

static int check_operation(hetrace_kind_t kind, hetrace_operation_t operation, void *count)
{
    hetrace_operation_t found;
    const char *name;

    CHECK(!hetrace_operation_name(kind, operation, &name) &&
          !hetrace_operation_find(kind, name, &found) && found == operation);
    ++*(int *)count;
    return 0;
}

static int enable(hetrace_kind_t kind, void *unused)
{
    int operations = 0;

    (void)unused;
    CHECK(!hetrace_operations_iterate(kind, check_operation, &operations) && operations);
    CHECK(!hetrace_context_enable(context, kind, NULL, 0,
                                  buffers[kind == HETRACE_KIND_CORRELATION_ID_RETIREMENT]));
    return 0;
}

int hetrace_tool_initialize(hetrace_tool_t *tool)
{
    (void)tool;
    clRetainSampler(NULL);

    /* Retirements have a buffer of their own, which is delivered far more often. */
    CHECK(!hetrace_buffer_create(1 << 20, 1 << 20, HETRACE_BUFFER_LOSSLESS, take, NULL, buffers));
    CHECK(!hetrace_buffer_create(16, 0, HETRACE_BUFFER_LOSSLESS, take, NULL, buffers + 1));
    CHECK(!hetrace_context_create(&context) && !hetrace_kinds_iterate(enable, NULL));
    return hetrace_external_id_push(context, 7) || hetrace_context_start(context);
}
