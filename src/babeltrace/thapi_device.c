/*
 * THAPI's device times. `event_profiling`, inside a call, names the event that times its work, and
 * `event_profiling_results` gives that event's times: usually later, but for OpenCL maybe sooner.
 */
#include "babeltrace/thapi.h"

#include "session/text.h"

#define ZE_NOT_READY 1
#define ZE_PROPERTIES_1_2 0x20006 /* with this `stype`, the resolution is in ticks a second */

struct device {
    uint32_t number; /* from 1 */
    double tick_ns;  /* 0 until known */
    uint64_t mask;
    uint64_t sample_ns, sample_ticks;
};

struct work {
    struct ht_thapi_call call; /* its class is NULL until it is known */
    bool timed, failed, repeats;
    uint64_t delay_ns, duration_ns;
};

static struct device *device_of(struct ht_thapi *thapi, const struct ht_thapi_thread *thread,
                                uint64_t handle)
{
    return ht_thapi_fact(thapi, thread, HT_FACT_DEVICE, handle, sizeof(struct device));
}

/* Devices are numbered as they are first used; CUDA's have numbers already. */
static uint64_t device_number(struct ht_thapi *thapi, const struct ht_thapi_thread *thread,
                              const struct ht_thapi_call *call)
{
    struct device *device = device_of(thapi, thread, call->device);

    if (strcmp(call->class->api, "cuda") == 0)
        return call->device;
    if (!device->number)
        device->number =
            ++*(uint32_t *)ht_thapi_fact(thapi, thread, HT_FACT_DEVICE_COUNT, 0, sizeof(uint32_t));
    return device->number - 1;
}

static uint64_t number(const struct ht_arrival *arrival, const char *name)
{
    return ht_field_number(ht_member(arrival->payload, name));
}

static void add_work(struct ht_conversion *conversion, struct ht_thapi_thread *thread,
                     const struct work *work, const char *api, uint64_t time_ns)
{
    const struct ht_thapi_call *call = &work->call;
    const char *name = call->kernel ? call->kernel : call->class->name;
    uint64_t begin = call->time_ns + work->delay_ns;
    char class[PATH_MAX];
    struct ht_value values[] = {
        HT_INTEGER("correlation_id", call->id),
        HT_TEXT("name", name),
        HT_INTEGER("begin_ns", begin),
        HT_INTEGER("end_ns", begin + work->duration_ns),
        HT_INTEGER("device", device_number(conversion->thapi, thread, call)),
        HT_INTEGER("queue", call->queue),
        HT_INTEGER("bytes", call->bytes),
    };

    if (work->failed)
        ht_source_host_lacks(thread->host, "%s: THAPI has no usable times for some device work",
                             thread->host->built->name);
    else
        ht_thapi_add(conversion, thread,
                     ht_path(class, "%s:%s", api, call->kernel ? "kernel" : "transfer"), time_ns,
                     values, HT_COUNT(values));
    if (!work->repeats)
        ht_thapi_add(conversion, thread, "hetrace:retire", time_ns, values, 1);
}

/* The device's own clock says only how long the work waited, as some drivers' is the host's. */
static void time_opencl(struct work *work, const struct ht_arrival *arrival)
{
    uint64_t queued = number(arrival, "queued"), start = number(arrival, "start");
    uint64_t end = number(arrival, "end");

    work->failed = number(arrival, "event_command_exec_status") ||
                   number(arrival, "start_status") || number(arrival, "end_status") || end < start;
    work->delay_ns = number(arrival, "queued_status") ? 0 : start - HT_MIN(start, queued);
    work->duration_ns = end - start;
}

/* A pair of events gives no beginning, so the work is put at its launch. */
static void time_cuda(struct work *work, const struct ht_arrival *arrival)
{
    const bt_field *field = ht_member(arrival->payload, "milliseconds");
    double ms = field && bt_field_get_class_type(field) == BT_FIELD_CLASS_TYPE_SINGLE_PRECISION_REAL
                    ? bt_field_real_single_precision_get_value(field)
                    : -1;

    work->failed = number(arrival, "startStatus") || number(arrival, "stopStatus") ||
                   number(arrival, "status") || !(ms >= 0 && ms < 1e12);
    work->duration_ns = work->failed ? 0 : (uint64_t)(ms * 1e6 + 0.5);
}

static uint64_t ticks_to_ns(const struct device *device, uint64_t ticks)
{
    double ns = (double)(ticks & device->mask) * device->tick_ns + 0.5;

    return ns < 1e18 ? (uint64_t)ns : 0;
}

