/* A stand-in for HIP's errors, devices, streams and events. Files named are in hipamd/src. */
#include "hip_api.h"

#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* NOLINTBEGIN(misc-unused-parameters) */

#define DRIFT 1.001

struct ihipEvent_t {
    int device;
    uint64_t at; /* 0 until it is recorded */
    hipStream_t stream;
};

__thread int current_device = -1;
static __thread hipError_t last_error, last_result;
static __thread hipStreamCaptureMode capture_mode;

/* The first are the devices' default streams. */
static struct ihipStream_t streams[32] = {{0, .live = true}, {1, .live = true}};
static _Atomic int stream_count = DEVICES;
static pthread_key_t own_stream;

/* Few enough that a tracer which never reuses events runs out. */
static struct ihipEvent_t events[1024];
static _Atomic unsigned event_count;

/* A stream waits for its work as it ends (HostQueue::terminate in rocclr). */
static void destroy(void *pointer)
{
    hipStream_t stream = pointer;

    await_completion(stream);
    stream->live = false;
}

/* The real one starts HSA, which loads its tools. STAND_IN_HSA names a library to do that with. */
static void start(void)
{
    const char *hsa = getenv("STAND_IN_HSA");

    pthread_key_create(&own_stream, destroy);
    if (hsa)
        ((int (*)(void))dlsym(dlopen(hsa, RTLD_NOW), "hsa_init"))();
}

static struct api_phases *phases_of(struct api_call *call)
{
    size_t size = API_DATA_SIZE(version()) + (has_fault("larger call data") ? 256 : 0);

    return (struct api_phases *)((char *)call->data + size);
}

/* hip_prof_api.h leaves the data unset. Here it is spoilt, unless a test wants it left alone. */
void api_begin(struct api_call *call, const char *name)
{
    static pthread_once_t started = PTHREAD_ONCE_INIT;

    pthread_once(&started, start);
    current_device = current_device < 0 ? 0 : current_device;
    if (!has_fault("larger call data"))
        memset(call->data, 0x5a, sizeof call->data);

    tracer_callback *report = report_activity;
    uint32_t id = (uint32_t)strlen(name);
    call->traced = report && report(DOMAIN_API, id, call->data) == 0;
    if (call->traced)
        correlation_id = call->data[0];
    if (call->traced && phases_of(call)->enter)
        phases_of(call)->enter(id, call->data);
}

static void end_tracing(struct api_call *call)
{
    if (call->traced && phases_of(call)->exit)
        phases_of(call)->exit(0, call->data);
    if (call->traced)
        correlation_id = 0;
}

/* Before HIP 7 every result becomes the last error. From then on only a true error does. */
hipError_t api_end(struct api_call *call, hipError_t result)
{
    end_tracing(call);
    last_result = result;
    if (version() < 70000000 || (result != hipSuccess && result != hipErrorNotReady))
        last_error = result;
    return result;
}

static hipError_t fetch(hipError_t *error)
{
    struct api_call call;
    hipError_t result = *error;

    api_begin(&call, "hipGetLastError");
    end_tracing(&call);
    *error = hipSuccess;
    return result;
}

hipError_t hipGetLastError(void)
{
    return fetch(&last_error);
}

hipError_t hipExtGetLastError(void)
{
    return fetch(version() < 70000000 ? &last_error : &last_result);
}

const char *hipGetErrorName(hipError_t error)
{
    return error == hipErrorOutOfMemory ? "hipErrorOutOfMemory" : "hipErrorUnknown";
}

void hipRegisterTracerCallback(tracer_callback *callback)
{
    report_activity = callback;
}

/* The same, as a tool reaches it that a tracer cannot see. */
void register_unseen(tracer_callback *callback) __attribute__((alias("hipRegisterTracerCallback")));

API(hipPeekAtLastError, (void), last_error)
API(hipProfilerStart, (void), hipErrorNotSupported)
API(hipProfilerStop, (void), hipErrorNotSupported)
SUCCEEDS(hipRuntimeGetVersion, (int *number), *number = version())
SUCCEEDS(hipGetDeviceCount, (int *count), *count = DEVICES)
SUCCEEDS(hipGetDevice, (int *device), *device = current_device)
SUCCEEDS(hipSetDevice, (int device), current_device = device)

