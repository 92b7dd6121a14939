/* NVIDIA devices' counters, from NVML. The numbers and layouts are those of nvml.h in CUDA 13. */
#include "telemetry/source.h"

#include <stdio.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 3, NO_PERMISSION = 4, DRIVER_NOT_LOADED = 9 };
enum { CLOCK_SM = 1, CLOCK_MEMORY = 2 };

struct memory {
    unsigned long long total, free, used;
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
};
_Static_assert(sizeof nvml == sizeof function_names, "a name for each function");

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

    /* Clusters often install the library on hosts that have no GPU. */
    int result = nvml.init();
    if (result == DRIVER_NOT_LOADED || !gave(result, "to start") ||
        !gave(nvml.count(&count), "for its devices"))
        return false;
    for (unsigned i = 0; i < count; i++)
        add_device(i);
    return devices.count;
}

static void sample(void)
{
    HT_EACH (device, devices) {
        struct utilization percent;
        struct memory bytes;
        unsigned value;

        if (gave(nvml.power(device->handle, &value), "for power"))
            ht_counter_record(device->source, HT_COUNTER_POWER, value);
        if (gave(nvml.clock(device->handle, CLOCK_SM, &value), "for a clock"))
            ht_counter_record(device->source, HT_COUNTER_CLOCK, value);
        if (gave(nvml.clock(device->handle, CLOCK_MEMORY, &value), "for a clock"))
            ht_counter_record(device->source, HT_COUNTER_MEMORY_CLOCK, value);
        if (gave(nvml.utilization(device->handle, &percent), "for use"))
            ht_counter_record(device->source, HT_COUNTER_BUSY, percent.gpu);
        if (gave(nvml.memory(device->handle, &bytes), "for memory"))
            ht_counter_record(device->source, HT_COUNTER_MEMORY, bytes.used);
    }
}

const struct ht_source ht_nvml_source = {"NVML", open_source, sample};
