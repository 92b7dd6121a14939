/* THAPI's calls. Its events' names and fields are those of argonne-lcf/THAPI, in backends/. */
#include "babeltrace/thapi.h"

#include "session/config.h"
#include "session/text.h"

/* THAPI records MPI in MPICH's binary interface, whose basic types hold their size. */
#define MPICH_COMM_WORLD 0x44000000
#define MPICH_BASIC_TYPE 0x4C

/* The members that matter, by the names that they have in one API or another. */
enum part { KERNEL, QUEUE, SIZE, COUNT, TYPE, NAME, DEVICE, CONTEXT, MADE, PARTS };

static const char *const spellings[PARTS] = {
    [KERNEL] = "kernel f hKernel",
    [QUEUE] = "command_queue hStream hCommandList",
    [SIZE] = "size ByteCount bytesize sizeBytes cb",
    [COUNT] = "count sendcount origin_count",
    [TYPE] = "datatype sendtype origin_datatype",
    [NAME] = "kernel_name_val name_val desc__pKernelName_val",
    [DEVICE] = "device dev hDevice",
    [CONTEXT] = "ctx",
    [MADE] = "kernel command_queue hfunc_val p*Kernel_val pFunc_val phCommandList_val pctx_val",
};

struct plan {
    bool made;
    int members[PARTS];
};

static const struct plan *plan_of(struct ht_thapi *thapi, const struct ht_binding *binding)
{
    const bt_field_class *layout = bt_event_class_borrow_payload_field_class_const(binding->theirs);
    struct plan *plan = ht_dict_add(&thapi->plans, &binding, sizeof(void *), sizeof *plan);

    for (int part = 0; part < PARTS && !plan->made; part++) {
        plan->members[part] = HT_NO_MEMBER;
        for (int i = ht_member_count(layout) - 1; i >= 0; i--) {
            if (ht_list_matches(spellings[part], ht_member_name(layout, i)))
                plan->members[part] = i;
        }
    }
    plan->made = true;
    return plan;
}

static const bt_field *part_of(const struct plan *plan, const struct ht_arrival *arrival,
                               enum part part)
{
    return plan->members[part] == HT_NO_MEMBER
               ? NULL
               : bt_field_structure_borrow_member_field_by_index_const(
                     arrival->payload, (uint64_t)plan->members[part]);
}

void *ht_thapi_fact(struct ht_thapi *thapi, const struct ht_thapi_thread *thread,
                    enum ht_thapi_fact fact, uint64_t handle, size_t size)
{
    struct ht_thapi_key key = {thread->built->process, fact, handle};

    return ht_dict_add(&thapi->facts, &key, sizeof key, size);
}

static uint64_t *number_fact(struct ht_thapi *thapi, const struct ht_thapi_thread *thread,
                             enum ht_thapi_fact fact, const bt_field *handle)
{
    return ht_thapi_fact(thapi, thread, fact, ht_field_number(handle), sizeof(uint64_t));
}

static const char **kernel_name(struct ht_thapi *thapi, const struct ht_thapi_thread *thread,
                                const bt_field *kernel)
{
    return ht_thapi_fact(thapi, thread, HT_FACT_KERNEL_NAME, ht_field_number(kernel),
                         sizeof(char *));
}

const char *ht_thapi_text(struct ht_thapi *thapi, const bt_field *field)
{
    thapi->scratch.count = 0;
    ht_field_bytes(field, &thapi->scratch);

    const char *text = (const char *)thapi->scratch.items;
    return ht_map_intern(&thapi->texts, text, strlen(text));
}

void ht_thapi_add(struct ht_conversion *conversion, const struct ht_thapi_thread *thread,
                  const char *name, uint64_t time_ns, const struct ht_value *values, size_t count)
{
    const struct ht_event_class *class = ht_classes_find(&conversion->builder.classes, name);

    ht_builder_add(thread->built,
                   &(struct ht_built_event){class, time_ns, values, .value_count = count});
}