/* Nothing touches this memory, so each size has an address of its own. */
#define MEMORY(size) ((void *)((uintptr_t)(size) << 32))
SUCCEEDS(hipMalloc, (void **address, size_t size), *address = MEMORY(size))
SUCCEEDS(hipMallocAsync, (void **address, size_t size, hipStream_t stream), *address = MEMORY(size))
SUCCEEDS(hipHostMalloc, (void **address, size_t size, unsigned flags), *address = MEMORY(size))
SUCCEEDS(hipMallocManaged, (void **address, size_t size, unsigned flags), *address = MEMORY(size))

SUCCEEDS(hipDeviceGetName, (char *name, int size, int device),
         snprintf(name, (size_t)size, "Stand-in MI %d", device))
SUCCEEDS(hipDeviceGetPCIBusId, (char *address, int size, int device),
         snprintf(address, (size_t)size, "0001:%02x:00.0", 0xc1 + device))

/* The second GPU has no unique id (hsa_agent_get_info in ROCR). */
SUCCEEDS(hipDeviceGetUuid, (hipUUID * uuid, int device),
         memcpy(uuid->bytes, device ? (char[16]){"XX"} : "0123456789abcdef", sizeof uuid->bytes))

/* hip_device_runtime.cpp looks the name up in its own library. */
static hipError_t look_up(const char *name, void **address, bool per_thread)
{
    void *library = dlopen("libamdhip64.so.5", RTLD_NOW | RTLD_NOLOAD);
    char own_name[64];

    snprintf(own_name, sizeof own_name, "%s%s", name, per_thread ? "_spt" : "");
    *address = dlsym(library, own_name);
    return *address ? hipSuccess : hipErrorInvalidValue;
}

API(hipGetDriverEntryPoint,
    (const char *name, void **address, unsigned long long flags, int *status),
    look_up(name, address, flags == ENTRY_POINT_PER_THREAD))

static hipStream_t new_stream(void)
{
    hipStream_t stream = &streams[stream_count++];

    *stream = (struct ihipStream_t){current_device, .live = true};
    return stream;
}

/* hip::isValid and getStreamPerThread in hip_stream.cpp. */
hipStream_t stream_of(hipStream_t handle)
{
    if (!handle || handle == STREAM_LEGACY)
        return &streams[current_device];
    if (handle == hipStreamPerThread && !pthread_getspecific(own_stream))
        pthread_setspecific(own_stream, new_stream());
    if (handle == hipStreamPerThread)
        return pthread_getspecific(own_stream);
    return handle >= streams && handle < streams + stream_count && handle->live ? handle : NULL;
}

/* hip_intercept.cpp. It is no API call: it starts nothing, and sets no error. */
int hipGetStreamDeviceId(hipStream_t handle)
{
    require(handle != STREAM_LEGACY, "hipStreamLegacy was taken for an address");
    return !handle ? current_device : stream_of(handle) ? stream_of(handle)->device : -1;
}

static void finish(hipStream_t stream)
{
    flush(stream, NULL, NULL);
    wait_until(stream->free_at);
}

static void on_each_stream(void (*action)(hipStream_t stream))
{
    for (hipStream_t stream = streams; stream < streams + stream_count; stream++) {
        if (stream->live && stream->device == current_device)
            action(stream);
    }
}

static void reset(hipStream_t stream)
{
    await_completion(stream);
    stream->live = stream < streams + DEVICES;
}

static hipError_t is_capturing(hipStream_t handle, hipStreamCaptureStatus *status)
{
    for (int i = 0; i < stream_count && (!handle || handle == STREAM_LEGACY); i++) {
        if (streams[i].capture)
            return hipErrorStreamCaptureImplicit;
    }
    if (!stream_of(handle))
        return hipErrorContextIsDestroyed;
    *status = stream_of(handle)->capture ? hipStreamCaptureStatusActive : 0;
    return hipSuccess;
}

