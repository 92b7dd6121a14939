/* Turning one of HIP's activity records into an event. */
#include "backends/hip/activity.h"
#include "session/clock.h"

/* The runtime's commands have OpenCL's numbers (hip_runtime_prof.h). */
enum {
    READ_BUFFER = 0x11f3,
    WRITE_BUFFER = 0x11f4,
    READ_RECTANGLE = 0x1201,
    WRITE_RECTANGLE = 0x1202,
    FILL_BUFFER = 0x1207,
    FILL_IMAGE = 0x1208,
};

static struct ht_device_clock device_clock;

/* A copy to or from pinned memory is the same command as one within a device. */
static const char *transfer_name(uint32_t command)
{
    switch (command) {
    case READ_BUFFER:
    case READ_RECTANGLE:
        return HT_COPY_OUT;
    case WRITE_BUFFER:
    case WRITE_RECTANGLE:
        return HT_COPY_IN;
    case FILL_BUFFER:
    case FILL_IMAGE:
        return "fill";
    default:
        return HT_HIP_COPY_NAME;
    }
}

static struct ht_gpu_work work_of(const struct ht_hip_record *record,
                                  const struct ht_hip_origin *origin)
{
    bool is_kernel = record->operation == HT_HIP_DISPATCH;
    struct ht_gpu_work work = {.is_kernel = is_kernel, .graph = origin->work.graph};

    if (origin->work.is_kernel == is_kernel)
        work = origin->work;
    if (is_kernel) {
        work.name = record->name ? record->name : HT_HIP_UNNAMED;
        return work;
    }
    if (!work.name || strcmp(work.name, HT_HIP_COPY_NAME) == 0)
        work.name = transfer_name(record->command);

    /* The record of a copy to or from an array has no size. */
    if (!origin->is_single || !work.bytes)
        work.bytes = record->bytes;
    return work;
}

static bool has_possible_times(const struct ht_hip_record *record, const struct ht_launch *launch)
{
    uint64_t since_launch = ht_trace_ns(ht_now()) - ht_trace_ns(launch->entry_ticks);

    return record->begin_ns && record->end_ns >= record->begin_ns &&
           record->end_ns - record->begin_ns <= since_launch + since_launch / 8 + HT_MILLISECOND;
}

void ht_hip_report_record(const struct ht_hip_record *record, const struct ht_hip_origin *origin)
{
    if (!has_possible_times(record, &origin->launch)) {
        ht_warn("HIP's activity records give times that cannot be; some device work is not timed");
        ht_device_lost();
        return;
    }

    /* HSA's times are of this clock. Should they not be, the launches still bound the offset. */
    if (!device_clock.offset)
        device_clock.offset = ht_trace_ns(ht_now()) - ht_clock_read_ns(CLOCK_BOOTTIME);

    struct ht_device_times times = {0, record->begin_ns, record->end_ns};
    struct ht_gpu_work work = work_of(record, origin);
    struct ht_gpu_place place = origin->place;
    place.device = ht_hip_node_device((uint32_t)record->node, place.device);
    if (ht_device_to_host(&device_clock, &origin->launch, &times))
        ht_hip_report(&work, &place, &origin->launch, &times);
}
