/*
 * Kernel dispatches. Each GPU queue is made as one whose packets pass through us on their way to
 * the device. Our signals are polled on each dispatch, and whenever the program has itself waited.
 */
#include "backends/hsa/work.h"
#include "capture/table.h"

/* Kernels may end out of order, and one that never ends must not hold back the rest. */
#define PATIENCE 8

#define FIELD(header, name) ((header) >> HSA_PACKET_HEADER_##name & MASK(name))
#define MASK(name) ((1U << HSA_PACKET_HEADER_WIDTH_##name) - 1)

union packet {
    struct hsa_kernel_dispatch_packet_t kernel;
    struct hsa_barrier_and_packet_t barrier;
};

/* Never freed, so that the list needs no lock: the next queue takes a destroyed one's place. */
struct queue {
    struct queue *next;
    _Atomic bool taken;
    struct hsa_queue_t *_Atomic handle;
    uintptr_t address; /* outlasts `handle` */
    struct ht_hsa_agent *agent;
    _Atomic bool program_profiles;
    struct ht_hsa_work *_Atomic arrivals; /* newest first */

    /* Held across calls into the runtime, but none that block; and a dispatch never waits for it.
     */
    struct ht_lock polling;
    struct ht_hsa_work *oldest, *newest;
};

static struct queue *_Atomic queues;

static struct queue *find_queue(const struct hsa_queue_t *handle)
{
    for (struct queue *queue = handle ? queues : NULL; queue; queue = queue->next) {
        if (queue->handle == handle)
            return queue;
    }
    return NULL;
}

static struct queue *take_queue(void)
{
    struct queue *queue = queues;

    while (queue && atomic_exchange(&queue->taken, true))
        queue = queue->next;
    if (!queue && (queue = ht_keep(sizeof *queue))) {
        queue->taken = true;
        queue->next = queues;
        while (!atomic_compare_exchange_weak(&queues, &queue->next, queue)) {
        }
    }
    return queue;
}

static void report(const struct queue *queue, struct ht_hsa_work *work)
{
    struct ht_hsa_times ticks = {0};
    struct ht_device_times times;
    hsa_status_t status = ht_hsa_next.dispatch_time(work->agent->handle, work->signal, &ticks);

    if (ht_hsa_work_times(work, status, ticks, &times))
        ht_hsa_emit_kernel(work->name, times.begin, times.end, work->launch.correlation,
                           work->launch.range, work->agent->number, queue->address, work->grid,
                           work->block, work->shared_bytes);
}

static void admit_arrivals(struct queue *queue)
{
    struct ht_hsa_work *newest = atomic_exchange(&queue->arrivals, NULL), *in_order = NULL;

    for (struct ht_hsa_work *work = newest, *older; work; work = older) {
        older = work->next;
        work->next = in_order;
        in_order = work;
    }
    if (newest) {
        *(queue->newest ? &queue->newest->next : &queue->oldest) = in_order;
        queue->newest = newest;
    }
}

enum ending { KEEP_UNFINISHED, LOSE_UNFINISHED };

/* Gives up after `patience` kernels in a row that have not finished. */
static void poll_queue(struct queue *queue, size_t patience, enum ending ending)
{
    struct ht_hsa_work *before = NULL;

    if (!ht_lock(&queue->polling))
        return;
    admit_arrivals(queue);
    for (size_t misses = 0; misses < patience;) {
        struct ht_hsa_work **link = before ? &before->next : &queue->oldest, *work = *link;

        if (!work)
            break;

        bool finished = ht_hsa_real.hsa_signal_load_scacquire(work->signal) < 1;
        if (!finished && ending == KEEP_UNFINISHED) {
            before = work;
            misses++;
            continue;
        }
        misses = 0;
        *link = work->next;
        if (queue->newest == work)
            queue->newest = before;
        if (finished)
            report(queue, work);
        else
            ht_device_lost();
        ht_device_settled(&work->launch);

        /* An unfinished one stays held: the device may yet write to its signal. */
        if (finished)
            ht_hsa_work_release(work);
    }
    ht_unlock(&queue->polling);
}

static void poll_if_free(struct queue *queue)
{
    if (!queue->polling.owner)
        poll_queue(queue, PATIENCE, KEEP_UNFINISHED);
}

void ht_hsa_collect(void)
{
    if (!ht_hsa_times_device())
        return;
    for (struct queue *queue = queues; queue; queue = queue->next) {
        if (queue->handle)
            poll_if_free(queue);
    }
}

static void describe(struct ht_hsa_work *work, const struct hsa_kernel_dispatch_packet_t *packet)
{
    const uint32_t items[] = {packet->grid_size_x, packet->grid_size_y, packet->grid_size_z};
    const uint16_t block[] = {packet->workgroup_size_x, packet->workgroup_size_y,
                              packet->workgroup_size_z};

    for (size_t i = 0; i < HT_COUNT(items); i++) {
        work->block[i] = block[i];
        work->grid[i] = block[i] ? items[i] / block[i] + (items[i] % block[i] != 0) : 0;
    }
    work->shared_bytes = packet->group_segment_size;
}

/*
 * The program's signal moves to a barrier behind the kernel, so that the device still fires it,
 * in the queue's order. The barrier does not name our signal, which may be reused before it looks.
 */
static size_t rewrite(union packet packets[2], const struct ht_hsa_work *work)
{
    unsigned release = FIELD(packets[0].kernel.header, SCRELEASE_FENCE_SCOPE);

    packets[0].kernel.completion_signal_handle = work->signal.handle;
    packets[1].barrier = (struct hsa_barrier_and_packet_t){
        .header = (uint16_t)(HSA_PACKET_TYPE_BARRIER_AND << HSA_PACKET_HEADER_TYPE |
                             1U << HSA_PACKET_HEADER_BARRIER |
                             release << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE),
        .completion_signal_handle = work->theirs.handle,
    };
    return work->theirs.handle ? 2 : 1;
}