/* A query closes the batch, unless that ends with an event's marker. */
static hipError_t query_stream(hipStream_t stream)
{
    if (!stream)
        return hipErrorContextIsDestroyed;
    require(!stream->capture, "a query ended a capture");

    /* Stream::StreamCaptureOngoing. Every capture is taken to be in the global mode. */
    for (int i = 0; i < stream_count && stream >= streams + DEVICES; i++)
        require(!streams[i].capture || capture_mode == hipStreamCaptureModeRelaxed,
                "a query ended another stream's capture");
    while (has_fault("never answers"))
        pause();
    if (!stream->ends_with_event)
        flush(stream, NULL, NULL);
    return now() >= stream->free_at ? hipSuccess : hipErrorNotReady;
}

SUCCEEDS(hipStreamCreate, (hipStream_t * stream), *stream = new_stream())
SUCCEEDS(hipStreamDestroy, (hipStream_t stream), destroy(stream))
SUCCEEDS(hipStreamSynchronize, (hipStream_t stream), finish(stream_of(stream)))
SUCCEEDS(hipDeviceSynchronize, (void), on_each_stream(finish))
SUCCEEDS(hipDeviceReset, (void), on_each_stream(reset))
SUCCEEDS(hipStreamAddCallback,
         (hipStream_t stream, hipStreamCallback_t callback, void *data, unsigned flags),
         flush(stream_of(stream), callback, data))
SUCCEEDS(hipThreadExchangeStreamCaptureMode, (hipStreamCaptureMode * mode),
         hipStreamCaptureMode was = capture_mode;
         capture_mode = *mode, *mode = was)
API(hipStreamQuery, (hipStream_t stream), query_stream(stream_of(stream)))
API(hipStreamIsCapturing, (hipStream_t stream, hipStreamCaptureStatus *status),
    is_capturing(stream, status))

/* From here on, hip_event.cpp. Each record of an event with no flag flushes the caches. */
static hipError_t create_event(hipEvent_t *event, unsigned flags)
{
    if (flags && version() < 50600000)
        return hipErrorInvalidValue;
    if (has_fault("no events") || event_count >= sizeof events / sizeof *events)
        return hipErrorOutOfMemory;
    require(flags == EVENT_DISABLE_SYSTEM_FENCE || version() < 50600000,
            "an event for timing flushes the caches");
    *event = &events[event_count++];
    (*event)->device = current_device;
    return hipSuccess;
}

static hipError_t record_event(hipEvent_t event, hipStream_t handle)
{
    hipStream_t stream = stream_of(handle);

    require(handle != STREAM_LEGACY || version() >= 70000000,
            "hipStreamLegacy was taken for an address");
    if (!stream || stream->device != event->device)
        return hipErrorInvalidHandle;
    require(!stream->capture, "an event was added to a captured graph");
    event->stream = stream;
    event->at = enqueue_event_marker(stream);
    return hipSuccess;
}

static hipError_t query_event(hipEvent_t event)
{
    require(!event->stream->capture, "a query ended a capture");
    require(event->stream->live, "a query used a stream that was freed");
    return now() >= event->at ? hipSuccess : hipErrorNotReady;
}

static hipError_t elapsed(float *ms, hipEvent_t from, hipEvent_t to)
{
    if (has_fault("blocks"))
        wait_until(now() + 250000000);
    while (has_fault("never answers"))
        pause();
    if (!from->at || !to->at || from->device != to->device)
        return hipErrorInvalidHandle;
    if (now() < from->at || now() < to->at)
        return hipErrorNotReady;
    *ms = (float)((double)(int64_t)(to->at - from->at) * DRIFT / 1e6);
    if (has_fault("nonsense") && from != to)
        *ms = (from - events) % 4 ? NAN : 1e30F;
    return hipSuccess;
}

API(hipEventCreate, (hipEvent_t * event), create_event(event, 0))
API(hipEventCreateWithFlags, (hipEvent_t * event, unsigned flags), create_event(event, flags))
API(hipEventRecord, (hipEvent_t event, hipStream_t stream), record_event(event, stream))
API(hipEventQuery, (hipEvent_t event), query_event(event))
API(hipEventElapsedTime, (float *ms, hipEvent_t from, hipEvent_t to), elapsed(ms, from, to))
SUCCEEDS(hipEventSynchronize, (hipEvent_t event), wait_until(event->at))

/* NOLINTEND(misc-unused-parameters) */
