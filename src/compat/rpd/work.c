/* The rows of device work, and those that tie it to the calls that caused it. */
#include "compat/rpd/rows.h"
#include "session/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

/* In the order of hipMemcpyKind, which is what RPD stores. The last stands for any other copy. */
static const char *const directions[] = {"host to host", "host to device", "device to host",
                                         "device to device", ""};

struct work {
    uint8_t class;
    int64_t name, device, kind;
    uint64_t queue, bytes, end_ns, grid[3], block[3], shared_bytes;
};

/*
 * Kept until the call has ended and its id has retired. Its work may be seen before either, and
 * even before its entry, when another thread reports it in a trace that is still being written.
 */
struct launch {
    bool ended, retired;
    int64_t call; /* its row, or 0 */
    uint64_t end_ns, source, target;
    HT_VECTOR(int64_t) unlinked;
    size_t count;
    struct work work; /* the latest; or what the call itself says */
};

struct queue {
    int64_t id, sequence;
};

static struct launch *launch_of(struct ht_rpd_rows *rows, uint64_t correlation)
{
    return ht_dict_add(&rows->launches, &correlation, sizeof correlation, sizeof(struct launch));
}

static struct ht_rpd_value address(char text[24], uint64_t value)
{
    snprintf(text, 24, "0x%" PRIx64, value);
    return HT_RPD_TEXT(text);
}

/* These tables have one row a call, which would misname the other kernels of a graph. */
static void write_details(struct ht_rpd_rows *rows, const struct launch *launch)
{
    const struct work *work = &launch->work;
    char texts[3][24];

    if (!launch->call || launch->count > 1)
        return;
    if (work->class == HT_CLASS_LAUNCH && launch->count)
        HT_RPD_INSERT(rows->rpd, HT_RPD_KERNELAPI, HT_RPD_NUMBER(launch->call),
                      address(texts[0], work->queue), HT_RPD_NUMBER(work->grid[0]),
                      HT_RPD_NUMBER(work->grid[1]), HT_RPD_NUMBER(work->grid[2]),
                      HT_RPD_NUMBER(work->block[0]), HT_RPD_NUMBER(work->block[1]),
                      HT_RPD_NUMBER(work->block[2]), HT_RPD_NUMBER(work->shared_bytes),
                      HT_RPD_NUMBER(0), HT_RPD_NUMBER(work->name));
    else if (work->class == HT_CLASS_TRANSFER && work->bytes)
        HT_RPD_INSERT(rows->rpd, HT_RPD_COPYAPI, HT_RPD_NUMBER(launch->call),
                      address(texts[0], work->queue), HT_RPD_NUMBER(work->bytes), HT_RPD_NUMBER(0),
                      HT_RPD_NUMBER(0), HT_RPD_NUMBER(work->kind),
                      address(texts[1], launch->target), address(texts[2], launch->source),
                      HT_RPD_NUMBER(work->device), HT_RPD_NUMBER(work->device),
                      HT_RPD_NUMBER(launch->count && work->end_ns <= launch->end_ns),
                      HT_RPD_NUMBER(0));
}

static void settle(struct ht_rpd_rows *rows, struct launch *launch, uint64_t correlation)
{
    if (!launch->ended)
        return;
    for (size_t i = 0; i < launch->unlinked.count && launch->call; i++)
        HT_RPD_INSERT(rows->rpd, HT_RPD_API_OPS, HT_RPD_NUMBER(launch->call),
                      HT_RPD_NUMBER(launch->unlinked.items[i]));
    launch->unlinked.count = 0;
    if (launch->retired) {
        write_details(rows, launch);
        free(launch->unlinked.items);
        ht_dict_remove(&rows->launches, &correlation, sizeof correlation);
    }
}

/* The APIs agree on how the names of a copy's two ends begin, where they are addresses. */
static uint64_t address_in(const struct ht_record *entry, const char *prefix)
{
    HT_EACH (field, entry->class->payload->fields) {
        if (field->shape == HT_SHAPE_SINGLE && field->type->hex &&
            ht_starts_with(field->name, prefix))
            return ht_record_integer(entry, field);
    }
    return 0;
}

void ht_rpd_work_launched(struct ht_rpd_rows *rows, const struct ht_traced_process *process,
                          const struct ht_open_call *call, const struct ht_step *exit, int64_t id)
{
    struct launch *launch = launch_of(rows, call->id);
    bool failed = exit && ht_record_failed(exit->record);

    launch->ended = true;
    launch->retired |= failed || !process->device;
    launch->call = id;
    launch->end_ns = exit ? exit->time_ns : 0;
    if (call->entry.class->call_class == HT_CLASS_TRANSFER) {
        launch->source = address_in(&call->entry, "src");
        launch->target = address_in(&call->entry, "dst");
        if (!launch->count && exit && exit->record->class->bytes)
            launch->work =
                (struct work){HT_CLASS_TRANSFER, .kind = HT_COUNT(directions) - 1,
                              .bytes = ht_record_integer(exit->record, exit->record->class->bytes)};
    }
    settle(rows, launch, call->id);
}

