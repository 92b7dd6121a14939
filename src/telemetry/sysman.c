/* Intel devices' counters, from Level Zero Sysman. The structs are those of our model of it. */
#include "generated/ze.h"
#include "telemetry/source.h"

#include <stdio.h>

#define TITLE "Level Zero Sysman"
#define MAX_HANDLES 256

typedef uint32_t lister(void *parent, uint32_t *count, void **handles);
typedef uint32_t getter(void *handle, void *answer);

static struct {
    getter *device, *pci;
    lister *powers, *frequencies, *engines, *memories;
    getter *power, *frequency, *engine, *memory;
    getter *energy, *frequency_state, *activity, *memory_state;
} zes;

static const char *const function_names[] = {
    "zesDeviceGetProperties",        "zesDevicePciGetProperties", "zesDeviceEnumPowerDomains",
    "zesDeviceEnumFrequencyDomains", "zesDeviceEnumEngineGroups", "zesDeviceEnumMemoryModules",
    "zesPowerGetProperties",         "zesFrequencyGetProperties", "zesEngineGetProperties",
    "zesMemoryGetProperties",        "zesPowerGetEnergyCounter",  "zesFrequencyGetState",
    "zesEngineGetActivity",          "zesMemoryGetState",
};
_Static_assert(sizeof zes == sizeof function_names, "a name for each function");

/* What a counter is read from. A device with several tiles has one for each. */
struct part {
    void *handle;
    enum ht_counter counter;
    bool on_tile;
    uint64_t total, microseconds; /* at the last sample, where the counter is a rate */
};

struct device {
    char source[HT_SOURCE_NAME];
    HT_VECTOR(struct part) parts;
};

static HT_VECTOR(struct device) devices;

/* The loader says "uninitialised" when it has no driver. */
static bool gave(uint32_t result, const char *what)
{
    static bool warned;

    if (result && result != ZE_RESULT_ERROR_UNSUPPORTED_FEATURE &&
        result != ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS &&
        result != ZE_RESULT_ERROR_NOT_AVAILABLE && result != ZE_RESULT_ERROR_UNINITIALIZED &&
        !warned) {
        ht_warn("telemetry from " TITLE " is incomplete: error %#x when asked %s", result, what);
        warned = true;
    }
    return !result;
}

static uint32_t list(lister *function, void *parent, void *handles[MAX_HANDLES])
{
    uint32_t count = 0;

    if (!gave(function(parent, &count, NULL), "for a list") || !count)
        return 0;
    count = HT_MIN(count, MAX_HANDLES);
    return gave(function(parent, &count, handles), "for a list") ? HT_MIN(count, MAX_HANDLES) : 0;
}

/* A part that covers the whole device stands alone; else the tiles' parts are taken together. */
static void add_part(struct device *device, void *handle, enum ht_counter counter, bool on_tile)
{
    size_t kept = 0;

    HT_EACH (part, device->parts) {
        if (part->counter == counter && !part->on_tile && counter != HT_COUNTER_MEMORY)
            return;
    }
    HT_EACH (part, device->parts) {
        if (on_tile || part->counter != counter || !part->on_tile)
            device->parts.items[kept++] = *part;
    }
    device->parts.count = kept;
    HT_PUSH(device->parts, (struct part){handle, counter, on_tile, 0, 0});
}

/* Intel's driver also lists a domain that has only limits. It lists the widest domains first. */
static bool counts_energy(void *domain)
{
    struct zes_power_energy_counter_t unused;
    uint32_t result = zes.energy(domain, &unused);

    return result != ZE_RESULT_ERROR_UNSUPPORTED_FEATURE && result != ZE_RESULT_ERROR_NOT_AVAILABLE;
}

static void find_parts(struct device *device, void *handle)
{
    void *found[MAX_HANDLES];

    for (uint32_t i = 0, count = list(zes.powers, handle, found); i < count; i++) {
        struct zes_power_properties_t it = {.stype = ZES_STRUCTURE_TYPE_POWER_PROPERTIES};

        if (gave(zes.power(found[i], &it), "about power") && counts_energy(found[i]))
            add_part(device, found[i], HT_COUNTER_POWER, it.onSubdevice);
    }
    for (uint32_t i = 0, count = list(zes.frequencies, handle, found); i < count; i++) {
        struct zes_freq_properties_t it = {.stype = ZES_STRUCTURE_TYPE_FREQ_PROPERTIES};

        if (gave(zes.frequency(found[i], &it), "about a clock") &&
            (it.type == ZES_FREQ_DOMAIN_GPU || it.type == ZES_FREQ_DOMAIN_MEMORY))
            add_part(device, found[i],
                     it.type == ZES_FREQ_DOMAIN_GPU ? HT_COUNTER_CLOCK : HT_COUNTER_MEMORY_CLOCK,
                     it.onSubdevice);
    }
    for (uint32_t i = 0, count = list(zes.engines, handle, found); i < count; i++) {
        struct zes_engine_properties_t it = {.stype = ZES_STRUCTURE_TYPE_ENGINE_PROPERTIES};

        if (gave(zes.engine(found[i], &it), "about an engine") && it.type == ZES_ENGINE_GROUP_ALL)
            add_part(device, found[i], HT_COUNTER_BUSY, it.onSubdevice);
    }
    for (uint32_t i = 0, count = list(zes.memories, handle, found); i < count; i++) {
        struct zes_mem_properties_t it = {.stype = ZES_STRUCTURE_TYPE_MEM_PROPERTIES};

        if (gave(zes.memory(found[i], &it), "about memory") && it.location == ZES_MEM_LOC_DEVICE)
            add_part(device, found[i], HT_COUNTER_MEMORY, false);
    }
}

