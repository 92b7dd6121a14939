/*
 * Kernel dispatches. Each GPU queue is made as one whose packets pass through us on their way to
 * the device. Our signals are polled on each dispatch, and whenever the program has itself waited.
 */
#include "backends/hsa/work.h"
#include "capture/table.h"

/* Kernels may end out of order, and one that never ends must not hold back the rest. */
#define MOST_MISSES 8

#define FIELD(header, name) ((header) >> HSA_PACKET_HEADER_##name & MASK(name))
#define MASK(name) ((1U << HSA_PACKET_HEADER_WIDTH_##name) - 1)

union packet {
    struct hsa_kernel_dispatch_packet_t kernel;
    struct hsa_amd_ext_kernel_dispatch_packet_t clustered; /* `kernel`, but for its grid */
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

    /* For the rewritten packets. The runtime runs a queue's interceptor in one thread at a time. */
    union packet *staging;
    size_t staging_count;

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
                           work->block, work->shared_bytes, work->cluster[0] ? work->cluster : NULL,
                           work->private_bytes);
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

/* Gives up after `most_misses` kernels in a row that have not finished. */
static void poll_queue(struct queue *queue, size_t most_misses, enum ending ending)
{
    struct ht_hsa_work *before = NULL;

    if (!ht_lock(&queue->polling))
        return;
    admit_arrivals(queue);
    for (size_t misses = 0; misses < most_misses;) {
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
        poll_queue(queue, MOST_MISSES, KEEP_UNFINISHED);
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

static bool is_kernel(const union packet *packet)
{
    unsigned type = FIELD(packet->kernel.header, TYPE);

    return type == HSA_PACKET_TYPE_KERNEL_DISPATCH ||
           (type == HSA_PACKET_TYPE_VENDOR_SPECIFIC &&
            packet->clustered.amd_format == HSA_AMD_PACKET_TYPE_EXT_KERNEL_DISPATCH);
}

static void describe(struct ht_hsa_work *work, const union packet *packet)
{
    const struct hsa_kernel_dispatch_packet_t *kernel = &packet->kernel;
    const struct hsa_amd_ext_kernel_dispatch_packet_t *clustered = &packet->clustered;
    const uint16_t block[] = {kernel->workgroup_size_x, kernel->workgroup_size_y,
                              kernel->workgroup_size_z};
    const uint32_t items[] = {kernel->grid_size_x, kernel->grid_size_y, kernel->grid_size_z};
    const uint32_t clusters[] = {clustered->cluster_count_x, clustered->cluster_count_y,
                                 clustered->cluster_count_z};
    const uint8_t cluster[] = {clustered->cluster_size_x, clustered->cluster_size_y,
                               clustered->cluster_size_z};
    bool has_clusters = FIELD(kernel->header, TYPE) == HSA_PACKET_TYPE_VENDOR_SPECIFIC;

    for (size_t i = 0; i < HT_COUNT(block); i++) {
        work->block[i] = block[i];
        work->cluster[i] = has_clusters ? cluster[i] : 0;
        if (has_clusters)
            work->grid[i] = clusters[i] * cluster[i];
        else
            work->grid[i] = block[i] ? items[i] / block[i] + (items[i] % block[i] != 0) : 0;
    }
    work->shared_bytes = kernel->group_segment_size;
    work->private_bytes = kernel->private_segment_size;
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

/* Rewrites the kernel in `packets[0]`. Returns how many packets take its place. */
static size_t dispatch(struct queue *queue, union packet packets[2], uint64_t id,
                       const void *caller)
{
    uint64_t object = packets[0].kernel.kernel_object;
    struct ht_call call = ht_hsa_kernel_dispatch_entry(caller, queue->address, id, object);
    struct ht_hsa_work *work =
        ht_call_selected(&call) ? ht_hsa_work_take(queue->agent, ht_hsa_kernel_name(object)) : NULL;
    size_t count = 1;

    if (work) {
        work->theirs.handle = packets[0].kernel.completion_signal_handle;
        describe(work, packets);
        count = rewrite(packets, work);
        if (queue->program_profiles)
            ht_hsa_work_stands_for(work, work->theirs);
        ht_hsa_work_launched(work, &call);

        /* Listed first: once the packet is written, another thread may see it end and exit. */
        work->next = queue->arrivals;
        while (!atomic_compare_exchange_weak(&queue->arrivals, &work->next, work)) {
        }
    }
    ht_hsa_kernel_dispatch_exit();
    return count;
}

static bool can_stage(struct queue *queue, size_t count)
{
    if (count <= queue->staging_count)
        return true;

    size_t grown = HT_MAX(2 * count, (size_t)64);
    union packet *staging = ht_map_memory(grown * sizeof *staging);
    if (!staging)
        return false;
    if (queue->staging)
        ht_unmap(queue->staging, queue->staging_count * sizeof *staging);
    queue->staging = staging;
    queue->staging_count = grown;
    return true;
}

/*
 * A batch goes on in one write. The runtime puts aside a write that does not fit in the device's
 * ring, and would let a later, smaller one of the same batch overtake it (intercept_queue.cpp).
 */
static void intercept(const void *pointer, uint64_t count, uint64_t first_id, void *data,
                      ht_hsa_packet_writer *write)
{
    const union packet *packets = pointer;
    struct queue *queue = data;
    int saved = errno;

    if (!ht_hsa_times_device()) {
        write(packets, count);
        return;
    }

    bool staging = can_stage(queue, 2 * count);
    size_t staged = 0;
    for (uint64_t i = 0; i < count; i++) {
        /* Every kind of packet that has a completion signal has it in the same place. */
        ht_hsa_signal_reused((struct hsa_signal_t){packets[i].kernel.completion_signal_handle});
        if (staging) {
            union packet *copy = memcpy(&queue->staging[staged], &packets[i], sizeof *copy);

            staged += is_kernel(copy)
                          ? dispatch(queue, copy, first_id + i, __builtin_return_address(0))
                          : 1;
        } else if (is_kernel(&packets[i])) {
            ht_device_lost();
        }
    }
    write(staging ? queue->staging : packets, staging ? staged : count);
    poll_if_free(queue);
    errno = saved;
}

hsa_status_t ht_hsa_queue_watch(struct hsa_queue_t *handle, struct ht_hsa_agent *agent)
{
    struct queue *queue = take_queue();

    if (!queue)
        return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
    queue->address = (uintptr_t)handle;
    queue->agent = agent;
    queue->program_profiles = false;

    hsa_status_t status = ht_hsa_next.profile_queue(handle, 1);
    if (status || (status = ht_hsa_next.intercept_register(handle, intercept, queue)))
        queue->taken = false;
    else
        queue->handle = handle;
    return status;
}

hsa_status_t ht_hsa_queue_destroy(struct hsa_queue_t *handle)
{
    struct queue *queue = find_queue(handle);

    /* Forgotten first, as another thread's new queue may have the address before we return. */
    if (queue)
        queue->handle = NULL;

    hsa_status_t status = ht_hsa_next.queue_destroy(handle);
    if (status == HSA_STATUS_SUCCESS && ht_hsa_times_device())
        ht_hsa_scratch_locate(handle, NULL);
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
