/*
 * --dump buffers: reading a kernel's buffers before and after a launch, without waiting for either.
 *
 *   the program's wait list -> reads -> the kernel -> reads -> the event that the program gets
 *
 * Each command waits for the one before it, so the order holds on any queue. The program gets the
 * last read's event, or its next command, on whatever queue, could overtake that read.
 *
 * OpenCL cannot take a command back. If the launch is refused, the first reads stay behind a wait
 * list that a user event may hold up for ever, so where that can happen they have a queue of their
 * own.
 */
#include "backends/opencl/dump_parts.h"

#include <stdio.h>

/* A program may enqueue far ahead of its device, and each read in flight needs its own memory. */
#define MAX_GIB_IN_FLIGHT 4

struct launch {
    struct launch *next;
    size_t own_size, bytes;
    const char *kernel;
    uint64_t number, correlation;
    bool refused; /* by the runtime, so that its snapshots are only waited for */
    struct ht_dump_siding siding;
    cl_event gated; /* the kernel's own, held if it waits for reads on the siding */
    size_t count, settled;
    struct ht_dump_snapshot snapshots[];
};

static struct {
    struct ht_lock lock;
    struct ht_table counts; /* by the kernel's kept name */
    struct launch *_Atomic first, *last;
    _Atomic uint64_t bytes;
    _Atomic bool collecting, drains_at_exit;
} flight;

static _Atomic bool has_user_events;

static void follow(struct ht_dump_chain *chain, cl_event event)
{
    *chain = (struct ht_dump_chain){chain->queue, 1, &chain->last, event};
}

/* Returns the last error, if a buffer had to be left out. */
static cl_int read_all(struct launch *launch, struct ht_dump_chain *chain, cl_kernel kernel,
                       cl_uint arguments, bool after)
{
    cl_int outcome = CL_SUCCESS;

    for (cl_uint i = 0; i < arguments; i++) {
        struct ht_dump_snapshot *snapshot = &launch->snapshots[launch->count];

        *snapshot = (struct ht_dump_snapshot){
            .buffer = ht_opencl_dump_buffer_at(kernel, i), .argument = i, .after = after};

        cl_int error = ht_dump_read(chain, snapshot);
        outcome = error ? error : outcome;
        if (!snapshot->arrival)
            continue;
        follow(chain, snapshot->arrival);
        launch->count++;
        launch->bytes += snapshot->size;
    }
    return outcome;
}

static void write_out(const struct launch *launch, const struct ht_dump_snapshot *snapshot)
{
    const char *moment = snapshot->after ? "after" : "before";
    struct ht_dump_file file;
    char ending[40];

    snprintf(ending, sizeof ending, "arg%u-%s.bin", snapshot->argument, moment);
    ht_dump_file_open(&file, ending);
    ht_dump_file_add(&file, snapshot->data, snapshot->size);
    if (ht_dump_file_close(&file))
        ht_opencl_emit_dump_buffer(file.name, file.size, launch->kernel, launch->number,
                                   launch->correlation, snapshot->argument, snapshot->buffer,
                                   moment);
}

static cl_int status_of(cl_event event)
{
    cl_int status = -1;

    ht_opencl_real.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                                  NULL);
    return status;
}

/* Some runtimes wait for a queue that is released, so ours is kept until it is empty. */
static bool close_siding(const struct ht_dump_siding *siding)
{
    if (siding->reached && status_of(siding->reached) > CL_COMPLETE)
        return false;
    if (siding->reached)
        ht_opencl_real.clReleaseEvent(siding->reached);
    if (siding->queue)
        ht_opencl_real.clReleaseCommandQueue(siding->queue);
    return true;
}

