/* Calling HIP without the program's noticing, and telling its devices apart. */
#include "backends/hip/runtime.h"

#include "capture/device_identity.h"
#include "capture/table.h"
#include "capture/tap.h"
#include "session/sys.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define hip ht_hip_real

struct ht_hip_runtime ht_hip_runtime;

static struct device {
    char name[128], address[16];
    struct hipUUID uuid;
    _Atomic bool described;
} * devices;

/* From a node of the kernel driver to HIP's number for it, each plus one. */
static struct ht_table nodes;
#define UNKNOWN_NODE UINTPTR_MAX

enum { OUTSIDE, INSIDE, INSIDE_WITH_ERROR };
static __thread uint8_t bracket __attribute__((tls_model("initial-exec")));

int ht_hip_enter(void)
{
    int outer = bracket;

    bracket = INSIDE;
    if (!hip.hipPeekAtLastError || hip.hipPeekAtLastError() != hipSuccess)
        bracket = INSIDE_WITH_ERROR;
    return outer;
}

/*
 * HIP 7 keeps an error until it is fetched, and "not ready" is none. It also keeps the result of
 * the very last call for hipExtGetLastError, so ours end with a success (hip_internal.hpp).
 */
void ht_hip_leave(int state)
{
    if (bracket == INSIDE)
        hip.hipGetLastError();
    if (hip.hipRuntimeGetVersion)
        hip.hipRuntimeGetVersion(&(int){0});
    bracket = (uint8_t)state;
}

bool ht_hip_call_is_ours(void)
{
    return bracket != OUTSIDE;
}

bool ht_hip_error_is_unfetched(void)
{
    return bracket == INSIDE_WITH_ERROR;
}

static void survey(void)
{
    int count = 0;

    if (!hip.hipRuntimeGetVersion || !hip.hipGetDeviceCount || !hip.hipGetStreamDeviceId)
        return;
    hip.hipRuntimeGetVersion(&ht_hip_runtime.version);
    if (hip.hipGetDeviceCount(&count) != hipSuccess || count <= 0 ||
        !(devices = ht_keep((size_t)count * sizeof *devices)))
        return;
    for (int number = 0; number < count; number++) {
        struct device *device = &devices[number];

        if (hip.hipDeviceGetName)
            hip.hipDeviceGetName(device->name, sizeof device->name - 1, number);
        if (hip.hipDeviceGetPCIBusId)
            hip.hipDeviceGetPCIBusId(device->address, sizeof device->address - 1, number);
        if (hip.hipDeviceGetUuid)
            hip.hipDeviceGetUuid(&device->uuid, number);
    }
    ht_hip_runtime.device_count = (uint32_t)count;
}

void ht_hip_survey(void)
{
    static pthread_once_t surveyed = PTHREAD_ONCE_INIT;

    pthread_once(&surveyed, survey);
}

/* hipGetStreamDeviceId would take hipStreamLegacy for an address (hip_intercept.cpp). */
int ht_hip_stream_device(uintptr_t stream)
{
    int device = hip.hipGetStreamDeviceId
                     ? hip.hipGetStreamDeviceId(stream <= HT_PER_THREAD(0) ? 0 : stream)
                     : -1;

    return (uint32_t)device < ht_hip_runtime.device_count ? device : -1;
}

int ht_hip_switch_device(int device)
{
    int current = ht_hip_stream_device(0);

    if (device >= 0 && device != current)
        hip.hipSetDevice(device);
    return current;
}

static unsigned long property(const char *text, const char *key)
{
    const char *line = strstr(text, key);

    return line ? strtoul(line + strlen(key), NULL, 10) : 0;
}

/* HIP makes a device's PCI address from these two properties of its node (rocdevice.cpp). */
static uintptr_t find_node(uint32_t node)
{
    char path[80], text[2048], address[32];

    snprintf(path, sizeof path, "/sys/class/kfd/kfd/topology/nodes/%u/properties", node);
    if (ht_read_file(path, text, sizeof text) <= 0)
        return UNKNOWN_NODE;

    unsigned long location = property(text, "\nlocation_id ");
    uintptr_t found = UNKNOWN_NODE;
    snprintf(address, sizeof address, "%04lx:%02lx:%02lx.%lx", property(text, "\ndomain "),
             location >> 8 & 0xff, location >> 3 & 0x1f, location & 7);
    for (uint32_t number = 0; number < ht_hip_runtime.device_count; number++) {
        if (strcmp(devices[number].address, address) != 0)
            continue;
        /* The partitions of one GPU may all have its address. */
        if (found != UNKNOWN_NODE)
            return UNKNOWN_NODE;
        found = number + 1;
    }
    return found;
}

uint32_t ht_hip_node_device(uint32_t node, uint32_t expected)
{
    uintptr_t found = ht_table_get(&nodes, (uintptr_t)node + 1);

    if (!found) {
        found = find_node(node);
        ht_table_put(&nodes, (uintptr_t)node + 1, found);
    }
    return found == UNKNOWN_NODE ? expected : (uint32_t)found - 1;
}

static void describe(uint32_t number)
{
    const struct device *device = &devices[number];
    const char *own_mask = getenv("HIP_VISIBLE_DEVICES");
    struct ht_device_identity identity = {
        .api = "hip",
        .number = number,
        .name = device->name,
        .address = device->address,
        /* HIP reads CUDA's variable where its own is empty (rocdevice.cpp). */
        .masks = {own_mask && *own_mask ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES",
                  "ROCR_VISIBLE_DEVICES"},
    };

    /* The UUID is the 16 digits after "GPU-". Every GPU with no unique id has "XX" there. */
    if (!memchr(device->uuid.bytes, 0, sizeof identity.uuid))
        memcpy(identity.uuid, device->uuid.bytes, sizeof identity.uuid);
    ht_device_describe(&identity);
}

static void describe_once(uint32_t number)
{
    static struct ht_lock describing;
    struct device *device = &devices[number];

    if (!device->described && ht_lock(&describing)) {
        if (!device->described)
            describe(number);
        device->described = true;
        ht_unlock(&describing);
    }
}

void ht_hip_report(const struct ht_gpu_work *work, const struct ht_gpu_place *place,
                   const struct ht_launch *launch, const struct ht_device_times *times)
{
    describe_once(place->device);
    HT_GPU_EMIT(hip, work, place, launch, times);
}

/* Whether a tool wants to know where allocations lie. If so, the devices are surveyed. */
static bool agents_wanted(void)
{
    if (!ht_taps_want_detail(HT_DETAIL_AGENTS))
        return false;

    int state = ht_hip_enter();
    ht_hip_survey();
    ht_hip_leave(state);
    return true;
}

static void tell_device(int device)
{
    bool known = (uint32_t)device < ht_hip_runtime.device_count;

    if (known)
        describe_once((uint32_t)device);
    ht_taps_allocated(known ? device : HT_AGENT_UNKNOWN);
}

void ht_hip_allocated(uintptr_t stream)
{
    if (agents_wanted())
        tell_device(ht_hip_stream_device(stream));
}

void ht_hip_allocated_at(hipMemLocationType type, int id)
{
    if (type >= hipMemLocationTypeHost && type <= hipMemLocationTypeHostNumaCurrent)
        ht_taps_allocated(HT_AGENT_HOST);
    else if (agents_wanted())
        tell_device(type == hipMemLocationTypeDevice ? id : -1);
}

/* A child cannot use the devices that its parent started, so there is nothing more to time. */
void ht_hip_runtime_forked(void)
{
    ht_hip_runtime.device_count = 0;
    nodes = (struct ht_table){0};
}
