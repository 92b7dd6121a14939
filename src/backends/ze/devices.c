/* Devices and their tiles: the number of each, its clock's rate, and which hardware it is. */
#include "backends/ze/state.h"
#include "capture/device_identity.h"
#include "capture/tap.h"

#include <stdio.h>

#define MAX_HANDLES 64
#define MAX_DEVICES 256
#define INTEL 0x8086

/* A lower rate means that the driver answered in nanoseconds a tick, as before version 1.2. */
#define MIN_TICKS_PER_SECOND 10000

/* The drivers' devices, and then their sub-devices. An item's index is the device's number. */
static struct {
    struct {
        ze_device_handle_t handle;
        uint16_t parent, index; /* of a sub-device */
    } items[MAX_DEVICES];
    uint32_t count, whole_count;
} all;

static void list_devices(ze_result_t (*get)(uintptr_t, uint32_t *, ze_device_handle_t *),
                         uintptr_t owner, uint32_t parent)
{
    ze_device_handle_t found[MAX_HANDLES];
    uint32_t count = MAX_HANDLES;

    if (get(owner, &count, found))
        return;
    for (uint32_t i = 0; i < HT_MIN(count, MAX_HANDLES) && all.count < MAX_DEVICES; i++) {
        all.items[all.count].handle = found[i];
        all.items[all.count].parent = (uint16_t)parent;
        all.items[all.count++].index = (uint16_t)i;
    }
}

/* A device that no driver lists comes after them all. */
static uint32_t number_of(ze_device_handle_t device)
{
    ze_driver_handle_t drivers[MAX_HANDLES];
    uint32_t driver_count = MAX_HANDLES;

    all.count = 0;
    if (ht_ze_real.zeDriverGet(&driver_count, drivers))
        driver_count = 0;
    for (uint32_t i = 0; i < HT_MIN(driver_count, MAX_HANDLES); i++)
        list_devices(ht_ze_real.zeDeviceGet, drivers[i], 0);
    all.whole_count = all.count;
    for (uint32_t number = 0; number < all.count; number++) {
        if (all.items[number].handle == device)
            return number;
        list_devices(ht_ze_real.zeDeviceGetSubDevices, all.items[number].handle, number);
    }
    return all.count + (uint32_t)ht_ze.devices.count;
}

/*
 * Which part of its card a device is. Under the flat hierarchy, or a mask that leaves one tile, a
 * tile passes for a whole device. Intel's UUID still ends in the tile's index plus one
 * (compute-runtime, shared/source/device/device.cpp), so a tile is the same part however it is
 * seen.
 */
static void write_part(char *text, size_t size, uint32_t number,
                       const struct ze_device_properties_t *facts)
{
    bool is_sub_device = number >= all.whole_count && number < all.count;
    uint32_t parent = is_sub_device ? all.items[number].parent : 0;
    bool is_nested = is_sub_device && parent >= all.whole_count;
    unsigned tile = facts->vendorId == INTEL && facts->type == ZE_DEVICE_TYPE_GPU
                        ? facts->uuid_id[sizeof facts->uuid_id - 1]
                        : 0;

    if (is_nested)
        snprintf(text, size, "%u.%u", all.items[parent].index, all.items[number].index);
    else if (tile || is_sub_device)
        snprintf(text, size, "%u", tile ? tile - 1 : all.items[number].index);
}

static void describe(const struct ht_ze_device *device, const struct ze_device_properties_t *facts)
{
    struct ze_pci_ext_properties_t pci = {.stype = ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES};
    char address[40] = "", part[16] = "";
    struct ht_device_identity identity = {.api = "ze",
                                          .number = device->number,
                                          .name = facts->name,
                                          .address = address,
                                          .part = part,
                                          .masks = {"ZE_AFFINITY_MASK"}};

    memcpy(identity.uuid, facts->uuid_id, sizeof identity.uuid);
    if (!ht_ze_real.zeDevicePciGetPropertiesExt(device->handle, &pci))
        snprintf(address, sizeof address, "%04x:%02x:%02x.%x", pci.address_domain, pci.address_bus,
                 pci.address_device, pci.address_function);
    write_part(part, sizeof part, device->number, facts);
    ht_ze_emit_device_name(device->number, device->handle, facts->name);
    ht_device_describe(&identity);
}

/* Kernels' stamps are placed by the global counter, so only the bits that both have can be used. */
static uint64_t counter_mask(const struct ze_device_properties_t *facts)
{
    uint32_t bits = HT_MIN(facts->kernelTimestampValidBits, 64);

    if (facts->timestampValidBits)
        bits = HT_MIN(bits, facts->timestampValidBits);
    return UINT64_MAX >> (64 - bits);
}

struct ht_ze_device *ht_ze_device(ze_device_handle_t handle)
{
    struct ht_ze_device *device = (struct ht_ze_device *)ht_table_get(&ht_ze.devices, handle);

    if (device)
        return device;

    /* With this type, timerResolution is in ticks a second, not in whole nanoseconds a tick. */
    struct ze_device_properties_t facts = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2};
    ze_result_t result = ht_ze_real.zeDeviceGetProperties(handle, &facts);
    if (result || facts.timerResolution < MIN_TICKS_PER_SECOND || !facts.kernelTimestampValidBits) {
        HT_ZE_WARN("a device does not describe its clock (result 0x%x); its work is not timed",
                   result);
        return NULL;
    }
    device = ht_keep(sizeof *device);
    if (!device)
        return NULL;
    device->handle = handle;
    device->number = number_of(handle);
    device->ticks_per_second = facts.timerResolution;
    device->mask = counter_mask(&facts);
    ht_table_put(&ht_ze.devices, handle, (uintptr_t)device);
    facts.name[sizeof facts.name - 1] = '\0';
    describe(device, &facts);
    return device;
}

void ht_ze_allocated(ze_device_handle_t handle)
{
    const struct ht_ze_device *device = NULL;

    if (ht_taps_want_detail(HT_DETAIL_AGENTS) && ht_ze_enter()) {
        device = ht_ze_device(handle);
        ht_ze_leave();
    }
    ht_taps_allocated(device ? (int32_t)device->number : HT_AGENT_UNKNOWN);
}
