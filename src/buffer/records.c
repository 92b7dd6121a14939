/* Filling in the records of scratch memory, runtimes and markers. */
#include "buffer/records.h"

#include <ctype.h>
#include <errno.h>

pthread_mutex_t ht_records_lock = PTHREAD_MUTEX_INITIALIZER;

bool ht_is_number(const struct ht_field *field)
{
    return field && field->shape == HT_SHAPE_SINGLE &&
           (field->type->kind == HT_TYPE_INTEGER ||
            (field->type->kind == HT_TYPE_STRUCT && field->type->size == sizeof(uint64_t)));
}

uint64_t ht_number_in(const struct ht_record *event, const struct ht_field *field)
{
    return ht_is_number(field) ? ht_record_integer(event, field) : 0;
}

char *ht_copy_of_text(const struct ht_record *event, const char *field)
{
    size_t length;
    const char *text = ht_record_text(event, field, &length);

    return ht_format("%.*s", (int)length, text);
}

static void send_scratch(struct ht_cause *cause, const struct ht_record *event,
                         hetrace_record_t common)
{
    hetrace_memory_record_t scratch = {
        .record = common,
        .name = event->class->name,
        .address = ht_record_number(event, "queue"),
        .bytes = ht_record_number(event, "size"),
        .api = event->class->api,
        .agent = (hetrace_agent_t)ht_record_number(event, "device"),
        .flags = (uint32_t)ht_record_number(event, "flags"),
    };

    scratch.record.size = sizeof scratch;
    scratch.record.begin_ns -= ht_record_number(event, "duration_ns");
    ht_cause_send(cause, &scratch.record, NULL, 0);
}

/* The loader opens a link such as libnccl.so.2, and the file behind that has the whole version. */
static void read_version(const char *path, hetrace_runtime_record_t *runtime)
{
    int saved = errno;
    char file[PATH_MAX];
    char *at = strstr(basename(realpath(path, file) ? file : path), ".so.");

    for (at = at ? at + strlen(".so") : NULL;
         at && at[0] == '.' && isdigit((unsigned char)at[1]) && runtime->version_parts < 3;)
        runtime->version[runtime->version_parts++] = (uint32_t)strtoul(at + 1, &at, 10);
    errno = saved;
}

static void send_runtime(struct ht_cause *cause, const struct ht_record *event,
                         hetrace_record_t common)
{
    hetrace_runtime_record_t runtime = {.record = common};
    char *api = ht_copy_of_text(event, "api"), *path = ht_copy_of_text(event, "path");

    runtime.record.size = sizeof runtime;
    runtime.record.operation = ht_kind_operation(common.kind, api, strlen(api));
    runtime.instance = ht_record_number(event, "instance");
    read_version(path, &runtime);
    ht_cause_send(cause, &runtime.record, path, strlen(path));
    free(api);
    free(path);
}

/* The fields of a marker's event that give its record's operation, text and one argument. */
struct marker_fields {
    const char *operation, *text, *argument;
};

static void send_marker(struct ht_cause *cause, const struct ht_record *event,
                        hetrace_record_t common, struct marker_fields fields)
{
    hetrace_argument_t argument = {fields.argument, ht_record_number(event, fields.argument)};
    hetrace_api_record_t marker = {.record = common, .arguments = &argument, .argument_count = 1};
    size_t length;
    const char *text = ht_record_text(event, fields.operation, &length);
    hetrace_operation_t operation = ht_kind_operation(common.kind, text, length);

    marker.record.size = sizeof marker;
    marker.record.operation = operation == UINT32_MAX ? 0 : operation; /* a name's "other" */
    text = ht_record_text(event, fields.text, &length);
    ht_cause_send(cause, &marker.record, text, length);
}

static void send_range(struct ht_cause *cause, const struct ht_record *event,
                       hetrace_record_t common)
{
    hetrace_api_record_t range = {.record = common};
    size_t length;
    const char *name = (const char *)ht_record_sequence(event, event->class->named_by, &length);

    range.record.size = sizeof range;
    range.record.begin_ns -= ht_number_in(event, event->class->duration);
    ht_cause_send(cause, &range.record, name, length);
}

void ht_send_instant(struct ht_cause *cause, const struct ht_meaning *meaning,
                     const struct ht_record *event, uint64_t time_ns)
{
    hetrace_record_t common = {.kind = (uint16_t)meaning->kind,
                               .operation = meaning->operation,
                               .begin_ns = time_ns,
                               .end_ns = time_ns};

    switch (meaning->kind) {
    case HETRACE_KIND_KERNEL_DISPATCH:
    case HETRACE_KIND_MEMORY_COPY:
        ht_send_device_work(cause, meaning, event, common);
        break;
    case HETRACE_KIND_PAGE_FAULT:
    case HETRACE_KIND_QUEUE_EVICTION:
    case HETRACE_KIND_PAGE_UNMAP:
        ht_send_paging(cause, meaning, event, common);
        break;
    case HETRACE_KIND_SCRATCH_MEMORY:
        send_scratch(cause, event, common);
        break;
    case HETRACE_KIND_RUNTIME_INITIALIZATION:
        send_runtime(cause, event, common);
        break;
    case HETRACE_KIND_MARKER_CONTROL_API:
        send_marker(cause, event, common,
                    (struct marker_fields){"operation", "operation", "thread"});
        break;
    case HETRACE_KIND_MARKER_NAME_API:
        send_marker(cause, event, common, (struct marker_fields){"kind", "name", "id"});
        break;
    default:
        send_range(cause, event, common);
    }
}

void ht_records_before_fork(void)
{
    pthread_mutex_lock(&ht_records_lock);
}

void ht_records_after_fork(void)
{
    pthread_mutex_unlock(&ht_records_lock);
}