/* Whether all of a launch's reads are over. They end in order. */
static bool settle(struct launch *launch)
{
    for (; launch->settled < launch->count; launch->settled++) {
        struct ht_dump_snapshot *snapshot = &launch->snapshots[launch->settled];
        cl_int status = status_of(snapshot->arrival);

        if (status > CL_COMPLETE)
            return false;
        if (status == CL_COMPLETE && !launch->refused)
            write_out(launch, snapshot);
        else if (!launch->refused)
            ht_warn("some buffers were not dumped, as their launch or what it waited for failed");

        /*
         * When a command is called off, PoCL leaves its event listed with the others that it waited
         * for, here our markers, and uses it as they end. So such events are never released.
         */
        if (status < CL_COMPLETE && launch->siding.queue)
            snapshot->arrival = launch->gated = 0;
        ht_dump_release(snapshot);
    }
    if (launch->gated)
        ht_opencl_real.clReleaseEvent(launch->gated);
    launch->gated = 0;
    return close_siding(&launch->siding);
}

static void forget(struct launch *before, struct launch *launch)
{
    ht_lock(&flight.lock);
    if (before)
        before->next = launch->next;
    else
        flight.first = launch->next;
    if (flight.last == launch)
        flight.last = before;
    ht_unlock(&flight.lock);
    flight.bytes -= launch->bytes;
    ht_unmap(launch, launch->own_size);
}

static struct launch *launch_after(const struct launch *before)
{
    if (!ht_lock(&flight.lock))
        return NULL;

    struct launch *launch = before ? before->next : flight.first;
    ht_unlock(&flight.lock);
    return launch;
}

void ht_opencl_dump_collect(bool thoroughly)
{
    /* So that a long backlog is not walked at every launch. */
    size_t patience = thoroughly ? SIZE_MAX : 64;
    struct launch *before = NULL;

    if (!flight.first || !ht_opencl_usable() || atomic_exchange(&flight.collecting, true))
        return;
    for (struct launch *launch; patience && (launch = launch_after(before));) {
        if (settle(launch)) {
            forget(before, launch);
        } else {
            before = launch;
            patience--;
        }
    }
    flight.collecting = false;
}

