/* Commands, their batches and their activity records. The files named are in rocclr/. */
#include "hip_commands.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* DEBUG_CLR_MAX_BATCH_SIZE in utils/flags.hpp. */
#define MAX_BATCH 1000

/* A wait returns as the device finishes, and the handler of the batch runs a little later. */
#define HANDLER_DELAY_NS 2000000

struct command {
    struct work parts[8];
    int count;
    uint32_t kind;
    bool profiled;
    uint64_t id, begin;
    struct command *next;
};

struct batch {
    hipStream_t stream;
    struct command *first;
    uint64_t due;
    hipStreamCallback_t then;
    void *data;
    struct batch *next;
};

tracer_callback *_Atomic report_activity;
__thread uint64_t correlation_id;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct batch *batches;

int version(void)
{
    const char *text = getenv("STAND_IN_HIP");

    return text ? (text[0] - '0') * 10000000 + (text[2] - '0') * 100000 : 70200000;
}

bool has_fault(const char *name)
{
    const char *fault = getenv("STAND_IN_HIP_FAULT");

    return fault && strcmp(fault, name) == 0;
}

void require(bool condition, const char *rule)
{
    if (!condition) {
        fprintf(stderr, "stand-in: %s\n", rule);
        abort();
    }
}

/* HSA's clock (os_linux.cpp in ROCR). */
uint64_t now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_BOOTTIME, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void pause_briefly(void)
{
    nanosleep(&(struct timespec){0, 200000}, NULL);
}

void wait_until(uint64_t time)
{
    while (now() < time)
        pause_briefly();
}

static uint64_t duration(const struct work *work)
{
    return work->size * (work->kind == KERNEL ? NS_A_BLOCK : NS_A_BYTE);
}

static uint32_t operation_of(uint32_t kind)
{
    return kind == KERNEL || kind == TASK ? OP_DISPATCH : kind ? OP_COPY : OP_NONE;
}

static bool is_enabled(uint32_t operation)
{
    tracer_callback *report = report_activity;

    return operation != OP_NONE && report && report(DOMAIN_OPS, operation, NULL) == 0;
}

/* platform/activity.cpp. HIP 7 also reports an event's marker. A name lasts only for the call. */
static void report(const struct command *command, hipStream_t stream)
{
    tracer_callback *function = report_activity;
    uint32_t operation = command->kind ? operation_of(command->kind) : OP_BARRIER;
    struct activity_record record = {DOMAIN_OPS,
                                     command->kind,
                                     operation,
                                     command->id,
                                     .end_ns = command->begin,
                                     .device_id = NODE_OF(stream->device)};
    char name[64];

    if (!function || (!command->kind && version() < 70000000) ||
        (operation == OP_COPY && has_fault("no copy records")))
        return;
    for (const struct work *part = command->parts; part < command->parts + command->count; part++) {
        record.begin_ns = record.end_ns;
        record.end_ns += duration(part);
        record.bytes = part->size;
        if (part->name)
            record.kernel_name = strncpy(name, part->name, sizeof name - 1);

        struct activity_record given = record;
        if (operation == OP_COPY && has_fault("nonsense"))
            given.end_ns = UINT64_MAX;
        function(DOMAIN_OPS, operation, &given);
        explicit_bzero(name, sizeof name);
    }
}

static struct batch *take_finished_batch(void)
{
    struct batch **link = &batches;

    pthread_mutex_lock(&lock);
    for (uint64_t time = now(); *link && (*link)->due + HANDLER_DELAY_NS > time;)
        link = &(*link)->next;

    struct batch *batch = *link;
    if (batch)
        *link = batch->next;
    pthread_mutex_unlock(&lock);
    return batch;
}

/* HsaAmdSignalHandler (device/rocm/rocvirtual.cpp) and Event::setStatus (platform/command.cpp). */
static void *complete_batches(void *unused)
{
    for (;; pause_briefly()) {
        for (struct batch *batch; (batch = take_finished_batch()); free(batch)) {
            for (struct command *command = batch->first, *next; command; command = next) {
                if (command->profiled && (version() >= 70000000 || is_enabled(OP_DISPATCH)))
                    report(command, batch->stream);
                next = command->next;
                free(command);
            }
            if (batch->then)
                batch->then(batch->stream, hipSuccess, batch->data);
            batch->stream->undelivered--;
        }
    }
    return unused;
}

static void start_handler(void)
{
    pthread_t thread;

    require(pthread_create(&thread, NULL, complete_batches, NULL) == 0, "no thread");
    pthread_detach(thread);
}

void flush(hipStream_t stream, hipStreamCallback_t then, void *data)
{
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    struct batch *batch = malloc(sizeof *batch), **link = &batches;

    pthread_once(&started, start_handler);
    pthread_mutex_lock(&lock);
    *batch = (struct batch){stream, stream->first, stream->free_at, then, data, NULL};
    stream->first = stream->last = NULL;
    stream->batch_size = 0;
    stream->undelivered++;
    while (*link)
        link = &(*link)->next;
    *link = batch;
    pthread_mutex_unlock(&lock);
}

void await_completion(hipStream_t stream)
{
    flush(stream, NULL, NULL);
    while (stream->undelivered)
        pause_briefly();
}

/* Command's constructor and Command::enqueue in platform/command.cpp. */
static uint64_t add(hipStream_t stream, uint32_t kind, const struct work *parts, int count)
{
    struct command *command = calloc(1, sizeof *command);
    bool wanted = is_enabled(operation_of(kind));

    if (wanted && version() >= 70200000)
        report_activity(DOMAIN_OPS, operation_of(kind), (void *)1);
    command->kind = kind;
    command->profiled = wanted || !kind;
    command->id = correlation_id;

    /* It asks again for each packet, and a copy may be done by a kernel (rocvirtual.cpp). */
    for (int i = 0; i < count && kind; i++)
        is_enabled(OP_DISPATCH);

    pthread_mutex_lock(&lock);
    uint64_t time = now();
    command->begin = stream->free_at = stream->free_at > time ? stream->free_at : time;
    for (; command->count < count; command->count++) {
        command->parts[command->count] = parts[command->count];
        stream->free_at += duration(&parts[command->count]);
    }
    *(stream->last ? &stream->last->next : &stream->first) = command;
    stream->last = command;
    stream->ends_with_event = !kind;

    uint64_t end = stream->free_at;
    bool is_full = ++stream->batch_size > MAX_BATCH;
    pthread_mutex_unlock(&lock);
    if (is_full || kind == TASK || (!kind && version() < 70000000))
        flush(stream, NULL, NULL);
    return end;
}

uint64_t enqueue(hipStream_t stream, struct work work)
{
    return add(stream, work.kind, &work, 1);
}

uint64_t enqueue_event_marker(hipStream_t stream)
{
    return add(stream, INTERNAL_MARKER, &(struct work){0}, 1);
}

void enqueue_packets(hipStream_t stream, const struct work *kernels, int count)
{
    add(stream, TASK, kernels, count);
}