static uint64_t bytes_of(struct ht_thapi *thapi, const struct ht_thapi_thread *thread,
                         const struct plan *plan, const struct ht_arrival *arrival)
{
    const bt_field *type = part_of(plan, arrival, TYPE);
    uint64_t handle = (uint32_t)ht_field_number(type);

    if (!type)
        return ht_field_number(part_of(plan, arrival, SIZE));
    return ht_field_number(part_of(plan, arrival, COUNT)) *
           (handle >> 24 == MPICH_BASIC_TYPE
                ? handle >> 8 & 0xFF
                : *(uint64_t *)ht_thapi_fact(thapi, thread, HT_FACT_TYPE_SIZE, handle,
                                             sizeof(uint64_t)));
}

static void enter(struct ht_thapi *thapi, struct ht_thapi_thread *thread,
                  const struct ht_arrival *arrival, uint64_t id)
{
    const struct ht_event_class *class = arrival->binding->class;
    const struct plan *plan = plan_of(thapi, arrival->binding);
    const bt_field *kernel = part_of(plan, arrival, KERNEL), *name = part_of(plan, arrival, NAME);
    const bt_field *queue = part_of(plan, arrival, QUEUE);
    bool is_cuda = strcmp(class->api, "cuda") == 0;

    thread->call = (struct ht_thapi_call){class, id, arrival->time_ns, ht_field_number(queue),
                                          .bytes = bytes_of(thapi, thread, plan, arrival)};
    thread->name_given = name ? ht_thapi_text(thapi, name) : NULL;
    thread->device_given = ht_field_number(part_of(plan, arrival, DEVICE));
    if (kernel && class->call_class == HT_CLASS_LAUNCH) {
        const char *known = *kernel_name(thapi, thread, kernel);

        thread->call.kernel = known ? known : class->name;
    }
    if (is_cuda && ht_list_matches("cuCtxSetCurrent cuCtxPushCurrent*", class->name))
        thread->context_device =
            *number_fact(thapi, thread, HT_FACT_DEVICE_OF, part_of(plan, arrival, CONTEXT));
    if (is_cuda && strcmp(class->name, "cuKernelGetFunction") == 0)
        thread->name_given = *kernel_name(thapi, thread, kernel);
    if (is_cuda)
        thread->call.device = thread->context_device;
    else if (queue)
        thread->call.device = *number_fact(thapi, thread, HT_FACT_DEVICE_OF, queue);
    thread->asks_world_rank =
        strcmp(class->name, "MPI_Comm_rank") == 0 &&
        ht_field_number(ht_member(arrival->payload, "comm")) == MPICH_COMM_WORLD;
}

static void leave(struct ht_conversion *conversion, struct ht_thapi_thread *thread,
                  const struct ht_arrival *arrival, const struct ht_record *record)
{
    struct ht_thapi *thapi = conversion->thapi;
    const struct ht_event_class *class = record->class;
    const bt_field *made = part_of(plan_of(thapi, arrival->binding), arrival, MADE);

    if (!thread->call.class || thread->call.class->exit != class || ht_record_failed(record))
        return;
    if (class->bytes)
        memcpy(conversion->fields.items + class->bytes->offset, &thread->call.bytes,
               class->bytes->type->size);

    /* THAPI's fields do not say who is the root of a collective, so each rank's count is taken. */
    if (class->sent)
        memcpy(conversion->fields.items + class->sent->offset, &thread->call.bytes,
               class->sent->type->size);
    if (made && thread->name_given)
        *kernel_name(thapi, thread, made) = thread->name_given;
    else if (made)
        *number_fact(thapi, thread, HT_FACT_DEVICE_OF, made) = thread->device_given;
    if (ht_starts_with(class->name, "cuCtxCreate"))
        thread->context_device = thread->device_given;
    if (thread->asks_world_rank)
        thread->built->process->rank = (int32_t)ht_record_number(record, "rank");
}

/* Returns whether it has been replaced by events of ours. */
static bool take_instant(struct ht_conversion *conversion, struct ht_thapi_thread *thread,
                         const struct ht_arrival *arrival)
{
    struct ht_thapi *thapi = conversion->thapi;
    const char *name = arrival->binding->name + strlen(HT_THAPI_PREFIX);
    const bt_field *payload = arrival->payload;

    if (ht_starts_with(name, "itt:"))
        return ht_thapi_take_itt(conversion, thread, arrival, name + strlen("itt:"));
    if (strcmp(name, "opencl_arguments:kernel_info") == 0)
        *kernel_name(thapi, thread, ht_member(payload, "kernel")) =
            ht_thapi_text(thapi, ht_member(payload, "function_name"));
    if (strcmp(name, "mpi_type:property") == 0)
        *(uint64_t *)ht_thapi_fact(thapi, thread, HT_FACT_TYPE_SIZE,
                                   (uint32_t)ht_field_number(ht_member(payload, "datatype")),
                                   sizeof(uint64_t)) = ht_field_number(ht_member(payload, "size"));
    return ht_thapi_take_device(conversion, thread, arrival);
}

