/* Devices and sub-devices: the number of each, and which hardware it is. */
#include "backends/opencl/queue.h"
#include "capture/device_identity.h"
#include "capture/tap.h"
#include "session/sys.h"
#include "session/text.h"

#include <stdio.h>
#include <unistd.h>

#define MAX_PLATFORMS 32
#define MAX_DEVICES 128
#define MAX_DEPTH 8
#define MAX_EXTENSIONS_SIZE ((size_t)64 << 10)
#define MAX_PCI_DOMAINS 64
#define INTEL 0x8086
#define TOPOLOGY_IS_PCI_AMD 1

/* NVIDIA's queries, which Khronos lacks, as in hwloc/opencl.h. A slot includes the function. */
enum { PCI_BUS_ID_NV = 0x4008, PCI_SLOT_ID_NV = 0x4009, PCI_DOMAIN_ID_NV = 0x400A };

struct pci_address {
    cl_uint domain, bus, device, function;
};

static struct ht_table devices;

/* How many devices have been numbered that no platform lists. */
static _Atomic uint32_t unlisted_count;

static bool ask(cl_device_id device, cl_uint name, size_t size, void *value)
{
    return !ht_opencl_real.clGetDeviceInfo(device, name, size, value, NULL);
}

/* Finds the device's place among those of all platforms, or else how many those are. */
static bool is_listed(cl_device_id device, uint32_t *number)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_device_id listed[MAX_DEVICES];
    cl_uint platform_count = 0;

    *number = 0;
    ht_opencl_real.clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count);
    for (cl_uint p = 0; p < HT_MIN(platform_count, MAX_PLATFORMS); p++) {
        cl_uint count = 0;

        ht_opencl_real.clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, MAX_DEVICES, listed,
                                      &count);
        for (cl_uint d = 0; d < HT_MIN(count, MAX_DEVICES); d++, ++*number) {
            if (listed[d] == device)
                return true;
        }
    }
    return false;
}

static struct ht_opencl_device *add(cl_device_id handle, uint32_t number,
                                    const struct ht_opencl_device *parent,
                                    struct ht_opencl_part part)
{
    struct ht_opencl_device *device = ht_keep(sizeof *device);

    if (!device)
        return NULL;
    device->number = number;
    device->root = parent ? parent->root : handle;
    device->root_number = parent ? parent->root_number : number;
    if (parent)
        device->part = part;
    ht_table_put(&devices, handle, (uintptr_t)device);
    return device;
}

static struct ht_opencl_device *find_or_add(cl_device_id handle, int depth)
{
    struct ht_opencl_device *device = (struct ht_opencl_device *)ht_table_get(&devices, handle);
    cl_device_id parent = 0;
    uint32_t number;

    if (device)
        return device;
    if (is_listed(handle, &number))
        return add(handle, number, NULL, (struct ht_opencl_part){0});
    if (depth < MAX_DEPTH && ask(handle, CL_DEVICE_PARENT_DEVICE, sizeof parent, &parent) && parent)
        device = find_or_add(parent, depth + 1);
    number += unlisted_count++;
    return add(handle, number, device, ht_opencl_part_unknown(number));
}

/* A released sub-device's handle may come back for another, so each gets a new record. */
void ht_opencl_partitioned(cl_device_id handle, const void *how, const cl_device_id *parts,
                           cl_uint room, const cl_uint *count)
{
    uint32_t listed_count;

    if (!how || !parts || !ht_process.config.device || !ht_opencl_usable())
        return;

    struct ht_opencl_device *parent = find_or_add(handle, 0);
    is_listed(0, &listed_count);
    for (cl_uint i = 0; parent && i < ht_opencl_filled(room, count); i++)
        add(parts[i], listed_count + unlisted_count++, parent,
            ht_opencl_part_of(&parent->part, how, i, parts[i]));
}

/* AMD's query leaves the domain out. Returns false if several have something at that address. */
static bool find_domain(struct pci_address *pci)
{
    unsigned found = 0;
    char path[64];

    for (cl_uint domain = 0; domain < MAX_PCI_DOMAINS; domain++) {
        snprintf(path, sizeof path, "/sys/bus/pci/devices/%04x:%02x:%02x.%x", domain, pci->bus,
                 pci->device, pci->function);
        if (access(path, F_OK) == 0 && !found++)
            pci->domain = domain;
    }
    return found <= 1;
}

