/* NVIDIA devices' counters, from NVML. The numbers and layouts are those of nvml.h in CUDA 13. */
#include "telemetry/source.h"

#include <stdio.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 3, NO_PERMISSION = 4, DRIVER_NOT_LOADED = 9 };
enum { CLOCK_SM = 1, CLOCK_MEMORY = 2 };
enum { FIELD_POWER_INSTANT = 186, TYPE_UNSIGNED = 1 };

struct memory {
    unsigned long long total, free, used;
};

/* From driver 510 on. Its `used` leaves out what the driver reserves, as nvidia-smi's does. */
struct memory_v2 {
    unsigned version;
    unsigned long long total, reserved, free, used;
};
#define MEMORY_VERSION (sizeof(struct memory_v2) | 2U << 24)

struct field {
    unsigned id, scope;
    long long time, latency;
    int type, result;
    union {
        unsigned number;
        unsigned long long widest;
    };
};

struct utilization {
    unsigned gpu, memory;
};

struct pci {
    char legacy_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char id[32];
};

static struct {
    int (*init)(void);
    int (*count)(unsigned *count);
    int (*handle)(unsigned index, void **device);
    int (*name)(void *device, char *name, unsigned size);
    int (*pci)(void *device, struct pci *pci);
    int (*power)(void *device, unsigned *milliwatts);
    int (*clock)(void *device, int which, unsigned *mhz);
    int (*utilization)(void *device, struct utilization *percent);
    int (*memory)(void *device, struct memory *bytes);
    int (*fields)(void *device, int count, struct field *fields);
} nvml;

static const char *const function_names[] = {
    "nvmlInit_v2",
    "nvmlDeviceGetCount_v2",
    "nvmlDeviceGetHandleByIndex_v2",
    "nvmlDeviceGetName",
    "nvmlDeviceGetPciInfo_v3",
    "nvmlDeviceGetPowerUsage",
    "nvmlDeviceGetClockInfo",
    "nvmlDeviceGetUtilizationRates",
    "nvmlDeviceGetMemoryInfo",
    "nvmlDeviceGetFieldValues",
};
_Static_assert(sizeof nvml == sizeof function_names, "a name for each function");

static int (*memory_v2)(void *device, struct memory_v2 *bytes);

struct device {
    void *handle;
    char source[HT_SOURCE_NAME];
};

static HT_VECTOR(struct device) devices;

/* A counter that this device lacks, or that is not ours to read, is no fault. */
static bool gave(int result, const char *what)
{
    static bool warned;

    if (result != SUCCESS && result != NOT_SUPPORTED && result != NO_PERMISSION && !warned) {
        ht_warn("telemetry from NVML is incomplete: error %d when asked %s", result, what);
        warned = true;
    }
    return result == SUCCESS;
}

static void add_device(unsigned index)
{
    struct device device;
    struct pci pci;
    char name[128] = "", address[32] = "";

    if (!gave(nvml.handle(index, &device.handle), "for a device"))
        return;
    snprintf(device.source, sizeof device.source, "nvml:%u", index);
    gave(nvml.name(device.handle, name, sizeof name - 1), "for a name");
    if (gave(nvml.pci(device.handle, &pci), "for an address"))
        snprintf(address, sizeof address, "%04x:%02x:%02x.0", pci.domain, pci.bus, pci.device);
    ht_counter_describe(device.source, name, address);
    HT_PUSH(devices, device);
}

static bool open_source(void)
{
    void *library = ht_vendor_open("libnvidia-ml.so.1");
    unsigned count = 0;

    if (!library ||
        !ht_vendor_bind(library, "NVML", function_names, HT_COUNT(function_names), &nvml))
        return false;

    memory_v2 = ht_vendor_function(library, "nvmlDeviceGetMemoryInfo_v2");

    /* Clusters often install the library on hosts that have no GPU. */
    int result = nvml.init();
    if (result == DRIVER_NOT_LOADED || !gave(result, "to start") ||
        !gave(nvml.count(&count), "for its devices"))
        return false;
    for (unsigned i = 0; i < count; i++)
        add_device(i);
    return devices.count;
}

/* From Ampere on, nvmlDeviceGetPowerUsage gives a second's mean. Old drivers lack the field. */
static int read_power(void *device, unsigned *milliwatts)
{
    struct field field = {.id = FIELD_POWER_INSTANT};

    if (nvml.fields(device, 1, &field) != SUCCESS || field.result != SUCCESS ||
        field.type != TYPE_UNSIGNED)
        return nvml.power(device, milliwatts);
    *milliwatts = field.number;
    return SUCCESS;
}

static int read_memory(void *device, unsigned long long *used)
{
    struct memory_v2 newer = {.version = MEMORY_VERSION};
    struct memory older = {0};
    int result = memory_v2 ? memory_v2(device, &newer) : nvml.memory(device, &older);

    *used = memory_v2 ? newer.used : older.used;
    return result;
}

static void sample(void)
{
    HT_EACH (device, devices) {
        struct utilization percent;
        unsigned long long bytes;
        unsigned value;

        if (gave(read_power(device->handle, &value), "for power"))
            ht_counter_record(device->source, HT_COUNTER_POWER, value);
        if (gave(nvml.clock(device->handle, CLOCK_SM, &value), "for a clock"))
            ht_counter_record(device->source, HT_COUNTER_CLOCK, value);
        if (gave(nvml.clock(device->handle, CLOCK_MEMORY, &value), "for a clock"))
            ht_counter_record(device->source, HT_COUNTER_MEMORY_CLOCK, value);
        if (gave(nvml.utilization(device->handle, &percent), "for use"))
            ht_counter_record(device->source, HT_COUNTER_BUSY, percent.gpu);
        if (gave(read_memory(device->handle, &bytes), "for memory"))
            ht_counter_record(device->source, HT_COUNTER_MEMORY, bytes);
    }
}

const struct ht_source ht_nvml_source = {"NVML", open_source, sample};
