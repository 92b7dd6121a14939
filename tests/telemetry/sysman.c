/*
 * A stand-in for Level Zero Sysman, built against Intel's header: one device with two tiles. Each
 * handle is a number from 1. Power has a domain for each tile and then one for the whole card.
 */
#include <level_zero/zes_api.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition)                                                                         \
    if (!(condition))                                                                              \
    return ZE_RESULT_ERROR_INVALID_ARGUMENT
#define IS(argument, type) ((argument)->stype == ZES_STRUCTURE_TYPE_##type && !(argument)->pNext)
#define NUMBER(handle) ((uintptr_t)(handle))
#define STEP_MICROSECONDS 1000

static bool started;

static ze_result_t list(uint32_t available, uint32_t *count, void *handles)
{
    if (!started)
        return ZE_RESULT_ERROR_UNINITIALIZED;
    if (!*count || *count > available)
        *count = available;
    for (uintptr_t i = 0; handles && i < *count; i++)
        ((uintptr_t *)handles)[i] = i + 1;
    return ZE_RESULT_SUCCESS;
}

static bool has_legacy_switch(void)
{
    const char *value = getenv("ZES_ENABLE_SYSMAN");

    return value && strcmp(value, "1") == 0;
}

#ifdef HAS_ZES_INIT
#define STARTING(name) zes##name
#else
#define STARTING(name) ze##name
#endif

ze_result_t STARTING(Init)(uint32_t flags)
{
    REQUIRE(flags == 0);
#ifdef HAS_ZES_INIT
    started = !has_legacy_switch();
#else
    started = has_legacy_switch();
#endif
    return started ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNINITIALIZED;
}

ze_result_t STARTING(DriverGet)(uint32_t *count, ze_driver_handle_t *drivers)
{
    return list(1, count, drivers);
}

ze_result_t STARTING(DeviceGet)(ze_driver_handle_t driver, uint32_t *count,
                                ze_device_handle_t *devices)
{
    REQUIRE(NUMBER(driver) == 1);
    return list(1, count, devices);
}

ze_result_t zesDeviceGetProperties(zes_device_handle_t device, zes_device_properties_t *it)
{
    REQUIRE(NUMBER(device) == 1 && IS(it, DEVICE_PROPERTIES));
    strcpy(it->core.name, "Stand-in Max");
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesDevicePciGetProperties(zes_device_handle_t device, zes_pci_properties_t *it)
{
    REQUIRE(NUMBER(device) == 1 && IS(it, PCI_PROPERTIES));
    it->address = (zes_pci_address_t){.domain = 0, .bus = 0x9A, .device = 3, .function = 1};
    return ZE_RESULT_SUCCESS;
}

#define LISTER(name, type, available)                                                              \
    ze_result_t name(zes_device_handle_t device, uint32_t *count, type handles[])                  \
    {                                                                                              \
        REQUIRE(NUMBER(device) == 1);                                                              \
        return list(available, count, handles);                                                    \
    }

LISTER(zesDeviceEnumPowerDomains, zes_pwr_handle_t, 3)
LISTER(zesDeviceEnumFrequencyDomains, zes_freq_handle_t, 3)
LISTER(zesDeviceEnumEngineGroups, zes_engine_handle_t, 3)
LISTER(zesDeviceEnumMemoryModules, zes_mem_handle_t, 3)

ze_result_t zesPowerGetProperties(zes_pwr_handle_t power, zes_power_properties_t *it)
{
    REQUIRE(IS(it, POWER_PROPERTIES));
    it->onSubdevice = NUMBER(power) < 3;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesPowerGetEnergyCounter(zes_pwr_handle_t power, zes_power_energy_counter_t *it)
{
    static uint64_t microseconds[4];
    uint64_t watts = NUMBER(power) < 3 ? 100 : 275;

    /* compute-runtime, sysman_os_power_imp.cpp: limits alone are enough for a card's domain. */
    if (getenv("SYSMAN_SPARSE") && NUMBER(power) == 3)
        return ZE_RESULT_ERROR_NOT_AVAILABLE;
    it->timestamp = microseconds[NUMBER(power)] += STEP_MICROSECONDS;
    it->energy = 123456789 + it->timestamp * watts;
    return getenv("SYSMAN_LOST") ? ZE_RESULT_ERROR_DEVICE_LOST : ZE_RESULT_SUCCESS;
}

ze_result_t zesFrequencyGetProperties(zes_freq_handle_t clock, zes_freq_properties_t *it)
{
    REQUIRE(IS(it, FREQ_PROPERTIES));
    it->type = NUMBER(clock) < 3 ? ZES_FREQ_DOMAIN_GPU : ZES_FREQ_DOMAIN_MEMORY;
    it->onSubdevice = NUMBER(clock) < 3;
    return ZE_RESULT_SUCCESS;
}

/* The memory's frequency is not known. */
ze_result_t zesFrequencyGetState(zes_freq_handle_t clock, zes_freq_state_t *it)
{
    REQUIRE(IS(it, FREQ_STATE));
    it->request = 9999;
    it->actual = NUMBER(clock) < 3 ? 1000 + 200 * (double)NUMBER(clock) : -1;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesEngineGetProperties(zes_engine_handle_t engine, zes_engine_properties_t *it)
{
    REQUIRE(IS(it, ENGINE_PROPERTIES));
    it->type = NUMBER(engine) < 3 ? ZES_ENGINE_GROUP_ALL : ZES_ENGINE_GROUP_COPY_SINGLE;
    it->onSubdevice = true;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesEngineGetActivity(zes_engine_handle_t engine, zes_engine_stats_t *it)
{
    static uint64_t microseconds[4];

    it->timestamp = microseconds[NUMBER(engine)] += STEP_MICROSECONDS;
    it->activeTime = 5000 + it->timestamp * NUMBER(engine) * 3 / 10;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesMemoryGetProperties(zes_mem_handle_t memory, zes_mem_properties_t *it)
{
    REQUIRE(IS(it, MEM_PROPERTIES));
    it->location = NUMBER(memory) < 3 ? ZES_MEM_LOC_DEVICE : ZES_MEM_LOC_SYSTEM;
    it->onSubdevice = NUMBER(memory) < 3;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesMemoryGetState(zes_mem_handle_t memory, zes_mem_state_t *it)
{
    REQUIRE(IS(it, MEM_STATE));
    it->size = UINT64_C(64) << 30;
    it->free = it->size - (NUMBER(memory) << 32);

    /* Linux's i915_drm.h, unallocated_size: a process without CAP_PERFMON is told the whole size.
     */
    if (getenv("SYSMAN_SPARSE"))
        it->free = it->size;
    return ZE_RESULT_SUCCESS;
}
