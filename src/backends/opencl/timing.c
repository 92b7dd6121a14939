/*
 * Device times of commands. Each command's event is held and asked about later: in batches while
 * the program enqueues, and whenever the program has itself waited. Completion callbacks would
 * cost a tenth of an empty kernel.
 */
#include "backends/opencl/dump.h"
#include "backends/opencl/queue.h"
#include "capture/duration.h"
#include "capture/modules.h"
#include "session/text.h"

/* How far to look past unfinished commands, on a queue that runs them in any order. */
#define LOOKAHEAD 64

struct ht_opencl_pending {
    struct ht_pending link;
    cl_event event;
    struct ht_launch launch;
    const char *name;
    bool is_kernel, watched;
    uint64_t bytes;
    cl_uint dimensions;
    size_t global[3], local[3];
};

/* Stands for the queue of a command whose event will tell. */
static struct ht_opencl_queue not_yet_known;

/* Counts a command whose times the runtime withholds. Only the first gives a warning. */
static void lose(const char *what, cl_int error)
{
    static _Atomic bool warned;

    if (!atomic_exchange(&warned, true))
        ht_warn("OpenCL: %s (result %d); such work is not timed", what, error);
    ht_device_lost();
}

static cl_int read_time(cl_event event, cl_profiling_info which, uint64_t *value)
{
    return ht_opencl_real.clGetEventProfilingInfo(event, which, sizeof *value, value, NULL);
}

static void report(const struct ht_opencl_queue *queue, const struct ht_opencl_pending *pending)
{
    struct ht_device_times times = {0};
    cl_int error = read_time(pending->event, CL_PROFILING_COMMAND_START, &times.begin);

    if (!error)
        error = read_time(pending->event, CL_PROFILING_COMMAND_END, &times.end);
    if (error || !times.begin ||
        !ht_duration_is_possible(&pending->launch, times.end - times.begin)) {
        lose(error ? "cannot read a command's times" : "a command has impossible times", error);
        return;
    }
    if (read_time(pending->event, CL_PROFILING_COMMAND_QUEUED, &times.queued))
        times.queued = 0;
    if (!ht_device_to_host(&queue->device->clock, &pending->launch, &times))
        return;
    if (pending->is_kernel)
        ht_opencl_emit_kernel(pending->name, times.begin, times.end, pending->launch.correlation,
                              pending->launch.range, queue->device->number, queue->handle,
                              pending->global, pending->local[0] ? pending->local : NULL,
                              pending->dimensions);
    else
        ht_opencl_emit_transfer(pending->name, times.begin, times.end, pending->launch.correlation,
                                pending->launch.range, queue->device->number, queue->handle,
                                pending->bytes);
}

/* Whether the command is over. One that failed did no work, and is not reported. */
static bool settle(void *record, void *queue)
{
    const struct ht_opencl_pending *pending = record;
    cl_int status = -1;
    cl_int error = ht_opencl_real.clGetEventInfo(pending->event, CL_EVENT_COMMAND_EXECUTION_STATUS,
                                                 sizeof status, &status, NULL);

    if (!error && status > CL_COMPLETE)
        return false;
    if (error)
        lose("cannot ask whether a command has finished", error);
    else if (status == CL_COMPLETE)
        report(queue, pending);
    ht_opencl_real.clReleaseEvent(pending->event);
    ht_device_settled(&pending->launch);
    return true;
}

static void poll_queue(struct ht_opencl_queue *queue, size_t lookahead)
{
    if (queue->backlog.first && ht_opencl_usable())
        ht_backlog_poll(&queue->backlog, lookahead, settle, queue);
}

static size_t lookahead_for(const struct ht_opencl_queue *queue)
{
    return queue->out_of_order ? LOOKAHEAD : 1;
}

void ht_opencl_collect(void)
{
    for (struct ht_opencl_queue *queue = ht_opencl_queues(); queue; queue = queue->next)
        poll_queue(queue, lookahead_for(queue));
    ht_opencl_dump_collect(false);
}

static void collect(void *unused)
{
    (void)unused;
    ht_opencl_collect();
}

void ht_opencl_collect_in_query(void)
{
    ht_on_ample_stack(collect, NULL);
}

static void drain(void)
{
    for (struct ht_opencl_queue *queue = ht_opencl_queues(); queue; queue = queue->next)
        poll_queue(queue, SIZE_MAX);
    ht_opencl_dump_collect(true);
}

static _Atomic bool prompt;

static void on_complete(cl_event event, cl_int status, void *queue)
{
    (void)event, (void)status;
    HT_KEEPING_ERRNO(poll_queue(queue, lookahead_for(queue)));
}

static void watch(cl_event event, struct ht_opencl_queue *queue)
{
    ht_opencl_real.clSetEventCallback(event, CL_COMPLETE, (uintptr_t)on_complete, queue);
}

static bool watch_held(void *record, void *queue)
{
    struct ht_opencl_pending *pending = record;

    if (!pending->watched) {
        pending->watched = true;
        watch(pending->event, queue);
    }
    return false;
}

void ht_opencl_let_go_promptly(void)
{
    prompt = true;
    for (struct ht_opencl_queue *queue = ht_opencl_queues(); queue; queue = queue->next) {
        ht_backlog_poll(&queue->backlog, SIZE_MAX, watch_held, queue);
        poll_queue(queue, SIZE_MAX);
    }
}

