/* The stand-in's driver and devices: two cards, of which the second has two tiles. */
#include "driver.h"

#include <stddef.h>
#include <stdio.h>

/* The cards, and then the tiles. Only their addresses matter. */
static char driver, devices[4];

static ze_result_t init(ze_init_flags_t flags)
{
    return flags > 3 ? ZE_RESULT_ERROR_INVALID_ENUMERATION : ZE_RESULT_SUCCESS;
}

static ze_result_t enumerate(char *first, uint32_t available, uint32_t *count, void *handles)
{
    if (*count == 0)
        handles = NULL;
    if (*count == 0 || *count > available)
        *count = available;
    for (uint32_t i = 0; handles && i < *count; i++)
        ((void **)handles)[i] = first + i;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t driver_get(uint32_t *count, ze_driver_handle_t *handles)
{
    return enumerate(&driver, 1, count, handles);
}

static ze_result_t extension(ze_driver_handle_t handle, const char *name, void **address)
{
    require((char *)handle == &driver, "the driver is this one");
    *address = event_extension(name);
    if (!*address)
        *address = list_extension(name);
    if (!*address)
        *address = graph_extension(name);
    return *address ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

static bool is_set(const char *variable, const char *value)
{
    const char *given = getenv(variable);

    return given && strcmp(given, value) == 0;
}

/* driver/driver_handle.cpp, setupDevicesToExpose. The only mask known here leaves one tile. */
static ze_result_t device_get(ze_driver_handle_t handle, uint32_t *count, ze_device_handle_t *found)
{
    require((char *)handle == &driver, "the driver is this one");
    if (is_set("ZE_AFFINITY_MASK", "1.1"))
        return enumerate(devices + 3, 1, count, found);
    if (!is_set("ZE_FLAT_DEVICE_HIERARCHY", "FLAT"))
        return enumerate(devices, 2, count, found);
    found = *count ? found : NULL;
    enumerate(devices + 1, 3, count, found);
    if (found)
        found[0] = (ze_device_handle_t)devices;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t parts_get(ze_device_handle_t device, uint32_t *count, ze_device_handle_t *found)
{
    return enumerate(devices + 2, (char *)device == devices + 1 ? 2 : 0, count, found);
}

static uint8_t bus_of(ze_device_handle_t device)
{
    return (char *)device == devices ? 0x18 : 0x3a;
}

/* device/device.cpp, getPciProperties: a tile has its card's address. */
static ze_result_t pci_properties(ze_device_handle_t device, ze_pci_ext_properties_t *facts)
{
    ENTER;
    require(facts->stype == ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES, "stype is set");
    facts->address = (ze_pci_address_ext_t){.domain = 1, .bus = bus_of(device)};
    return ZE_RESULT_SUCCESS;
}

/* shared/source/device/device.cpp, generateUuidFromPciBusInfo: it ends in a tile's index plus 1. */
static ze_device_uuid_t uuid_of(ze_device_handle_t device)
{
    ptrdiff_t place = (char *)device - devices;

    return (ze_device_uuid_t){
        {0x86, 0x80, 0xd5, 0x0b, [6] = 1, [8] = bus_of(device), [15] = place > 1 ? place - 1 : 0}};
}

static ze_result_t device_properties(ze_device_handle_t device, ze_device_properties_t *facts)
{
    ENTER;
    bool in_hertz = facts->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;

    require(in_hertz || facts->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, "stype is set");
    *facts = (ze_device_properties_t){
        .stype = facts->stype,
        .pNext = facts->pNext,
        .type = ZE_DEVICE_TYPE_GPU,
        .timerResolution = in_hertz ? TICKS_PER_SECOND : 1000000000 / TICKS_PER_SECOND,
        .vendorId = 0x8086,
        .uuid = uuid_of(device),
        .timestampValidBits = 36,
        .kernelTimestampValidBits = kernel_clock_bits(),
    };
    snprintf(facts->name, sizeof facts->name, "Stand-in %td", (char *)device - devices);

    ze_eu_count_ext_t *units = facts->pNext;
    if (units && units->stype == ZE_STRUCTURE_TYPE_EU_COUNT_EXT)
        units->numTotalEUs = 448;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t queue_groups(ze_device_handle_t device, uint32_t *count,
                                ze_command_queue_group_properties_t *groups)
{
    (void)device;
    if (*count == 0)
        groups = NULL;
    if (*count == 0 || *count > 2)
        *count = 2;
    for (uint32_t i = 0; groups && i < *count; i++) {
        groups[i].flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
        if (i != COPY_GROUP)
            groups[i].flags |= ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
    }
    return ZE_RESULT_SUCCESS;
}

static ze_result_t global_timestamps(ze_device_handle_t device, uint64_t *host, uint64_t *ticks)
{
    ENTER;
    (void)device;
    *host = 1;
    *ticks = device_ticks() & ((UINT64_C(1) << 36) - 1);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t sysman_state(zes_device_handle_t device, zes_device_state_t *state)
{
    (void)device;
    state->reset = ZES_RESET_REASON_FLAG_WEDGED;
    state->repaired = ZES_REPAIR_STATUS_PERFORMED;
    return ZE_RESULT_SUCCESS;
}

void fill_devices(ze_dditable_t *core, zes_dditable_t *sysman)
{
    core->Global.pfnInit = init;
    core->Driver.pfnGet = driver_get;
    core->Driver.pfnGetExtensionFunctionAddress = extension;
    core->Device.pfnGet = device_get;
    core->Device.pfnGetSubDevices = parts_get;
    core->Device.pfnGetProperties = device_properties;
    core->Device.pfnGetCommandQueueGroupProperties = queue_groups;
    core->Device.pfnGetGlobalTimestamps = global_timestamps;
    sysman->Device.pfnGetState = sysman_state;
    core->Device.pfnPciGetPropertiesExt = pci_properties;
}
