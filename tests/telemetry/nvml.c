/* A stand-in for NVML with two devices, of which the second has no power sensor. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { UNINITIALIZED = 1, INVALID = 2, NOT_SUPPORTED = 3, NO_DRIVER = 9, LOST = 15, MISMATCH = 18 };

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

int nvmlDeviceGetPowerUsage(const unsigned *device, unsigned *milliwatts)
{
    *milliwatts = 71500;
    return has_fault("lost") ? LOST : *device ? NOT_SUPPORTED : 0;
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

int nvmlDeviceGetMemoryInfo(const unsigned *device, unsigned long long total_free_used[3])
{
    total_free_used[0] = 80ULL << 30;
    total_free_used[2] = (5ULL + *device) << 30;
    total_free_used[1] = total_free_used[0] - total_free_used[2];
    return 0;
}