/*
 * THAPI's default mode leaves out calls such as zeKernelSetArgumentValue, and it lacks what we add
 * to MPI's arguments. Said as a filter, so that checks which need those stand down.
 */
static void add_process(struct ht_conversion *conversion, const struct ht_thapi_thread *thread,
                        const struct ht_arrival *arrival)
{
    bool has_arguments = ht_sibling_class(arrival->binding->theirs,
                                          HT_THAPI_PREFIX "ze:zeKernelSetArgumentValue_entry");
    const char *skip =
        has_arguments ? "MPI_*" : "MPI_*,zeKernelSetArgumentValue,ze*QueryStatus,ze*Get*Properties";
    struct ht_value values[] = {HT_INTEGER("mode", HT_MODE_DEFAULT), HT_INTEGER("device", 1),
                                HT_TEXT("skip", skip)};

    ht_thapi_add(conversion, thread, "hetrace:process", arrival->time_ns, values, HT_COUNT(values));
}

void ht_thapi_take(struct ht_conversion *conversion, const struct ht_arrival *arrival)
{
    const struct ht_binding *binding = arrival->binding;
    struct ht_built_event event = {binding->class, .time_ns = arrival->time_ns};
    bool fresh;
    struct ht_built_thread *built = ht_conversion_thread(conversion, arrival, &fresh);

    if (!conversion->thapi)
        conversion->thapi = ht_zalloc(sizeof *conversion->thapi);

    struct ht_thapi_thread *thread =
        ht_dict_add(&conversion->thapi->threads, &built, sizeof(void *), sizeof *thread);
    thread->built = built;
    thread->host = arrival->source->host;
    if (fresh)
        add_process(conversion, thread, arrival);
    if (event.class->kind == HT_EVENT_INSTANT && take_instant(conversion, thread, arrival))
        return;
    if (ht_starts_with(binding->name, HT_THAPI_PREFIX "ompt:ompt_callback_target_data_op") &&
        ht_thapi_take_data_operation(conversion, thread, arrival))
        return;

    struct ht_record record = ht_binding_store(binding, arrival->payload, &conversion->fields);
    uint64_t endpoint = binding->endpoint == HT_NO_MEMBER
                            ? HT_OMPT_SCOPE_BEGIN
                            : ht_field_number(ht_member(arrival->payload, "endpoint"));
    if (binding->endpoint != HT_NO_MEMBER)
        event.time_ns = ht_thapi_openmp_time(conversion->thapi, thread, arrival, endpoint);
    if (event.class->kind == HT_EVENT_EXIT)
        leave(conversion, thread, arrival, &record);
    if (endpoint != HT_OMPT_SCOPE_END) {
        uint64_t id = ht_builder_add_packed(built, &event, record.fields, conversion->fields.count);

        if (event.class->kind == HT_EVENT_ENTRY)
            enter(conversion->thapi, thread, arrival, id);
    }
    if (endpoint != HT_OMPT_SCOPE_BEGIN && (event.class = event.class->exit))
        ht_builder_add(built, &event);
}

void ht_thapi_finish(struct ht_conversion *conversion)
{
    struct ht_thapi *thapi = conversion->thapi;

    if (!thapi)
        return;
    HT_EACH (each, thapi->threads.values) {
        struct ht_thapi_thread *thread = *each;

        ht_thapi_finish_itt(conversion, thread);
        free(thread->teams_led.items);
    }
    ht_dict_free(&thapi->threads);
    ht_dict_free(&thapi->data_operations);
    ht_dict_free(&thapi->facts);
    ht_dict_free(&thapi->plans);
    ht_map_free(&thapi->texts);
    free(thapi->scratch.items);
    free(thapi);
}
