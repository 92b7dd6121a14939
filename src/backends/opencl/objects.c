/* Asking the runtime about images and extensions. */
#include "backends/opencl/queue.h"

bool ht_opencl_usable(void)
{
    void *const *helpers = (void *const *)&ht_opencl_real;

    for (size_t i = 0; i < sizeof ht_opencl_real / sizeof *helpers; i++) {
        if (!helpers[i])
            return false;
    }
    return true;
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
