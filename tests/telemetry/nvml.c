/* A stand-in for NVML, after nvml.h, with two devices. The second has no power sensor. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { UNINITIALIZED = 1, INVALID = 2, NOT_SUPPORTED = 3, NO_DRIVER = 9, LOST = 15, MISMATCH = 18 };
enum { WRONG_VERSION = 25 };

static unsigned devices[] = {0, 1};
static int started;

static int has_fault(const char *fault)
{
    const char *chosen = getenv("NVML_FAULT");

    return chosen && strcmp(chosen, fault) == 0;
}

int nvmlInit_v2(void)
{
    puts("a vendor's library talks");
    fflush(stdout);
    while (has_fault("hang"))
        pause();
    if (has_fault("crash"))
        raise(SIGKILL);
    if (has_fault("stop"))
        raise(SIGSTOP);
    started = 1;
    return has_fault("no driver") ? NO_DRIVER : has_fault("mismatch") ? MISMATCH : 0;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = 2;
    return started ? 0 : UNINITIALIZED;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, unsigned **device)
{
    if (index >= 2)
        return INVALID;
    *device = &devices[index];
    return 0;
}

int nvmlDeviceGetName(const unsigned *device, char *name, unsigned size)
{
    snprintf(name, size, "Stand-in %u", *device);
    return 0;
}

/* nvmlPciInfo_t is 68 bytes, with the domain, bus and device from byte 16. */
int nvmlDeviceGetPciInfo_v3(const unsigned *device, unsigned *pci)
{
    memset(pci, 0, 68);
    pci[4] = 1;
    pci[5] = 0x3B + *device;
    pci[6] = 2;
    return 0;
}

/* On Ampere and later this is the mean of a second. */
int nvmlDeviceGetPowerUsage(const unsigned *device, unsigned *milliwatts)
{
    *milliwatts = 60000;
    return has_fault("lost") ? LOST : *device ? NOT_SUPPORTED : 0;
}

/* nvmlFieldValue_t is 40 bytes: its id first, then its type, result and value from byte 24. */
int nvmlDeviceGetFieldValues(const unsigned *device, int count, unsigned (*fields)[10])
{
    for (int i = 0; i < count; i++) {
        int is_instant_power = fields[i][0] == 186 && !has_fault("old driver");

        fields[i][6] = 1;
        fields[i][7] = !is_instant_power ? INVALID : *device ? NOT_SUPPORTED : 0;
        fields[i][8] = 71500;
    }
    return has_fault("lost") ? LOST : 0;
}

int nvmlDeviceGetClockInfo(const unsigned *device, unsigned which, unsigned *mhz)
{
    static const unsigned graphics_sm_memory[] = {1000, 1410, 2600};

    if (which > 2)
        return INVALID;
    *mhz = graphics_sm_memory[which] + *device;
    return has_fault("lost") && which == 2 ? LOST : 0;
}

int nvmlDeviceGetUtilizationRates(const unsigned *device, unsigned gpu_and_memory[2])
{
    gpu_and_memory[0] = 40 + *device;
    gpu_and_memory[1] = 7;
    return 0;
}

#define RESERVED (500ULL << 20)

/* The first version counts the driver's reserve as used. */
int nvmlDeviceGetMemoryInfo(const unsigned *device, unsigned long long total_free_used[3])
{
    total_free_used[0] = 80ULL << 30;
    total_free_used[2] = ((5ULL + *device) << 30) + RESERVED;
    total_free_used[1] = total_free_used[0] - total_free_used[2];
    return 0;
}

/* nvmlMemory_v2_t is its version, then total, reserved, free and used. */
int nvmlDeviceGetMemoryInfo_v2(const unsigned *device, unsigned long long memory[5])
{
    if ((unsigned)memory[0] != (40 | 2 << 24))
        return WRONG_VERSION;
    memory[1] = 80ULL << 30;
    memory[2] = RESERVED;
    memory[4] = (5ULL + *device) << 30;
    memory[3] = memory[1] - memory[2] - memory[4];
    return 0;
}
