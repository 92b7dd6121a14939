/* A stand-in for CUPTI, built against NVIDIA's header, with the newest form of each record. */
#include "cuda_tool.h"

#include <cupti.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define EPOCH UINT64_C(1700000000000000000)
#define DEVICE 1

union record {
    CUpti_Activity any;
    CUpti_ActivityKernel10 kernel;
    CUpti_ActivityMemcpy6 copy;
    CUpti_ActivityMemset4 fill;
    CUpti_ActivityUnifiedMemoryCounter3 migration;
};

static CUpti_CallbackFunc callback;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static bool domains[CUPTI_CB_DOMAIN_SIZE], kinds[CUPTI_ACTIVITY_KIND_COUNT], in_runtime;
static uint32_t correlation;

static struct {
    union record record;
    uint64_t end;
} waiting[4096];
static size_t waiting_count;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void notify(CUpti_CallbackDomain domain, CUpti_CallbackData data)
{
    data.correlationId = correlation;
    if (callback && domains[domain])
        callback(NULL, domain, 1, &data);
}

static void on_driver_call(void)
{
    correlation += !in_runtime;
    notify(CUPTI_CB_DOMAIN_DRIVER_API, (CUpti_CallbackData){.callbackSite = CUPTI_API_ENTER});
}

static void on_runtime_call(const char *name, const void *arguments, void *result)
{
    in_runtime = !result;
    correlation += in_runtime;
    notify(CUPTI_CB_DOMAIN_RUNTIME_API,
           (CUpti_CallbackData){.callbackSite = result ? CUPTI_API_EXIT : CUPTI_API_ENTER,
                                .functionName = name,
                                .functionParams = arguments,
                                .functionReturnValue = result});
}

#define TIMES .start = EPOCH + op->span.start, .end = EPOCH + op->span.end
#define COMMON TIMES, .deviceId = DEVICE, .correlationId = correlation

static union record describe(const struct operation *op)
{
    if (op->kernel)
        return (union record){.kernel = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, COMMON,
                                         .name = op->kernel, .gridX = (int)op->grid, .gridY = 1,
                                         .gridZ = 1, .blockX = (int)op->block, .blockY = 1,
                                         .blockZ = 1, .dynamicSharedMemory = (int)op->shared}};
    if (op->copy_kind > 0)
        return (union record){.copy = {CUPTI_ACTIVITY_KIND_MEMCPY, COMMON,
                                       .copyKind = (uint8_t)op->copy_kind, .bytes = op->bytes}};
    if (op->copy_kind == 0)
        return (union record){.fill = {CUPTI_ACTIVITY_KIND_MEMSET, COMMON, .bytes = op->bytes}};
    return (union record){
        .migration = {CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER, TIMES, .dstId = DEVICE,
                      .counterKind = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD,
                      .value = op->bytes}};
}

static void on_operation(const struct operation *operation)
{
    union record record = describe(operation);

    pthread_mutex_lock(&mutex);
    if (kinds[record.any.kind]) {
        device_require(waiting_count < sizeof waiting / sizeof *waiting, "too much is in flight");
        waiting[waiting_count].record = record;
        waiting[waiting_count++].end = operation->span.end;
    }
    pthread_mutex_unlock(&mutex);
}

CUptiResult cuptiActivityFlushAll(uint32_t flags)
{
    size_t size, most, used = 0, kept = 0;
    uint8_t *buffer;

    if (!request)
        return CUPTI_ERROR_NOT_INITIALIZED;
    request(&buffer, &size, &most);
    pthread_mutex_lock(&mutex);
    device_require((uintptr_t)buffer % 8 == 0, "a buffer is not aligned");
    for (size_t i = 0; i < waiting_count; i++) {
        bool ended = waiting[i].end <= device_now();

        if (!ended && !(flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED)) {
            waiting[kept++] = waiting[i];
            continue;
        }
        if (!ended && waiting[i].record.any.kind == CUPTI_ACTIVITY_KIND_MEMCPY)
            waiting[i].record.copy.end = 0;
        else if (!ended)
            waiting[i].record.kernel.end = 0;
        device_require(used + sizeof(union record) <= size, "a buffer is too small");
        memcpy(buffer + used, &waiting[i].record, sizeof(union record));
        used += sizeof(union record);
    }
    waiting_count = kept;
    pthread_mutex_unlock(&mutex);
    complete(NULL, 0, buffer, size, used);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, CUpti_Activity **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + sizeof(union record) : buffer;

    *record = (CUpti_Activity *)next;
    return next < buffer + used ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

/* NOLINTBEGIN(misc-unused-parameters) */
#pragma GCC diagnostic ignored "-Wunused-parameter"

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc function, void *data)
{
    if (callback || getenv("STAND_IN_CUPTI_TAKEN"))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    callback = function;
    *handle = (CUpti_SubscriberHandle)&callback;
    stand_in_tool = (struct tool){on_driver_call, on_runtime_call, on_operation};
    return CUPTI_SUCCESS;
}

#define SIMPLE(name, parameters, ...)                                                              \
    CUptiResult name parameters                                                                    \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
        return CUPTI_SUCCESS;                                                                      \
    }

SIMPLE(cuptiUnsubscribe, (CUpti_SubscriberHandle handle), callback = NULL,
       memset(domains, 0, sizeof domains))
SIMPLE(cuptiEnableDomain, (uint32_t on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain),
       domains[domain] = on)
SIMPLE(cuptiGetTimestamp, (uint64_t * ns), *ns = EPOCH + device_now())
SIMPLE(cuptiActivityRegisterCallbacks,
       (CUpti_BuffersCallbackRequestFunc first, CUpti_BuffersCallbackCompleteFunc second),
       request = first, complete = second)
SIMPLE(cuptiActivityEnable, (CUpti_ActivityKind kind), kinds[kind] = true)
SIMPLE(cuptiActivityDisable, (CUpti_ActivityKind kind), kinds[kind] = false)
SIMPLE(cuptiActivityGetNumDroppedRecords, (CUcontext context, uint32_t stream, size_t *dropped),
       *dropped = 0)
SIMPLE(cuptiActivityConfigureUnifiedMemoryCounter,
       (CUpti_ActivityUnifiedMemoryCounterConfig * counters, uint32_t count), )
/* NOLINTEND(misc-unused-parameters) */
