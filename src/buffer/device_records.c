/* Filling in the records of kernels, copies, and what a driver does with pages. */
#include "buffer/records.h"

#define UNNAMED "unnamed kernel"

/* Under ht_records_lock. */
static struct ht_map triggers;
static struct ht_dict kernel_names; /* by the API's operation, a struct ht_dict of ids by name */
static uint64_t kernels, dispatches;

static size_t read_numbers(const struct ht_record *event, const struct ht_field *field,
                           uint32_t *numbers, size_t most)
{
    size_t count = 0;
    const uint8_t *at = field && field->shape == HT_SHAPE_SEQUENCE
                            ? ht_record_sequence(event, field, &count)
                            : NULL;

    for (size_t i = 0; at && i < HT_MIN(count, most); i++)
        numbers[i] = (uint32_t)ht_read_integer(at + i * field->type->size, field->type);
    return count;
}

static const char *read_trigger(const struct ht_record *event, const struct ht_field *field)
{
    size_t length = 0;
    const char *text = field ? (const char *)ht_record_sequence(event, field, &length) : NULL;

    if (!length)
        return "";
    pthread_mutex_lock(&ht_records_lock);
    text = ht_map_intern(&triggers, text, length);
    pthread_mutex_unlock(&ht_records_lock);
    return text;
}

static hetrace_device_record_t read_fields(const struct ht_meaning *meaning,
                                           const struct ht_record *event, hetrace_record_t common)
{
    hetrace_device_record_t work = {
        .record = common,
        .queue = ht_number_in(event, meaning->queue),
        .shared_bytes = ht_number_in(event, meaning->shared_bytes),
        .api = event->class->api,
        .private_bytes = (uint32_t)ht_number_in(event, meaning->private_bytes),
        .registers = (uint32_t)ht_number_in(event, meaning->registers),
        .graph = (uint32_t)ht_number_in(event, meaning->graph),
        .node = ht_number_in(event, meaning->node),
        .source = HETRACE_AGENT_UNKNOWN,
        .destination = HETRACE_AGENT_UNKNOWN,
        .address = ht_number_in(event, meaning->pages),
        .trigger = read_trigger(event, meaning->trigger),
    };

    work.record.size = sizeof work;
    read_numbers(event, meaning->grid, work.grid, 3);
    read_numbers(event, meaning->block, work.block, 3);
    read_numbers(event, meaning->cluster, work.cluster, 3);
    return work;
}

static bool is_text(const char *text, size_t length, const char *other)
{
    return length == strlen(other) && memcmp(text, other, length) == 0;
}

static void number_kernel(hetrace_device_record_t *work, const char *name, size_t length)
{
    pthread_mutex_lock(&ht_records_lock);
    work->dispatch_id = ++dispatches;
    if (length && !is_text(name, length, UNNAMED)) {
        struct ht_dict *ids = ht_dict_add(&kernel_names, &work->record.operation,
                                          sizeof work->record.operation, sizeof *ids);
        uint64_t *id = ht_dict_add(ids, name, length, sizeof *id);

        work->kernel_id = *id ? *id : (*id = ++kernels);
    }
    pthread_mutex_unlock(&ht_records_lock);
}

/* A transfer's name ends in its direction, if the back end knows that. */
static hetrace_direction_t direction_in(const char *name, size_t length)
{
    static const char *const endings[HT_DIRECTIONS] = {
        [HETRACE_DIRECTION_HOST_TO_HOST] = " host to host",
        [HETRACE_DIRECTION_HOST_TO_DEVICE] = " host to device",
        [HETRACE_DIRECTION_DEVICE_TO_HOST] = " device to host",
        [HETRACE_DIRECTION_DEVICE_TO_DEVICE] = " device to device",
    };

    for (hetrace_direction_t direction = 1; direction < HT_DIRECTIONS; direction++) {
        size_t size = strlen(endings[direction]);

        if (length >= size && is_text(name + length - size, size, endings[direction]))
            return direction;
    }
    return HETRACE_DIRECTION_NONE;
}

