/*
 * A tool that enables every kind, and prints each record as a line of JSON. With DIRECTIONS, a list
 * of operations, it chooses those of copies and migrations.
 */
#include "opencl.h"

#include <hetrace/buffer.h>
#include <inttypes.h>

static hetrace_context_t context;
static hetrace_buffer_t buffers[2];

#define NUMBER(key, value) printf(",\"" key "\":%" PRId64, (int64_t)(value))
#define TEXT(key, value) printf(",\"" key "\":\"%s\"", value)

static void print_hardware(const char *api, hetrace_agent_t agent)
{
    const hetrace_agent_info_t *info;
    hetrace_status_t status = hetrace_agent_describe(api, agent, &info);

    TEXT("api", api);
    if (status == HETRACE_ERROR_AGENT_NOT_FOUND) {
        TEXT("hardware", "");
        return;
    }
    CHECK(!status && info->size == sizeof *info);
    printf(",\"hardware\":\"%s at %s\"", info->name, info->pci_address);
    TEXT("uuid", info->uuid);
    TEXT("part", info->part);
}

static void print_call(const hetrace_api_record_t *call)
{
    TEXT("name", call->name);
    NUMBER("failed", call->failed);
    NUMBER("result", call->result);
    printf(",\"arguments\":{");
    for (uint32_t i = 0; i < call->argument_count; i++)
        printf("%s\"%s\":%" PRIu64, i ? "," : "", call->arguments[i].name,
               call->arguments[i].value);
    printf("}");
}

static void print_work(const hetrace_device_record_t *work)
{
    TEXT("name", work->name);
    NUMBER("device", work->device);
    NUMBER("grid", work->grid[0]);
    NUMBER("bytes", work->bytes);
    NUMBER("dispatch", work->dispatch_id);
    NUMBER("kernel", work->kernel_id);
    NUMBER("private", work->private_bytes);
    NUMBER("registers", work->registers);
    NUMBER("cluster", work->cluster[0]);
    NUMBER("graph", work->graph);
    NUMBER("node", work->node);
    NUMBER("source", work->source);
    NUMBER("destination", work->destination);
    NUMBER("direction", work->direction);
    NUMBER("flags", work->flags);
    NUMBER("address", work->address);
    TEXT("trigger", work->trigger);
    print_hardware(work->api, (hetrace_agent_t)work->device);
}

static void print_memory(const hetrace_memory_record_t *memory)
{
    TEXT("name", memory->name);
    NUMBER("address", memory->address);
    NUMBER("bytes", memory->bytes);
    NUMBER("agent", memory->agent);
    NUMBER("flags", memory->flags);
    print_hardware(memory->api, memory->agent);
}

static void print_runtime(const hetrace_runtime_record_t *runtime)
{
    NUMBER("instance", runtime->instance);
    printf(",\"version\":\"");
    for (uint32_t i = 0; i < runtime->version_parts; i++)
        printf("%s%" PRIu32, i ? "." : "", runtime->version[i]);
    printf("\"");
}

static void print_details(const hetrace_record_t *record)
{
    switch (record->kind) {
    case HETRACE_KIND_KERNEL_DISPATCH ... HETRACE_KIND_PAGE_MIGRATION:
    case HETRACE_KIND_PAGE_FAULT ... HETRACE_KIND_PAGE_UNMAP:
        print_work((const void *)record);
        break;
    case HETRACE_KIND_MEMORY_ALLOCATION:
    case HETRACE_KIND_SCRATCH_MEMORY:
        print_memory((const void *)record);
        break;
    case HETRACE_KIND_RUNTIME_INITIALIZATION:
        print_runtime((const void *)record);
        break;
    case HETRACE_KIND_CORRELATION_ID_RETIREMENT:
        break;
    default:
        print_call((const void *)record);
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

static size_t choose(hetrace_kind_t kind, hetrace_operation_t chosen[8])
{
    const char *list = getenv("DIRECTIONS");
    size_t count = 0;
    char name[32];

    if (!list || (kind != HETRACE_KIND_MEMORY_COPY && kind != HETRACE_KIND_PAGE_MIGRATION))
        return 0;
    for (int length; sscanf(list, "%31s%n", name, &length) == 1; list += length)
        CHECK(!hetrace_operation_find(kind, name, &chosen[count++]));
    return count;
}

static int enable(hetrace_kind_t kind, void *unused)
{
    hetrace_operation_t chosen[8];
    int operations = 0;

    (void)unused;
    CHECK(!hetrace_operations_iterate(kind, check_operation, &operations) && operations);
    CHECK(!hetrace_context_enable(context, kind, chosen, choose(kind, chosen),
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
