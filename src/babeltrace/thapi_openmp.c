/* THAPI's OpenMP callbacks: the bytes of data operations, and the true ends of workers' waits. */
#include "babeltrace/thapi.h"

/* By ompt_target_data_op_t. An asynchronous operation has this bit as well. */
#define OMPT_ASYNC 16U

static const struct operation {
    const char *name, *roles;
    bool has_bytes;
} operations[] = {
    [1] = {"target_data_alloc", "class=other", true},
    [2] = {"target_data_transfer_to_device", "class=transfer", true},
    [3] = {"target_data_transfer_from_device", "class=transfer", true},
    [4] = {"target_data_delete", "class=other", false},
    [5] = {"target_data_associate", "class=other", false},
    [6] = {"target_data_disassociate", "class=other", false},
};

/* Named as OMPT's parameters are. The exit has the last two: an allocation's address comes late. */
static const struct ht_field_sketch fields[] = {
    {"address", "src_addr", false},    {"i32", "src_device_num", false},
    {"i32", "dest_device_num", false}, {"address", "dest_addr", false},
    {"u64", "bytes", false},
};

static uint64_t number(const struct ht_arrival *arrival, const char *member)
{
    return ht_field_number(ht_member(arrival->payload, member));
}

static const struct ht_event_class *class_of(struct ht_conversion *conversion,
                                             const struct operation *operation)
{
    const struct ht_event_class **class =
        ht_dict_add(&conversion->thapi->data_operations, operation->name, strlen(operation->name),
                    sizeof(void *));

    if (!*class)
        *class = ht_classes_add_call(
            &conversion->builder.classes, "openmp", operation->name,
            &(struct ht_class_sketch){operation->roles, fields, HT_COUNT(fields), NULL},
            &(struct ht_class_sketch){operation->has_bytes ? "bytes=bytes" : NULL,
                                      fields + HT_COUNT(fields) - 2, 2, NULL});
    return *class;
}

bool ht_thapi_take_data_operation(struct ht_conversion *conversion,
                                  const struct ht_thapi_thread *thread,
                                  const struct ht_arrival *arrival)
{
    uint64_t type = number(arrival, "optype") & ~(uint64_t)OMPT_ASYNC;
    const struct ht_event_class *class =
        type && type < HT_COUNT(operations) ? class_of(conversion, &operations[type]) : NULL;
    struct ht_value values[HT_COUNT(fields)];
    struct ht_built_event event = {class, arrival->time_ns, values,
                                   .value_count = HT_COUNT(values)};

    if (!class)
        return false;
    for (size_t i = 0; i < HT_COUNT(fields); i++)
        values[i] = (struct ht_value)HT_INTEGER(fields[i].name, number(arrival, fields[i].name));

    /* Before OpenMP 5.1, one callback with no endpoint stands for the whole operation. */
    if (number(arrival, "endpoint") != HT_OMPT_SCOPE_END)
        ht_builder_add(thread->built, &event);
    event.class = class->exit;
    if (number(arrival, "endpoint") != HT_OMPT_SCOPE_BEGIN)
        ht_builder_add(thread->built, &event);
    return true;
}

static void dismiss_workers(struct ht_thapi *thapi, const struct ht_thapi_thread *primary,
                            uint64_t team, uint64_t time_ns)
{
    HT_EACH (each, thapi->threads.values) {
        struct ht_thapi_thread *worker = *each;

        if (worker->built->process == primary->built->process && worker->team == team &&
            !worker->dismissed_ns)
            worker->dismissed_ns = time_ns;
    }
}

/* See backends/openmp/teams.h. A team is known by the address of its `parallel_data`. */
uint64_t ht_thapi_openmp_time(struct ht_thapi *thapi, struct ht_thapi_thread *thread,
                              const struct ht_arrival *arrival, uint64_t endpoint)
{
    if (strcmp(arrival->binding->class->name, "ompt_callback_implicit_task") != 0)
        return endpoint == HT_OMPT_SCOPE_END && thread->dismissed_ns ? thread->dismissed_ns
                                                                     : arrival->time_ns;

    uint64_t team = number(arrival, "parallel_data"), dismissed_ns = thread->dismissed_ns;
    if (endpoint == HT_OMPT_SCOPE_BEGIN) {
        bool is_primary = number(arrival, "index") == 0;

        HT_PUSH(thread->teams_led, is_primary ? team : 0);
        thread->team = is_primary ? thread->team : team;
        thread->dismissed_ns = 0;
        return arrival->time_ns;
    }

    uint64_t led = thread->teams_led.count ? thread->teams_led.items[--thread->teams_led.count] : 0;
    if (led)
        dismiss_workers(thapi, thread, led, arrival->time_ns);
    else
        thread->team = thread->dismissed_ns = 0;
    return dismissed_ns ? dismissed_ns : arrival->time_ns;
}