/* The counter is narrow. It has wrapped as often as puts the work between its call and now. */
static void time_ze(struct work *work, const struct ht_arrival *arrival,
                    const struct device *device)
{
    uint64_t start = number(arrival, "globalStart"), wrap = ticks_to_ns(device, UINT64_MAX);
    uint64_t begin = device->sample_ns + ticks_to_ns(device, start - device->sample_ticks);

    work->failed =
        number(arrival, "status") || number(arrival, "timestampStatus") || !(device->tick_ns > 0);
    work->duration_ns = ticks_to_ns(device, number(arrival, "globalEnd") - start);
    if (wrap && begin < arrival->time_ns)
        begin += (arrival->time_ns - begin) / wrap * wrap;
    work->delay_ns = device->sample_ns && begin > work->call.time_ns && begin <= arrival->time_ns
                         ? begin - work->call.time_ns
                         : 0;
}

static void take_profiling(struct ht_conversion *conversion, struct ht_thapi_thread *thread,
                           const struct ht_arrival *arrival, const char *api)
{
    struct ht_thapi *thapi = conversion->thapi;
    struct ht_thapi_key key = {thread->built->process, HT_FACT_WORK,
                               number(arrival, "event") | number(arrival, "hStart") |
                                   number(arrival, "hEvent")};
    bool is_result = strstr(arrival->binding->name, "_results"), is_ze = strcmp(api, "ze") == 0;

    if (is_result ? is_ze && number(arrival, "status") == ZE_NOT_READY : !thread->call.class)
        return;

    struct work *work = ht_thapi_fact(thapi, thread, HT_FACT_WORK, key.handle, sizeof *work);
    bool was_waiting = work->call.class && !work->timed;
    if (!is_result) {
        work->timed &= !is_ze && !work->call.class;
        work->call = thread->call;
        /* A Level Zero command list may run many times. */
        work->repeats = is_ze;
    } else if (is_ze) {
        time_ze(work, arrival, device_of(thapi, thread, work->call.device));
    } else {
        (strcmp(api, "cuda") == 0 ? time_cuda : time_opencl)(work, arrival);
    }
    work->timed |= is_result;
    thread->host->page.device_pending += (work->call.class && !work->timed) - was_waiting;
    if (!work->call.class || !work->timed)
        return;
    add_work(conversion, thread, work, api, arrival->time_ns);
    if (!work->repeats)
        ht_dict_remove(&thapi->facts, &key, sizeof key);
}

/* The struct's bytes, read by our own model of it. */
static void take_ze_properties(struct ht_conversion *conversion, struct device *device,
                               const bt_field *bytes)
{
    ht_bytes *copy = &conversion->thapi->scratch;
    struct ht_event_class layout = {
        .payload = ht_class_field(ht_classes_find(&conversion->builder.classes,
                                                  "ze:zeDeviceGetProperties_exit"),
                                  "pDeviceProperties")
                       ->type};

    copy->count = 0;
    ht_field_bytes(bytes, copy);
    if (copy->count < layout.payload->size)
        return;

    struct ht_record record = {&layout, copy->items, copy->items + copy->count, 0};
    uint64_t bits = ht_record_number(&record, "kernelTimestampValidBits");
    double resolution = (double)ht_record_number(&record, "timerResolution");
    device->mask = bits && bits < 64 ? (UINT64_C(1) << bits) - 1 : UINT64_MAX;
    device->tick_ns = ht_record_number(&record, "stype") == ZE_PROPERTIES_1_2 && resolution > 0
                          ? 1e9 / resolution
                          : resolution;
}

bool ht_thapi_take_device(struct ht_conversion *conversion, struct ht_thapi_thread *thread,
                          const struct ht_arrival *arrival)
{
    static const char *const apis[] = {"opencl", "cuda", "ze"};
    const char *name = arrival->binding->name + strlen(HT_THAPI_PREFIX);

    for (size_t i = 0; i < HT_COUNT(apis); i++) {
        if (ht_starts_with(name, apis[i]) &&
            ht_starts_with(name + strlen(apis[i]), "_profiling:event_profiling")) {
            take_profiling(conversion, thread, arrival, apis[i]);
            return true;
        }
    }
    if (!ht_list_matches("ze_properties:device* ze_properties:subdevice", name))
        return false;

    struct device *device =
        device_of(conversion->thapi, thread,
                  number(arrival, strstr(name, ":sub") ? "hSubDevice" : "hDevice"));
    if (strstr(name, "_timer")) {
        device->sample_ns = arrival->time_ns;
        device->sample_ticks = number(arrival, "deviceTimestamp");
    } else {
        take_ze_properties(conversion, device,
                           ht_member(arrival->payload, "pDeviceProperties_val"));
    }
    return false;
}