void ht_opencl_begin(struct ht_opencl_command *command, const struct ht_call *call,
                     cl_command_queue queue, cl_event **event)
{
    struct ht_opencl_queue *known = queue ? ht_opencl_queue_find(queue) : &not_yet_known;
    bool timed = known && (queue ? known->timed : ht_opencl_queues() != NULL);

    if (known && known->refused && ht_call_selected(call))
        ht_device_lost();
    if (!known && ht_modules_came_late() && ht_process.config.device && ht_call_selected(call))
        ht_warn("an OpenCL queue was made before hetrace was loaded, so its work has no times");
    *command =
        (struct ht_opencl_command){timed && ht_call_selected(call) ? known : NULL, call, 0, 0};
    if (command->queue && !*event)
        *event = &command->own;
    command->event = *event;
}

static void hold(const struct ht_opencl_command *command, struct ht_opencl_pending *filled)
{
    struct ht_opencl_queue *queue = command->queue;

    filled->event = *command->event;
    if (!filled->event)
        return;

    cl_int error =
        command->event == &command->own ? 0 : ht_opencl_real.clRetainEvent(filled->event);
    if (error) {
        lose("cannot retain a command's event", error);
        return;
    }
    if (queue == &not_yet_known)
        queue = ht_opencl_queue_of(filled->event);
    filled->launch = ht_device_launched(command->call);

    struct ht_opencl_pending *pending = queue && queue->timed && filled->name
                                            ? ht_backlog_take(&queue->backlog, sizeof *pending)
                                            : NULL;
    if (!pending) {
        ht_opencl_real.clReleaseEvent(filled->event);
        ht_device_lost();
        ht_device_settled(&filled->launch);
        return;
    }

    /* Set first, while no one else can let the event go. The poll makes up for an early call. */
    filled->watched = prompt;
    if (filled->watched)
        watch(filled->event, queue);
    if (ht_backlog_add(&queue->backlog, memcpy(pending, filled, sizeof *pending)) ||
        filled->watched)
        poll_queue(queue, lookahead_for(queue));
}

const char *ht_opencl_kernel_name(cl_kernel kernel)
{
    char name[512];
    size_t size = 0;

    if (!ht_opencl_real.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name,
                                        &size) &&
        size && size <= sizeof name)
        return ht_keep_string(name);
    ht_opencl_real.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size);

    char *room = ht_map_memory(size);
    const char *kept = "unnamed kernel";
    if (room && !ht_opencl_real.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, size, room, NULL))
        kept = ht_keep_string(room);
    if (room)
        ht_unmap(room, size);
    return kept;
}

void ht_opencl_kernel(struct ht_opencl_command *command, bool ok, cl_kernel kernel,
                      cl_uint dimensions, const size_t *global, const size_t *local)
{
    if (!ok || !command->queue)
        return;

    struct ht_opencl_pending filled = {.name = ht_opencl_kernel_name(kernel), .is_kernel = true};
    filled.dimensions = global ? HT_MIN(dimensions, HT_COUNT(filled.global)) : 0;
    for (cl_uint i = 0; i < filled.dimensions; i++) {
        filled.global[i] = global[i];
        filled.local[i] = local ? local[i] : 0;
    }
    hold(command, &filled);
}

void ht_opencl_launch(struct ht_opencl_command *command, bool ok, const char *name)
{
    if (ok && command->queue)
        hold(command, &(struct ht_opencl_pending){.name = name, .is_kernel = true});
}

void ht_opencl_transfer(struct ht_opencl_command *command, bool ok, const char *name,
                        uint64_t bytes, bool blocking)
{
    if (ok && command->queue)
        hold(command, &(struct ht_opencl_pending){.name = name, .bytes = bytes});
    if (ok && blocking)
        ht_opencl_collect();
}

struct references {
    cl_event event;
    cl_uint *count;
};

static void leave_ours_out(void *pointer)
{
    const struct references *references = pointer;
    cl_event event = references->event;
    struct ht_opencl_queue *queue = ht_opencl_queue_of(event);
    bool held = false;

    if (queue && ht_lock(&queue->backlog.lock)) {
        for (const struct ht_pending *p = queue->backlog.first; p && !held; p = p->next)
            held = ((const struct ht_opencl_pending *)p)->event == event;
        ht_unlock(&queue->backlog.lock);
    }
    *references->count -= held;
}

cl_int ht_opencl_event_info(void *real, cl_event event, cl_uint name, size_t size, void *value,
                            size_t *size_ret)
{
    cl_int result = ((ht_opencl_query *)real)(event, name, size, value, size_ret);

    if (result != CL_SUCCESS || !value)
        return result;
    if (name == CL_EVENT_REFERENCE_COUNT)
        ht_on_ample_stack(leave_ours_out, &(struct references){event, value});
    if (name == CL_EVENT_COMMAND_EXECUTION_STATUS && *(cl_int *)value == CL_COMPLETE)
        ht_opencl_collect_in_query();
    return result;
}

static void forked(void)
{
    ht_opencl_queues_forked();
    ht_opencl_devices_forked();
    ht_opencl_dump_forked();
}

static bool hooks_are_idle(const struct ht_function *function)
{
    return !ht_process.config.dump_buffers && ht_starts_with(function->name, "clSetKernelArg");
}

const struct ht_backend ht_opencl_backend = {drain, forked, hooks_are_idle};