/* A device may copy another's memory, so an allocation's owner is preferred to the copier. */
static hetrace_agent_t end_of_copy(bool on_host, hetrace_agent_t owner, uint32_t device)
{
    return on_host ? HETRACE_AGENT_HOST : owner >= 0 ? owner : (hetrace_agent_t)device;
}

static void find_ends(hetrace_device_record_t *work, const struct ht_cause *cause,
                      const struct ht_meaning *meaning, const struct ht_record *event)
{
    uint32_t peers[2], direction = work->direction;
    bool within_host = direction == HETRACE_DIRECTION_HOST_TO_HOST;

    if (read_numbers(event, meaning->peers, peers, 2) == 2) {
        work->source = (hetrace_agent_t)peers[0];
        work->destination = (hetrace_agent_t)peers[1];
    } else if (direction == HETRACE_DIRECTION_NONE) {
        work->source = cause->source;
        work->destination = cause->destination;
    } else {
        work->source = end_of_copy(within_host || direction == HETRACE_DIRECTION_HOST_TO_DEVICE,
                                   cause->source, work->device);
        work->destination =
            end_of_copy(within_host || direction == HETRACE_DIRECTION_DEVICE_TO_HOST,
                        cause->destination, work->device);
    }
}

/* To the contexts that chose the record's direction, and have not had it for its API. */
static void send_by_direction(struct ht_cause *cause, hetrace_device_record_t *work,
                              const char *name, size_t length)
{
    uint32_t contexts = cause->contexts;

    cause->contexts &= ~ht_contexts_wanting(work->record.kind, work->record.operation);
    work->record.operation = work->direction;
    ht_cause_send(cause, &work->record, name, length);
    cause->contexts = contexts;
}

void ht_send_device_work(struct ht_cause *cause, const struct ht_meaning *meaning,
                         const struct ht_record *event, hetrace_record_t common)
{
    const struct ht_event_class *class = event->class;
    hetrace_device_record_t work = read_fields(meaning, event, common);
    size_t length;
    const char *name = (const char *)ht_record_sequence(event, class->named_by, &length);

    work.record.begin_ns = ht_number_in(event, class->begin);
    work.record.end_ns = ht_number_in(event, class->end);
    work.device = (uint32_t)ht_number_in(event, class->device);
    work.bytes = ht_number_in(event, class->bytes);
    if (meaning->kind == HETRACE_KIND_KERNEL_DISPATCH) {
        number_kernel(&work, name, length);
        ht_cause_send(cause, &work.record, name, length);
        return;
    }
    if (memmem(name, length, "migrat", 6)) {
        work.record.kind = HETRACE_KIND_PAGE_MIGRATION;
        work.record.operation = ht_kind_operation(work.record.kind, class->api, strlen(class->api));
    }
    work.direction = direction_in(name, length);
    find_ends(&work, cause, meaning, event);
    ht_cause_send(cause, &work.record, name, length);
    send_by_direction(cause, &work, name, length);
}

void ht_send_paging(struct ht_cause *cause, const struct ht_meaning *meaning,
                    const struct ht_record *event, hetrace_record_t common)
{
    hetrace_device_record_t work = read_fields(meaning, event, common);

    work.name = event->class->name;
    work.record.begin_ns = ht_record_number(event, "begin_ns");
    work.record.end_ns = HT_MAX(work.record.begin_ns, ht_record_number(event, "end_ns"));
    work.device = (uint32_t)ht_record_number(event, "device");
    work.bytes = ht_record_number(event, "size");
    work.flags = (ht_record_number(event, "write") ? HETRACE_FAULT_WRITE : 0) |
                 (ht_record_number(event, "migrated") ? HETRACE_FAULT_MIGRATED : 0);
    ht_cause_send(cause, &work.record, NULL, 0);
}