static void dispatch(struct queue *queue, const struct hsa_kernel_dispatch_packet_t *packet,
                     uint64_t id, ht_hsa_packet_writer *write, const void *caller)
{
    struct ht_call call =
        ht_hsa_kernel_dispatch_entry(caller, queue->address, id, packet->kernel_object);
    struct ht_hsa_work *work =
        ht_call_selected(&call)
            ? ht_hsa_work_take(queue->agent, ht_hsa_kernel_name(packet->kernel_object))
            : NULL;
    union packet packets[2] = {{.kernel = *packet}};
    size_t count = 1;

    if (work) {
        work->theirs.handle = packet->completion_signal_handle;
        describe(work, packet);
        count = rewrite(packets, work);
        if (queue->program_profiles)
            ht_hsa_work_stands_for(work, work->theirs);
        ht_hsa_work_launched(work, &call);

        /* Listed first: once the packet is written, another thread may see it end and exit. */
        work->next = queue->arrivals;
        while (!atomic_compare_exchange_weak(&queue->arrivals, &work->next, work)) {
        }
    }
    write(packets, count);
    ht_hsa_kernel_dispatch_exit();
}

static void intercept(const void *pointer, uint64_t count, uint64_t first_id, void *data,
                      ht_hsa_packet_writer *write)
{
    const struct hsa_kernel_dispatch_packet_t *packets = pointer;
    int saved = errno;

    if (!ht_hsa_times_device()) {
        write(packets, count);
        return;
    }
    for (uint64_t i = 0; i < count; i++) {
        /* Every kind of packet that has a completion signal has it in the same place. */
        ht_hsa_signal_reused((struct hsa_signal_t){packets[i].completion_signal_handle});
        if (FIELD(packets[i].header, TYPE) == HSA_PACKET_TYPE_KERNEL_DISPATCH)
            dispatch(data, &packets[i], first_id + i, write, __builtin_return_address(0));
        else
            write(&packets[i], 1);
    }
    poll_if_free(data);
    errno = saved;
}

static bool watch(struct hsa_queue_t *handle, struct ht_hsa_agent *agent)
{
    struct queue *queue = take_queue();

    if (!queue)
        return false;
    queue->address = (uintptr_t)handle;
    queue->agent = agent;
    queue->program_profiles = false;
    if (ht_hsa_next.profile_queue(handle, 1) ||
        ht_hsa_next.intercept_register(handle, intercept, queue)) {
        queue->taken = false;
        return false;
    }
    queue->handle = handle;
    return true;
}

hsa_status_t ht_hsa_queue_create(struct hsa_agent_t handle, uint32_t size, uint32_t type,
                                 void *callback, void *data, uint32_t private_bytes,
                                 uint32_t group_bytes, struct hsa_queue_t **queue)
{
    struct ht_hsa_agent *agent = ht_hsa_times_device() ? ht_hsa_agent_find(handle) : NULL;
    bool on_gpu = agent && agent->is_gpu;

    /* The cooperative queue is shared, and an intercepting one would take it for its own. */
    bool eligible = on_gpu && type != HSA_QUEUE_TYPE_COOPERATIVE;
    if (eligible && !ht_hsa_next.tool_makes_queues &&
        !ht_hsa_next.intercept_create(handle, size, type, callback, data, private_bytes,
                                      group_bytes, queue)) {
        if (watch(*queue, agent))
            return HSA_STATUS_SUCCESS;
        ht_hsa_next.queue_destroy(*queue);
    }

    hsa_status_t status = ht_hsa_next.queue_create(handle, size, type, callback, data,
                                                   private_bytes, group_bytes, queue);
    if (!on_gpu || status != HSA_STATUS_SUCCESS)
        return status;

    /* Another tool keeps the queue that it made, and we join it if that one intercepts. */
    if (!eligible)
        ht_warn("an HSA queue is cooperative, so its kernels are not timed");
    else if (!ht_hsa_next.tool_makes_queues || !watch(*queue, agent))
        ht_warn("an HSA queue could not be intercepted, so its kernels are not timed");
    return status;
}

hsa_status_t ht_hsa_queue_destroy(struct hsa_queue_t *handle)
{
    struct queue *queue = find_queue(handle);

    /* Forgotten first, as another thread's new queue may have the address before we return. */
    if (queue)
        queue->handle = NULL;

    hsa_status_t status = ht_hsa_next.queue_destroy(handle);
    if (queue && status != HSA_STATUS_SUCCESS) {
        queue->handle = handle;
    } else if (queue) {
        HT_KEEPING_ERRNO(poll_queue(queue, SIZE_MAX, LOSE_UNFINISHED));
        queue->taken = false;
    }
    return status;
}

hsa_status_t ht_hsa_profile_queue(struct hsa_queue_t *handle, int enable)
{
    struct queue *queue = find_queue(handle);

    if (queue)
        queue->program_profiles = enable;
    return ht_hsa_next.profile_queue(handle, queue ? 1 : enable);
}

void ht_hsa_queues_drain(void)
{
    for (struct queue *queue = queues; queue; queue = queue->next)
        poll_queue(queue, SIZE_MAX, KEEP_UNFINISHED);
}

void ht_hsa_queues_unload(void)
{
    for (struct queue *queue = queues; queue; queue = queue->next) {
        poll_queue(queue, SIZE_MAX, LOSE_UNFINISHED);
        queue->handle = NULL;
        queue->taken = false;
    }
}

void ht_hsa_queues_forked(void)
{
    queues = NULL;
}
