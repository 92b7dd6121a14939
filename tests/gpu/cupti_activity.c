/*
 * The stand-in CUPTI's records, after cupti_activity.h. A record is put in a buffer at its launch,
 * and gets its times later. A default flush returns no buffer that has an incomplete record; a
 * forced one returns all, and such a record then has no times for good.
 */
#include "cupti_state.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* NOLINTBEGIN(misc-unused-parameters) */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define HOUR_NS UINT64_C(3600000000000)

/* The newest form of each. All have their times at the same place. */
union record {
    CUpti_Activity any;
    CUpti_ActivityKernel10 kernel;
    CUpti_ActivityMemcpy6 copy;
    CUpti_ActivityMemcpyPtoP4 peer;
    CUpti_ActivityMemset4 fill;
    CUpti_ActivityUnifiedMemoryCounter3 migration;
};

struct buffer {
    struct buffer *next;
    union record *records;
    struct span *spans;
    size_t size, count, capacity;
};

struct moment {
    uint64_t device, host;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, flushing = PTHREAD_MUTEX_INITIALIZER;
static struct buffer *buffers; /* the newest first */
static _Atomic CUpti_BuffersCallbackRequestFunc request;
static _Atomic CUpti_BuffersCallbackCompleteFunc complete;
static _Atomic CUpti_TimestampCallbackFunc timestamp;
static _Atomic bool kinds[CUPTI_ACTIVITY_KIND_COUNT];
static _Atomic size_t dropped, recorded;
static _Atomic bool counts_faults;
static struct moment first;

static uint64_t host_now(void)
{
    CUpti_TimestampCallbackFunc function = timestamp;
    struct timespec time;

    if (function)
        return function();
    clock_gettime(CLOCK_REALTIME, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec +
           (recorded > 2 && stand_in_cupti_has("clock_steps") ? HOUR_NS : 0);
}

/* The narrowest of some tries is one that nothing interrupted. */
static struct moment read_both_clocks(void)
{
    struct moment best = {0};
    uint64_t narrowest = UINT64_MAX;

    for (int i = 0; i < 8; i++) {
        uint64_t before = device_now(), host = host_now(), width = device_now() - before;

        if (width < narrowest)
            best = (struct moment){before + (narrowest = width) / 2, host};
    }
    return best;
}

/* The device's times are interpolated between readings of the host's clock. */
static uint64_t on_host(uint64_t time, struct moment now)
{
    double rate = (double)(now.host - first.host) / (double)(now.device - first.device);

    return now.host - (uint64_t)((double)(now.device - time) * rate);
}

#define COMMON                                                                                     \
    .deviceId = op->device, .contextId = 1 + op->device, .streamId = op->stream,                   \
    .correlationId = id, .graphId = op->graph, .graphNodeId = (uint64_t)op->graph << 32 | op->node

static __attribute__((noinline)) void describe(union record *record, const struct operation *op,
                                               uint32_t id)
{
    uint8_t host =
        op->pinned ? CUPTI_ACTIVITY_MEMORY_KIND_PINNED : CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    bool in = op->copy_kind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
    bool out = op->copy_kind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;

    if (op->kernel)
        *record = (union record){.kernel = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, COMMON,
                                            .name = op->kernel, .gridX = (int)op->grid, .gridY = 1,
                                            .gridZ = 1, .blockX = (int)op->block, .blockY = 1,
                                            .blockZ = 1, .dynamicSharedMemory = (int)op->shared,
                                            .registersPerThread = 40, .localMemoryPerThread = 24,
                                            .clusterX = op->cluster, .clusterY = !!op->cluster,
                                            .clusterZ = !!op->cluster}};
    else if (op->peer)
        *record = (union record){.peer = {CUPTI_ACTIVITY_KIND_MEMCPY2, COMMON, .bytes = op->bytes,
                                          .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP,
                                          .srcDeviceId = op->device,
                                          .dstDeviceId = (uint32_t)op->peer - 1}};
    else if (op->copy_kind > 0)
        *record =
            (union record){.copy = {CUPTI_ACTIVITY_KIND_MEMCPY, COMMON, .bytes = op->bytes,
                                    .copyKind = (uint8_t)op->copy_kind,
                                    .srcKind = in ? host : CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                                    .dstKind = out ? host : CUPTI_ACTIVITY_MEMORY_KIND_DEVICE}};
    else if (op->copy_kind == 0)
        *record = (union record){.fill = {CUPTI_ACTIVITY_KIND_MEMSET, COMMON, .bytes = op->bytes}};
    else
        *record = (union record){
            .migration = {CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER, .dstId = op->device,
                          .counterKind =
                              CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD,
                          .value = op->bytes, .address = op->address,
                          .flags = CUPTI_ACTIVITY_UNIFIED_MEMORY_MIGRATION_CAUSE_USER}};
}

/* Each migration comes with a fault, which names its GPU as the source. */
static __attribute__((noinline)) void describe_fault(union record *record,
                                                     const struct operation *op)
{
    *record = (union record){
        .migration = {CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER, .srcId = op->device,
                      .counterKind = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT,
                      .value = 1, .address = op->address,
                      .flags = CUPTI_ACTIVITY_UNIFIED_MEMORY_ACCESS_TYPE_WRITE}};
}

static bool is_complete(const struct buffer *buffer, struct moment now)
{
    for (size_t i = buffer->count; i > 0; i--) {
        if (buffer->spans[i - 1].end > now.device)
            return false;
    }
    return true;
}

static void fill_in_times(struct buffer *buffer, struct moment now)
{
    for (size_t i = 0; i < buffer->count; i++) {
        CUpti_ActivityKernel10 *record = &buffer->records[i].kernel;

        if (record->end || buffer->spans[i].end > now.device)
            continue;
        record->start = on_host(buffer->spans[i].start, now);
        record->end = on_host(buffer->spans[i].end, now);
        if (stand_in_cupti_has("nonsense") && record->correlationId % 2)
            record->end = record->correlationId % 4 == 1 ? record->start - 1 : UINT64_MAX / 2;
    }
}

enum flush { ONLY_FULL, DEFAULT, FORCED };

/* The header does not say when a finished record in a buffer that is withheld gets its times. */
static void deliver(enum flush flush)
{
    struct buffer *ready = NULL;

    pthread_mutex_lock(&flushing);
    pthread_mutex_lock(&mutex);

    struct moment now = read_both_clocks();
    for (struct buffer **link = &buffers, *buffer; (buffer = *link);) {
        bool goes = flush == FORCED || (is_complete(buffer, now) &&
                                        (flush == DEFAULT || buffer->count == buffer->capacity));

        if (goes || !stand_in_cupti_has("fills_late"))
            fill_in_times(buffer, now);
        if (goes) {
            *link = buffer->next;
            buffer->next = ready;
            ready = buffer;
        } else {
            link = &buffer->next;
        }
    }
    pthread_mutex_unlock(&mutex);
    for (struct buffer *buffer; (buffer = ready); free(buffer->spans), free(buffer)) {
        ready = buffer->next;
        complete(NULL, 0, (uint8_t *)buffer->records, buffer->size,
                 buffer->count * sizeof(union record));
    }
    pthread_mutex_unlock(&flushing);
}

static bool add_buffer(void)
{
    size_t size = 0, most = 0, fit;
    uint8_t *records = NULL;

    if (request)
        request(&records, &size, &most);
    if (!records || !(fit = size / sizeof(union record)))
        return false;
    device_require((uintptr_t)records % 8 == 0, "a buffer is not aligned");

    struct buffer *buffer = malloc(sizeof *buffer);
    *buffer = (struct buffer){
        buffers, memset(records, 0, size),       calloc(fit, sizeof(struct span)), size,
        0,       most && most < fit ? most : fit};
    buffers = buffer;
    return true;
}

static void add_record(const union record *record, const struct operation *operation)
{
    bool filled = false;

    if (!kinds[record->any.kind])
        return;
    pthread_mutex_lock(&mutex);
    recorded++;
    if (stand_in_cupti_has("drops") ||
        !((buffers && buffers->count < buffers->capacity) || add_buffer())) {
        dropped++;
    } else {
        buffers->records[buffers->count] = *record;
        buffers->spans[buffers->count] = operation->span;
        filled = ++buffers->count == buffers->capacity;
    }
    pthread_mutex_unlock(&mutex);

    /* In place of CUPTI's own thread, which returns buffers that are full and complete. */
    if (filled)
        deliver(ONLY_FULL);
}

/* The record is kept off the stack, where it would count as the tracer's use of it. */
void stand_in_cupti_record(const struct operation *operation, uint32_t id)
{
    static __thread union record record __attribute__((tls_model("initial-exec")));

    if (operation->copy_kind == -1 && counts_faults) {
        describe_fault(&record, operation);
        add_record(&record, operation);
    }
    describe(&record, operation, id);
    add_record(&record, operation);
}

CUptiResult
cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig *counters,
                                           uint32_t count)
{
    bool faults = false;

    for (uint32_t i = 0; i < count; i++)
        faults |= counters[i].kind == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT;
    if (faults && stand_in_cupti_has("no_faults")) /* one of the errors in cupti_activity.h */
        return CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED_ON_DEVICE;
    counts_faults = faults;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags)
{
    if (!request)
        return CUPTI_ERROR_INVALID_OPERATION;
    if (stand_in_cupti_has("flush_blocks"))
        device_wait(UINT64_MAX);
    if (stand_in_cupti_has("flush_fails"))
        return CUPTI_ERROR_HARDWARE;

    /* The times are in device memory. No header says that fetching them is safe in a capture. */
    device_require_relaxed("a flush broke a capture");
    deliver(flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED ? FORCED : DEFAULT);

    /* Nor does any say that a buffer is asked for only when there is a record to put in it. */
    pthread_mutex_lock(&mutex);
    if (stand_in_cupti_has("asks_early") && !buffers)
        add_buffer();
    pthread_mutex_unlock(&mutex);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, CUpti_Activity **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + sizeof(union record) : buffer;

    if (next + sizeof(union record) > buffer + used)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)next;
    return (*record)->kind ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_KIND;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    CUptiResult result =
        stand_in_cupti_has("no_activity") ? CUPTI_ERROR_NOT_COMPATIBLE : stand_in_cupti_attach();

    pthread_mutex_lock(&mutex);
    first = first.device ? first : read_both_clocks();
    pthread_mutex_unlock(&mutex);
    kinds[kind] = result == CUPTI_SUCCESS;
    return result;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc function)
{
    if (!function)
        return CUPTI_ERROR_INVALID_PARAMETER;
    pthread_mutex_lock(&mutex);
    timestamp = function;
    first = read_both_clocks();
    pthread_mutex_unlock(&mutex);
    return CUPTI_SUCCESS;
}

void stand_in_cupti_forget_activity(void)
{
    pthread_mutex_lock(&mutex);
    for (int kind = 0; kind < CUPTI_ACTIVITY_KIND_COUNT; kind++)
        kinds[kind] = false;
    buffers = NULL;
    request = NULL;
    timestamp = NULL;
    first = (struct moment){0};
    pthread_mutex_unlock(&mutex);
}

SIMPLE(cuptiGetTimestamp, (uint64_t * time), *time = host_now())
SIMPLE(cuptiActivityRegisterCallbacks,
       (CUpti_BuffersCallbackRequestFunc wanted, CUpti_BuffersCallbackCompleteFunc done),
       request = wanted;
       complete = done)
SIMPLE(cuptiActivityDisable, (CUpti_ActivityKind kind), kinds[kind] = false)
SIMPLE(cuptiActivityGetNumDroppedRecords, (CUcontext context, uint32_t stream, size_t *count),
       *count = atomic_exchange(&dropped, 0))
/* NOLINTEND(misc-unused-parameters) */