/* Dimensions that the launch left out are 1, and all are 0 if the API does not tell. */
static void read_sizes(const struct ht_record *record, const char *name, const char *other,
                       uint64_t sizes[3])
{
    const struct ht_field *field = ht_class_field(record->class, name);
    const uint8_t *at = NULL;
    size_t count = 0;

    field = field ? field : ht_class_field(record->class, other);
    if (field && field->shape == HT_SHAPE_SEQUENCE && field->type->kind == HT_TYPE_INTEGER)
        at = ht_record_sequence(record, field, &count);
    for (size_t i = 0; i < 3 && count; i++)
        sizes[i] = i < count ? ht_read_integer(at + i * field->type->size, field->type) : 1;
}

/* "copy host to device" is CopyHostToDevice, as in RPD's own files. */
static int64_t type_of(struct ht_rpd_rows *rows, const struct ht_step *step)
{
    const char *name =
        step->record->class->call_class == HT_CLASS_TRANSFER ? step->name : "kernel execution";
    char type[128];
    size_t size = 0;

    for (const char *c = name; *c && size < sizeof type; c++) {
        if (*c != ' ')
            type[size++] = (char)(c == name || c[-1] == ' ' ? toupper((uint8_t)*c) : *c);
    }
    return ht_rpd_text_id(rows, step->thread->process, HT_RPD_STRING, type, size);
}

/* RPD has no table of devices. */
static void add_uuid(struct ht_rpd_rows *rows, const struct ht_host *host, int64_t gpu_id)
{
    const struct ht_device *device =
        ht_device_numbered(host, (uint64_t)(gpu_id - ht_rpd_node(rows, host) * HT_RPD_GPU_STRIDE));

    if (!device || !device->identity.uuid[0])
        return;

    char *tag = ht_format(HT_RPD_UUID "%lld", (long long)gpu_id);
    HT_RPD_INSERT(rows->rpd, HT_RPD_METADATA, HT_RPD_TEXT(tag), HT_RPD_TEXT(device->identity.uuid));
    free(tag);
}

/* Numbered on each device across processes, since RPD's tools draw one track for a number. */
static struct queue *queue_of(struct ht_rpd_rows *rows, const struct ht_traced_process *process,
                              const struct work *work)
{
    uint64_t key[] = {process->index, (uint64_t)work->device, work->queue};
    struct queue *queue = ht_dict_add(&rows->queues, key, sizeof key, sizeof *queue);

    if (!queue->sequence) {
        int64_t *count =
            ht_dict_add(&rows->queue_counts, &work->device, sizeof work->device, sizeof *count);

        if (!*count)
            add_uuid(rows, process->host, work->device);
        queue->id =
            ht_rpd_node(rows, process->host) * HT_RPD_GPU_STRIDE + (*count)++ % HT_RPD_GPU_STRIDE;
    }
    return queue;
}

void ht_rpd_work_add(struct ht_rpd_rows *rows, const struct ht_step *step)
{
    const struct ht_record *record = step->record;
    const struct ht_traced_process *process = step->thread->process;
    int64_t id = ht_rpd_next_id(rows, process, HT_RPD_OP);
    struct work work = {
        .class = record->class->call_class,
        .name = ht_rpd_text_id(rows, process, HT_RPD_STRING, step->name, strlen(step->name)),
        .device = ht_rpd_node(rows, process->host) * HT_RPD_GPU_STRIDE +
                  (int64_t)ht_device_number(process->host, process->number, record->class->api,
                                            ht_record_number(record, "device")),
        .queue = ht_record_number(record, "queue"),
        .bytes = ht_record_number(record, "bytes"),
        .shared_bytes = ht_record_number(record, "shared_bytes"),
        .end_ns = step->end_ns,
    };
    struct queue *queue = queue_of(rows, process, &work);

    HT_RPD_INSERT(rows->rpd, HT_RPD_OP, HT_RPD_NUMBER(id), HT_RPD_NUMBER(work.device),
                  HT_RPD_NUMBER(queue->id), HT_RPD_NUMBER(queue->sequence++),
                  HT_RPD_NUMBER(ht_rpd_time(rows, step->begin_ns)),
                  HT_RPD_NUMBER(ht_rpd_time(rows, step->end_ns)), HT_RPD_NUMBER(work.name),
                  HT_RPD_NUMBER(type_of(rows, step)));
    if (!step->correlation)
        return;

    read_sizes(record, "grid", "global_size", work.grid);
    read_sizes(record, "block", "local_size", work.block);
    while (work.class == HT_CLASS_TRANSFER && !strstr(step->name, directions[work.kind]))
        work.kind++;

    struct launch *launch = launch_of(rows, step->correlation);
    launch->work = work;
    launch->count++;
    HT_PUSH(launch->unlinked, id);
    settle(rows, launch, step->correlation);
}

void ht_rpd_work_retire(struct ht_rpd_rows *rows, uint64_t correlation)
{
    struct launch *launch = launch_of(rows, correlation);

    launch->retired = true;
    settle(rows, launch, correlation);
}

void ht_rpd_work_finish(struct ht_rpd_rows *rows)
{
    HT_EACH (each, rows->launches.values) {
        struct launch *launch = *each;

        write_details(rows, launch);
        free(launch->unlinked.items);
    }
    ht_dict_free(&rows->launches);
    ht_dict_free(&rows->queues);
    ht_dict_free(&rows->queue_counts);
}
