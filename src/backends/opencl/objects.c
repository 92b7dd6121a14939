/* Asking the runtime about devices, images and extensions. */
#include "backends/opencl/queue.h"

#define MAX_PLATFORMS 32
#define MAX_DEVICES 128

static struct ht_table devices;

bool ht_opencl_usable(void)
{
    void *const *helpers = (void *const *)&ht_opencl_real;

    for (size_t i = 0; i < sizeof ht_opencl_real / sizeof *helpers; i++) {
        if (!helpers[i])
            return false;
    }
    return true;
}

static cl_device_id root_of(cl_device_id device)
{
    for (cl_device_id parent = device; parent;) {
        device = parent;
        parent = 0;
        ht_opencl_real.clGetDeviceInfo(device, CL_DEVICE_PARENT_DEVICE, sizeof parent, &parent,
                                       NULL);
    }
    return device;
}

static uint32_t number_of(cl_device_id device)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_device_id listed[MAX_DEVICES];
    cl_uint platform_count = 0;
    uint32_t number = 0;

    ht_opencl_real.clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count);
    for (cl_uint p = 0; p < HT_MIN(platform_count, MAX_PLATFORMS); p++) {
        cl_uint count = 0;

        ht_opencl_real.clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, MAX_DEVICES, listed,
                                      &count);
        for (cl_uint d = 0; d < HT_MIN(count, MAX_DEVICES); d++, number++) {
            if (listed[d] == device)
                return number;
        }
    }
    return number;
}

struct ht_opencl_device *ht_opencl_device(cl_device_id handle)
{
    cl_device_id root = root_of(handle);
    struct ht_opencl_device *device = (struct ht_opencl_device *)ht_table_get(&devices, root);
    char name[256] = "";

    if (device || !(device = ht_keep(sizeof *device)))
        return device;
    device->number = number_of(root);
    ht_table_put(&devices, root, (uintptr_t)device);
    ht_opencl_real.clGetDeviceInfo(root, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
    ht_opencl_emit_device_name(device->number, root, name);
    return device;
}

void ht_opencl_devices_forked(void)
{
    devices = (struct ht_table){0};
}

uint64_t ht_opencl_region_size(cl_mem image, const size_t *region)
{
    size_t element = 0;

    if (ht_opencl_usable())
        ht_opencl_real.clGetImageInfo(image, CL_IMAGE_ELEMENT_SIZE, sizeof element, &element, NULL);
    return element * region[0] * region[1] * region[2];
}

uint64_t ht_opencl_image_size(cl_mem image)
{
    size_t size = 0;

    if (ht_opencl_usable())
        ht_opencl_real.clGetMemObjectInfo(image, CL_MEM_SIZE, sizeof size, &size, NULL);
    return size;
}

struct extension {
    const char *name;
    void *address;
};

static void wrap(void *pointer)
{
    struct extension *extension = pointer;

    extension->address = ht_route_wrap(extension->name, extension->address);
}

void *ht_opencl_address(const char *name, void *real, uintptr_t first, uintptr_t second)
{
    struct extension extension = {name, ((void *(*)(uintptr_t, uintptr_t))real)(first, second)};

    ht_on_spare_stack(wrap, &extension);
    return extension.address;
}