static void add_device(void *handle)
{
    struct zes_device_properties_t it = {.stype = ZES_STRUCTURE_TYPE_DEVICE_PROPERTIES,
                                         .core_stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
    struct zes_pci_properties_t pci = {.stype = ZES_STRUCTURE_TYPE_PCI_PROPERTIES};
    struct device device = {0};
    char address[40] = "";

    snprintf(device.source, sizeof device.source, "sysman:%zu", devices.count);
    gave(zes.device(handle, &it), "for a name");
    it.core_name[sizeof it.core_name - 1] = '\0';
    if (gave(zes.pci(handle, &pci), "for an address"))
        snprintf(address, sizeof address, "%04x:%02x:%02x.%x", pci.address_domain, pci.address_bus,
                 pci.address_device, pci.address_function);
    ht_counter_describe(device.source, it.core_name, address);
    find_parts(&device, handle);
    HT_PUSH(devices, device);
}

static void find_devices(void *library, const char *const names[3])
{
    struct {
        uint32_t (*init)(uint32_t flags);
        uint32_t (*drivers)(uint32_t *count, void **handles);
        lister *devices;
    } start;
    void *drivers[MAX_HANDLES], *found[MAX_HANDLES];
    uint32_t driver_count = MAX_HANDLES;

    if (!ht_vendor_function(library, names[0]) ||
        !ht_vendor_bind(library, TITLE, names, 3, &start) || !gave(start.init(0), "to start") ||
        !gave(start.drivers(&driver_count, drivers), "for its drivers"))
        return;
    for (uint32_t d = 0; d < HT_MIN(driver_count, MAX_HANDLES); d++) {
        for (uint32_t i = 0, count = list(start.devices, drivers[d], found); i < count; i++)
            add_device(found[i]);
    }
}

/*
 * Before zesInit, Sysman was reached through the core's handles, with this variable set. Drivers
 * that have both refuse zesInit while it is set. It is changed before any thread is started.
 */
static char legacy_switch[] = "ZES_ENABLE_SYSMAN=0";

__attribute__((constructor)) static void take_over_switch(void)
{
    putenv(legacy_switch);
}

static bool open_source(void)
{
    void *library = ht_vendor_open("libze_loader.so.1");

    if (!library || !ht_vendor_bind(library, TITLE, function_names, HT_COUNT(function_names), &zes))
        return false;
    find_devices(library, (const char *const[]){"zesInit", "zesDriverGet", "zesDeviceGet"});
    if (!devices.count) {
        legacy_switch[sizeof legacy_switch - 2] = '1';
        find_devices(library, (const char *const[]){"zeInit", "zeDriverGet", "zeDeviceGet"});
    }
    return devices.count;
}

/* Growth per microsecond, times `scale`. It takes two samples, and a counter that has not reset. */
static bool rate(struct part *part, uint64_t total, uint64_t microseconds, double scale,
                 double *value)
{
    bool known = part->microseconds && microseconds > part->microseconds && total >= part->total;

    if (known)
        *value =
            scale * (double)(total - part->total) / (double)(microseconds - part->microseconds);
    part->total = total;
    part->microseconds = microseconds;
    return known;
}

static bool read_part(struct part *part, double *value)
{
    struct zes_power_energy_counter_t microjoules;
    struct zes_engine_stats_t use;
    struct zes_mem_state_t memory = {.stype = ZES_STRUCTURE_TYPE_MEM_STATE};
    struct zes_freq_state_t clock = {.stype = ZES_STRUCTURE_TYPE_FREQ_STATE};
    bool known;

    switch (part->counter) {
    case HT_COUNTER_POWER:
        return gave(zes.energy(part->handle, &microjoules), "for energy") &&
               rate(part, microjoules.energy, microjoules.timestamp, 1000, value);
    case HT_COUNTER_BUSY:
        return gave(zes.activity(part->handle, &use), "for use") &&
               rate(part, use.activeTime, use.timestamp, 100, value);
    case HT_COUNTER_MEMORY:
        /* To a process without CAP_PERFMON, the i915 driver says that all is free. */
        known = gave(zes.memory_state(part->handle, &memory), "for memory");
        *value = (double)(memory.size - memory.free);
        return known && memory.size > memory.free;
    default:
        /* A negative frequency is one that is not known. */
        known = gave(zes.frequency_state(part->handle, &clock), "for a clock");
        *value = clock.actual;
        return known && clock.actual >= 0;
    }
}

/* Power and memory add up over the parts; clocks and use are their mean. */
static void sample_counter(struct device *device, enum ht_counter counter)
{
    bool adds_up = counter == HT_COUNTER_POWER || counter == HT_COUNTER_MEMORY;
    unsigned parts = 0, known = 0;
    double sum = 0, value;

    HT_EACH (part, device->parts) {
        parts += part->counter == counter;
        if (part->counter == counter && read_part(part, &value)) {
            sum += value;
            known++;
        }
    }
    if (known && known == parts)
        ht_counter_record(device->source, counter, (uint64_t)(sum / (adds_up ? 1 : known) + 0.5));
}

static void sample(void)
{
    static const enum ht_counter counters[] = {HT_COUNTER_POWER, HT_COUNTER_CLOCK,
                                               HT_COUNTER_MEMORY_CLOCK, HT_COUNTER_BUSY,
                                               HT_COUNTER_MEMORY};

    HT_EACH (device, devices) {
        for (size_t i = 0; i < HT_COUNT(counters); i++)
            sample_counter(device, counters[i]);
    }
}

const struct ht_source ht_sysman_source = {TITLE, open_source, sample};
