/* Filling in device, memory and runtime records. */
#include "buffer/records.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ht_dict references; /* to each live allocation */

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

static void read_dimensions(const struct ht_record *event, const struct ht_field *field,
                            uint32_t dimensions[3])
{
    size_t count = 0;
    const uint8_t *at = field && field->shape == HT_SHAPE_SEQUENCE
                            ? ht_record_sequence(event, field, &count)
                            : NULL;

    for (size_t i = 0; at && i < HT_MIN(count, 3U); i++)
        dimensions[i] = (uint32_t)ht_read_integer(at + i * field->type->size, field->type);
}

static void send_device_work(struct ht_cause *cause, const struct ht_meaning *meaning,
                             const struct ht_record *event, hetrace_record_t common)
{
    const struct ht_event_class *class = event->class;
    size_t length;
    const char *name = (const char *)ht_record_sequence(event, class->named_by, &length);
    hetrace_device_record_t work = {
        .record = common,
        .device = (uint32_t)ht_number_in(event, class->device),
        .queue = ht_number_in(event, meaning->queue),
        .shared_bytes = ht_number_in(event, meaning->shared_bytes),
        .bytes = ht_number_in(event, class->bytes),
    };

    work.record.size = sizeof work;
    work.record.begin_ns = ht_number_in(event, class->begin);
    work.record.end_ns = ht_number_in(event, class->end);
    read_dimensions(event, meaning->grid, work.grid);
    read_dimensions(event, meaning->block, work.block);
    if (meaning->kind == HETRACE_KIND_MEMORY_COPY && memmem(name, length, "migrat", 6)) {
        work.record.kind = HETRACE_KIND_PAGE_MIGRATION;
        work.record.operation = ht_kind_operation(work.record.kind, class->api, strlen(class->api));
    }
    ht_cause_send(cause, &work.record, name, length);
}

void ht_send_instant(struct ht_cause *cause, const struct ht_meaning *meaning,
                     const struct ht_record *event, uint64_t time_ns)
{
    hetrace_record_t common = {.kind = (uint16_t)meaning->kind,
                               .operation = meaning->operation,
                               .begin_ns = time_ns,
                               .end_ns = time_ns};
    size_t length;

    if (event->class->kind == HT_EVENT_DEVICE) {
        send_device_work(cause, meaning, event, common);
    } else if (meaning->kind == HETRACE_KIND_SCRATCH_MEMORY) {
        hetrace_memory_record_t scratch = {common, event->class->name,
                                           ht_record_number(event, "queue"),
                                           ht_record_number(event, "size")};

        scratch.record.size = sizeof scratch;
        ht_cause_send(cause, &scratch.record, NULL, 0);
    } else if (meaning->kind == HETRACE_KIND_RUNTIME_INITIALIZATION) {
        hetrace_runtime_record_t runtime = {.record = common};
        const char *text = ht_record_text(event, "api", &length);

        runtime.record.size = sizeof runtime;
        runtime.record.operation = ht_kind_operation(meaning->kind, text, length);
        text = ht_record_text(event, "path", &length);
        ht_cause_send(cause, &runtime.record, text, length);
    } else {
        hetrace_api_record_t range = {.record = common};
        const char *name = (const char *)ht_record_sequence(event, event->class->named_by, &length);

        range.record.size = sizeof range;
        range.record.begin_ns -= ht_number_in(event, event->class->duration);
        ht_cause_send(cause, &range.record, name, length);
    }
}

void ht_send_effect(struct ht_cause *cause, const struct ht_meaning *meaning,
                    const hetrace_api_record_t *call, uint64_t address)
{
    uint64_t key[] = {(uintptr_t)meaning->class->api, address};
    hetrace_memory_record_t memory = {call->record, meaning->class->name, address, call->bytes};
    bool allocates = meaning->effect == HT_EFFECT_ALLOCATES, frees = false;

    if (!address || !ht_contexts_wanting(HETRACE_KIND_MEMORY_ALLOCATION, UINT32_MAX))
        return;
    pthread_mutex_lock(&lock);

    uint64_t *count = allocates ? ht_dict_add(&references, key, sizeof key, sizeof *count)
                                : ht_dict_find(&references, key, sizeof key);
    if (count && meaning->effect != HT_EFFECT_RELEASES)
        ++*count;
    else if (count && (frees = --*count == 0))
        ht_dict_remove(&references, key, sizeof key);
    pthread_mutex_unlock(&lock);

    memory.record.size = sizeof memory;
    memory.record.kind = HETRACE_KIND_MEMORY_ALLOCATION;
    memory.record.operation = allocates ? HT_MEMORY_ALLOCATE : HT_MEMORY_FREE;
    if (allocates || frees)
        ht_cause_send(cause, &memory.record, NULL, 0);
}

void ht_records_before_fork(void)
{
    pthread_mutex_lock(&lock);
}

void ht_records_after_fork(void)
{
    pthread_mutex_unlock(&lock);
}