static void warn_of_unfinished(void *pid)
{
    /* What a forked child inherited is its parent's to report. */
    if ((long)pid != HT_SYS(getpid, 0))
        return;
    for (const struct launch *launch = flight.first; launch; launch = launch->next) {
        /* One whose reads are all over may still wait for its siding to empty. */
        if (!launch->refused && launch->settled < launch->count)
            ht_warn("some buffers were not dumped, as their process ended before their launch");
    }
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the C++ ABI's name */
int __cxa_atexit(void (*function)(void *), void *argument, void *module);

static void append(struct launch *launch)
{
    /* Handlers run in reverse, so the warning comes after the last look. */
    if (!atomic_exchange(&flight.drains_at_exit, true)) {
        __cxa_atexit(warn_of_unfinished, (void *)HT_SYS(getpid, 0), NULL);
        ht_process_drain_at_exit();
    }
    if (!ht_lock(&flight.lock))
        return;
    flight.bytes += launch->bytes;
    if (flight.last)
        flight.last->next = launch;
    else
        flight.first = launch;
    flight.last = launch;
    ht_unlock(&flight.lock);
}

/* Adds `change` to the count of a kernel's launches, and returns the sum. */
static uint64_t count_launch(const char *name, int change)
{
    if (!name || !ht_lock(&flight.lock))
        return 0;

    uint64_t count = ht_table_get(&flight.counts, (uintptr_t)name) + (uint64_t)change;
    ht_table_put(&flight.counts, (uintptr_t)name, count);
    ht_unlock(&flight.lock);
    return count;
}

static struct launch *make_launch(cl_uint arguments)
{
    size_t size = sizeof(struct launch) + 2 * (size_t)arguments * sizeof(struct ht_dump_snapshot);

    if (flight.bytes >= (uint64_t)MAX_GIB_IN_FLIGHT << 30) {
        ht_warn("some buffers were not dumped, as %d GiB of others were still waiting for the "
                "device; choose fewer launches",
                MAX_GIB_IN_FLIGHT);
        return NULL;
    }

    struct launch *launch = ht_map_memory(size);
    if (launch)
        launch->own_size = size;
    else
        ht_warn("some dumps are missing: %s", strerror(ENOMEM));
    return launch;
}

/* Timing wants the kernel's own event, and the program the chain's last. Each gets a reference. */
static void hand_out(struct ht_opencl_command *command, cl_event *event, cl_event launched,
                     cl_event last)
{
    if (event && event != &command->own) {
        *event = last != launched && ht_opencl_dump_substitute(last, launched) ? last : launched;
        ht_opencl_real.clRetainEvent(*event);
    }
    if (command->queue) {
        command->own = launched;
        command->event = &command->own;
    } else {
        ht_opencl_real.clReleaseEvent(launched);
    }
}

void ht_opencl_dump_user_event_made(void)
{
    has_user_events = true;
}

static cl_int read_before(struct launch *launch, struct ht_dump_chain *chain, cl_kernel kernel,
                          cl_uint arguments)
{
    cl_command_queue queue = chain->queue;

    if (!chain->count || !has_user_events)
        return read_all(launch, chain, kernel, arguments, false);
    if (!ht_dump_siding_open(&launch->siding, queue))
        return CL_OUT_OF_RESOURCES;
    chain->queue = launch->siding.queue;

    cl_int error = read_all(launch, chain, kernel, arguments, false);
    ht_opencl_real.clFlush(chain->queue);
    chain->queue = queue;
    return error;
}

static cl_int launch_between_reads(struct ht_opencl_command *command,
                                   const struct ht_opencl_request *request, struct launch *launch,
                                   cl_uint arguments, struct ht_dump_chain *chain, cl_event *event)
{
    cl_event launched = 0;
    cl_int unread = read_before(launch, chain, request->kernel, arguments);
    cl_int result = ht_opencl_submit(request, chain->count, chain->waits, &launched);

    launch->refused = result != CL_SUCCESS;
    if (!launch->refused) {
        if (launch->siding.queue && launch->count)
            ht_opencl_real.clRetainEvent(launch->gated = launched);
        follow(chain, launched);

        cl_int error = read_all(launch, chain, request->kernel, arguments, true);
        if (unread || error)
            ht_warn("some buffers were not dumped, as reading them gave OpenCL error %d",
                    unread ? unread : error);
        hand_out(command, event, launched, chain->last);
    }
    append(launch);
    return result;
}

static cl_int launch_and_dump(struct ht_opencl_command *command,
                              const struct ht_opencl_request *request, cl_uint wait_count,
                              const cl_event *waits, cl_event *event)
{
    cl_uint arguments = ht_opencl_usable() ? ht_opencl_dump_argument_count(request->kernel) : 0;
    const char *name = arguments ? ht_opencl_kernel_name(request->kernel) : NULL;
    uint64_t number = count_launch(name, 1);
    bool chosen = number && ht_call_selected(command->call) &&
                  ht_config_dumps_launch(&ht_process.config, name, number);
    cl_int result;

    if (number)
        ht_filters_note_launch(&ht_process.session.page->matches, &ht_process.config, name, number);
    ht_opencl_dump_collect(false);

    struct launch *launch = chosen ? make_launch(arguments) : NULL;
    if (launch) {
        launch->kernel = name;
        launch->number = number;
        launch->correlation = command->call->correlation;
        result = launch_between_reads(command, request, launch, arguments,
                                      &(struct ht_dump_chain){request->queue, wait_count, waits, 0},
                                      event);
    } else {
        result = ht_opencl_submit(request, wait_count, waits, event);
    }
    if (result != CL_SUCCESS && number)
        count_launch(name, -1);
    return result;
}

struct enqueue {
    struct ht_opencl_command *command;
    const struct ht_opencl_request *request;
    const cl_event *waits;
    cl_event *event;
    cl_uint wait_count;
    cl_int result;
};

static void run_enqueue(void *pointer)
{
    struct enqueue *e = pointer;

    e->result = launch_and_dump(e->command, e->request, e->wait_count, e->waits, e->event);
}

cl_int ht_opencl_dump_launch(struct ht_opencl_command *command,
                             const struct ht_opencl_request *request, cl_uint wait_count,
                             const cl_event *waits, cl_event *event)
{
    struct enqueue enqueue = {command, request, waits, event, wait_count, CL_SUCCESS};

    ht_on_ample_stack(run_enqueue, &enqueue);
    return enqueue.result;
}

void ht_opencl_dump_forked(void)
{
    memset(&flight, 0, sizeof flight);
    ht_opencl_dump_objects_forked();
    ht_dump_svm_forked();
}
