/*
 * Which hardware a CUDA device is. CUPTI's records number devices as the process's driver does:
 * cupti_activity.h likens cuptiGetDeviceId to cuCtxGetDevice.
 */
#include "backends/cuda/cuda.h"
#include "capture/device_identity.h"

#define cu ht_cuda_real

/* Far more than a host has. A number past it is nonsense, and stays undescribed. */
#define MAX_DEVICES 256

static _Atomic bool described[MAX_DEVICES];

static __attribute__((noinline)) void describe(uint32_t number)
{
    char name[128] = "", address[32] = "";
    struct ht_device_identity identity = {.api = "cuda",
                                          .number = number,
                                          .name = name,
                                          .address = address,
                                          .masks = {"CUDA_VISIBLE_DEVICES"}};
    CUdevice device = (CUdevice)number;

    if (cu.cuDeviceGet)
        cu.cuDeviceGet(&device, (int)number);
    if (cu.cuDeviceGetName)
        cu.cuDeviceGetName(name, sizeof name - 1, device);
    if (cu.cuDeviceGetPCIBusId)
        cu.cuDeviceGetPCIBusId(address, sizeof address - 1, device);
    for (char *digit = address; *digit; digit++) {
        if (*digit >= 'A' && *digit <= 'F')
            *digit += 'a' - 'A';
    }

    /* Only this form gives a MIG instance's own UUID, where the first gives its whole GPU's. */
    if (cu.cuDeviceGetUuid_v2)
        cu.cuDeviceGetUuid_v2((void *)identity.uuid, device);
    ht_device_describe(&identity);
}

void ht_cuda_describe(uint32_t device)
{
    if (device < MAX_DEVICES && !described[device] && !atomic_exchange(&described[device], true))
        describe(device);
}

void ht_cuda_devices_forked(void)
{
    for (size_t i = 0; i < MAX_DEVICES; i++)
        described[i] = false;
}