/* A query's number may mean something else to a runtime that lacks its extension. */
static bool find_address(cl_device_id device, const char *extensions, struct pci_address *pci)
{
    struct {
        cl_uint type;
        uint8_t unused[17], bus, device, function;
    } amd;
    cl_uint slot;

    if (strstr(extensions, "cl_khr_pci_bus_info") &&
        ask(device, CL_DEVICE_PCI_BUS_INFO_KHR, sizeof *pci, pci))
        return true;
    if (strstr(extensions, "cl_nv_device_attribute_query") &&
        ask(device, PCI_DOMAIN_ID_NV, sizeof pci->domain, &pci->domain) &&
        ask(device, PCI_BUS_ID_NV, sizeof pci->bus, &pci->bus) &&
        ask(device, PCI_SLOT_ID_NV, sizeof slot, &slot)) {
        pci->device = slot >> 3;
        pci->function = slot & 7;
        return true;
    }
    if (strstr(extensions, "cl_amd_device_attribute_query") &&
        ask(device, CL_DEVICE_TOPOLOGY_AMD, sizeof amd, &amd) && amd.type == TOPOLOGY_IS_PCI_AMD) {
        *pci = (struct pci_address){0, amd.bus, amd.device, amd.function};
        return find_domain(pci);
    }
    return false;
}

static bool is_intel_gpu(cl_device_id device)
{
    cl_device_type type = 0;
    cl_uint vendor = 0;

    return ask(device, CL_DEVICE_VENDOR_ID, sizeof vendor, &vendor) && vendor == INTEL &&
           ask(device, CL_DEVICE_TYPE, sizeof type, &type) && type & CL_DEVICE_TYPE_GPU;
}

static void describe(const struct ht_opencl_device *device, cl_device_id handle)
{
    static const uint8_t no_uuid[16];
    char name[256] = "", address[40] = "", prefix[16] = "", part[16];
    struct ht_device_identity identity = {
        .api = "opencl", .number = device->number, .name = name, .address = address, .part = part};
    char *room = ht_map_memory(MAX_EXTENSIONS_SIZE);
    bool known = room && ask(device->root, CL_DEVICE_EXTENSIONS, MAX_EXTENSIONS_SIZE - 1, room);
    const char *extensions = known ? room : "";
    struct pci_address pci;

    ask(device->root, CL_DEVICE_NAME, sizeof name - 1, name);
    if (strstr(extensions, "cl_khr_device_uuid") &&
        !ask(handle, CL_DEVICE_UUID_KHR, sizeof identity.uuid, identity.uuid) &&
        !ask(device->root, CL_DEVICE_UUID_KHR, sizeof identity.uuid, identity.uuid))
        memset(identity.uuid, 0, sizeof identity.uuid);
    if (find_address(device->root, extensions, &pci))
        snprintf(address, sizeof address, "%04x:%02x:%02x.%x", pci.domain, pci.bus, pci.device,
                 pci.function);

    /* Where only its number tells a device from its twin, the device's parts need that too. */
    if (device->root != handle && !*address && !memcmp(identity.uuid, no_uuid, sizeof no_uuid))
        snprintf(prefix, sizeof prefix, "%u:", device->root_number);
    ht_opencl_part_spell(part, prefix, &device->part);

    /* As in Level Zero, a tile may be listed as a whole device, and only its UUID tells. */
    uint8_t last = identity.uuid[sizeof identity.uuid - 1];
    if (last && is_intel_gpu(device->root))
        snprintf(part, sizeof part, "%d", last - 1);
    if (room)
        ht_unmap(room, MAX_EXTENSIONS_SIZE);
    ht_opencl_emit_device_name(device->number, handle, name);
    ht_device_describe(&identity);
}

struct ht_opencl_device *ht_opencl_device(cl_device_id handle)
{
    struct ht_opencl_device *device = find_or_add(handle, 0);

    if (device && !atomic_exchange(&device->described, true))
        describe(device, handle);
    return device;
}

void ht_opencl_devices_forked(void)
{
    devices = (struct ht_table){0};
}

void ht_opencl_allocated(cl_device_id handle)
{
    if (!ht_taps_want_detail(HT_DETAIL_AGENTS))
        return;

    const struct ht_opencl_device *device =
        handle && ht_opencl_usable() ? ht_opencl_device(handle) : NULL;
    ht_taps_allocated(device ? (int32_t)device->number : HT_AGENT_UNKNOWN);
}

/* A buffer is its context's. Where that has several devices, the runtime does not say which. */
void ht_opencl_buffer_allocated(cl_mem buffer, cl_context context, cl_mem_flags flags)
{
    cl_device_id only = 0;

    if (!buffer || !ht_taps_want_detail(HT_DETAIL_AGENTS))
        return;
    if (flags & (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR)) {
        ht_taps_allocated(HT_AGENT_HOST);
        return;
    }

    size_t size = 0;
    if (ht_opencl_usable() &&
        !ht_opencl_real.clGetContextInfo(context, CL_CONTEXT_DEVICES, 0, NULL, &size) &&
        size == sizeof only)
        ht_opencl_real.clGetContextInfo(context, CL_CONTEXT_DEVICES, size, &only, NULL);
    ht_opencl_allocated(only);
}
