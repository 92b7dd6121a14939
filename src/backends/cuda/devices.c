/*
 * Which hardware a CUDA device is. CUPTI's records number devices as the process's driver does:
 * cupti_activity.h likens cuptiGetDeviceId to cuCtxGetDevice.
 */
#include "backends/cuda/cuda.h"
#include "capture/device_identity.h"
#include "capture/tap.h"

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

void ht_cuda_allocated_at(CUmemLocationType type, int id)
{
    int32_t agent = HT_AGENT_UNKNOWN;

    if (!ht_taps_want_detail(HT_DETAIL_AGENTS))
        return;
    if (type == CU_MEM_LOCATION_TYPE_DEVICE && id >= 0) {
        ht_cuda_describe((uint32_t)id);
        agent = id;
    } else if (type >= CU_MEM_LOCATION_TYPE_HOST &&
               type <= CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT) {
        agent = HT_AGENT_HOST;
    }
    ht_taps_allocated(agent);
}

/* The driver is asked, since a stream or a pool may be another device's, and a pool the host's. */
void ht_cuda_allocated(CUdeviceptr address)
{
    CUmemLocationType location = CU_MEM_LOCATION_TYPE_INVALID;
    CUmemorytype type;
    int device = -1;

    if (!ht_taps_want_detail(HT_DETAIL_AGENTS))
        return;

    int mode = ht_cuda_relax_capture_mode();
    if (cu.cuPointerGetAttribute &&
        !cu.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address)) {
        if (type == CU_MEMORYTYPE_HOST)
            location = CU_MEM_LOCATION_TYPE_HOST;
        else if (!cu.cuPointerGetAttribute(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address))
            location = CU_MEM_LOCATION_TYPE_DEVICE;
    }
    ht_cuda_restore_capture_mode(mode);
    ht_cuda_allocated_at(location, device);
}

void ht_cuda_devices_forked(void)
{
    for (size_t i = 0; i < MAX_DEVICES; i++)
        described[i] = false;
}
