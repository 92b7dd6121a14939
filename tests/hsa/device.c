/* The stand-in's packets and copies, and the thread that carries them out. */
#include "standin.h"

#include <unistd.h>

#define BARRIER_TICKS 1

static struct queue copies;
static __thread struct queue *ringing;

static unsigned type_of(const hsa_kernel_dispatch_packet_t *packet)
{
    return packet->header & 0xFF;
}

hsa_status_t profile_copies(bool enable)
{
    copies.profiled = enable;
    return fails("profile_copies") ? HSA_STATUS_ERROR : HSA_STATUS_SUCCESS;
}

uint64_t hsa_queue_add_write_index_relaxed(const hsa_queue_t *handle, uint64_t count)
{
    struct queue *queue = (struct queue *)handle;

    queue->written += count;
    REQUIRE(queue->written - queue->read <= SLOTS);
    return queue->written - count;
}

static void append(struct queue *queue, struct job filled)
{
    struct job *job = malloc(sizeof *job);

    *job = filled;
    pthread_mutex_lock(&lock);
    *(queue->first ? &queue->last->next : &queue->first) = job;
    queue->last = job;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

/* As in amd_aql_queue.cpp: an allocation, and then a reclaim with a free inside it. */
static void notify_scratch(const struct queue *queue, const hsa_kernel_dispatch_packet_t *packet)
{
    static const int kinds[] = {1, 2, 5, 3, 4, 6};
    struct scratch_event event = {
        0, &queue->handle, 1, queue->read, (size_t)packet->private_segment_size * 64, 32};

    for (size_t i = 0; i < 6; i++) {
        event.kind = kinds[i];
        if (tools.events[event.kind - 1])
            tools.events[event.kind - 1](&event);
        usleep(1000);
    }
}

static void to_device(const hsa_kernel_dispatch_packet_t *packet, uint64_t count)
{
    for (; count--; packet++) {
        if (type_of(packet) == HSA_PACKET_TYPE_KERNEL_DISPATCH && packet->private_segment_size)
            notify_scratch(ringing, packet);
        append(ringing, (struct job){.packet = *packet});
    }
}

/* As in intercept_queue.cpp, a write that does not fit is put aside, and a later one may fit. */
static void submit(const void *packets, uint64_t count)
{
    if (fails("one_free_slot") && count > 1) {
        memcpy(ringing->overflow + ringing->overflow_count, packets,
               count * sizeof *ringing->overflow);
        ringing->overflow_count += count;
    } else {
        to_device(packets, count);
    }
}

/*
 * As in intercept_queue.cpp, an interceptor runs on the thread that rings the doorbell. The newest
 * runtime gives it all the waiting packets at once, and older ones each by itself.
 */
void ring(struct queue *queue)
{
    hsa_kernel_dispatch_packet_t *batch = queue->batch;

    for (ringing = queue; queue->read < queue->written;) {
        uint64_t count = ROCM == 10 ? queue->written - queue->read : 1;

        for (uint64_t i = 0; i < count; i++) {
            hsa_kernel_dispatch_packet_t *packet = &queue->slots[(queue->read + i) % SLOTS];

            REQUIRE(type_of(packet) != HSA_PACKET_TYPE_INVALID);
            batch[i] = *packet;
            packet->header = HSA_PACKET_TYPE_INVALID;
        }
        if (queue->interceptor)
            queue->interceptor(batch, count, queue->read, queue->data, submit);
        else
            to_device(batch, count);
        to_device(queue->overflow, queue->overflow_count);
        queue->overflow_count = 0;
        queue->read += count;
    }
}

static hsa_status_t copy(void *to, const void *from, size_t size, uint32_t count,
                         const hsa_signal_t *after, hsa_signal_t completion)
{
    pthread_mutex_lock(&lock);

    bool valid = find_signal(completion);
    pthread_mutex_unlock(&lock);
    if (!to || !from || !count != !after)
        return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    if (!valid)
        return HSA_STATUS_ERROR_INVALID_SIGNAL;
    if (size)
        append(&copies, (struct job){NULL,
                                     {.completion_signal = completion},
                                     to,
                                     from,
                                     size,
                                     count ? *after : (hsa_signal_t){0}});
    return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_async_copy(void *to, hsa_agent_t target, const void *from,
                                       hsa_agent_t source, size_t size, uint32_t count,
                                       const hsa_signal_t *after, hsa_signal_t completion)
{
    if (!is_agent(target) || !is_agent(source))
        return HSA_STATUS_ERROR_INVALID_AGENT;
    return copy(to, from, size, count, after, completion);
}

#if ROCM >= 6
hsa_status_t hsa_amd_memory_async_copy_on_engine(void *to, hsa_agent_t target, const void *from,
                                                 hsa_agent_t source, size_t size, uint32_t count,
                                                 const hsa_signal_t *after, hsa_signal_t completion,
                                                 unsigned engine, bool force)
{
    REQUIRE(is_agent(target) && is_agent(source) && engine == 2 && force);
    return copy(to, from, size, count, after, completion);
}
#endif

hsa_status_t hsa_amd_memory_async_copy_rect(const hsa_pitched_ptr_t *to, const hsa_dim3_t *to_at,
                                            const hsa_pitched_ptr_t *from,
                                            const hsa_dim3_t *from_at, const hsa_dim3_t *range,
                                            hsa_agent_t agent, hsa_amd_copy_direction_t direction,
                                            uint32_t count, const hsa_signal_t *after,
                                            hsa_signal_t completion)
{
    if (!to || !to_at || !from || !from_at || !range || direction == hsaHostToHost)
        return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    REQUIRE(is_agent(agent) && to->pitch == range->x && from->pitch == range->x);
    return copy(to->base, from->base, (size_t)range->x * range->y * range->z, count, after,
                completion);
}

static bool is_open(hsa_signal_t gate)
{
    return !gate.handle || live_signal(gate)->value == 0;
}

/* Returns how many ticks the job takes, or 0 if it cannot start yet. A copy takes one a byte. */
static uint64_t carry_out(const struct job *job)
{
    if (job->size) {
        if (!is_open(job->after))
            return 0;
        memcpy(job->to, job->from, job->size);
        return job->size;
    }
    if (type_of(&job->packet) == HSA_PACKET_TYPE_KERNEL_DISPATCH ||
        (type_of(&job->packet) == HSA_PACKET_TYPE_VENDOR_SPECIFIC &&
         (job->packet.setup & 0xFF) == EXT_KERNEL_DISPATCH)) {
        static long kernels_run;
        struct kernel_arguments *arguments = job->packet.kernarg_address;

        if (!is_open(arguments->gate))
            return 0;
        arguments->runs++;
        arguments->order = ++kernels_run;
        return arguments->ticks;
    }

    hsa_barrier_and_packet_t barrier;
    memcpy(&barrier, &job->packet, sizeof barrier);
    REQUIRE(type_of(&job->packet) == HSA_PACKET_TYPE_BARRIER_AND);
    REQUIRE(!barrier.reserved0 && !barrier.reserved1 && !barrier.reserved2);

    /* Without this bit a real device could fire the signal while earlier kernels still run. */
    REQUIRE(barrier.header >> HSA_PACKET_HEADER_BARRIER & 1);
    for (size_t i = 0; i < 5; i++) {
        if (!is_open(barrier.dep_signal[i]))
            return 0;
    }
    return BARRIER_TICKS;
}

static bool step(struct queue *queue)
{
    static unsigned steps;
    struct job *job = queue->first;
    uint64_t start = now(), ticks = job ? carry_out(job) : 0;

    if (!ticks)
        return false;
    while (now() < start + ticks) {
    }
    if (job->packet.completion_signal.handle) {
        struct signal *signal = live_signal(job->packet.completion_signal);

        if (queue->profiled && !(fails("later_stamps") && steps++)) {
            signal->start = start;
            signal->end = start + ticks;
            signal->stamped_by_copy |= queue == &copies;
        }
        REQUIRE(signal->value > 0);
        signal->value = queue == &copies && fails("copy") ? -7 : signal->value - 1;
        pthread_cond_broadcast(&changed);
    }
    queue->first = job->next;
    free(job);
    return true;
}

void *run_device(void *unused)
{
    pthread_mutex_lock(&lock);
    while (running) {
        bool busy = step(&copies);

        for (size_t i = 0; i < QUEUES; i++)
            busy |= step(&queues[i]);
        if (!busy)
            pthread_cond_wait(&changed, &lock);
    }
    pthread_mutex_unlock(&lock);
    return unused;
}
