/* The direction of a copy in Intel's unified shared memory, which only its pointers tell. */
#include "backends/opencl/queue.h"

typedef cl_int allocation_query(cl_context context, const void *pointer, cl_uint name, size_t size,
                                void *value, size_t *size_ret);

enum place { HOST, DEVICE, EITHER };

/* An extension's function belongs to one platform. NULL if that lacks it. */
static allocation_query *query_of(struct ht_opencl_device *device)
{
    cl_platform_id platform = 0;

    if (!device->allocation_query &&
        !ht_opencl_real.clGetDeviceInfo(device->root, CL_DEVICE_PLATFORM, sizeof platform,
                                        &platform, NULL))
        device->allocation_query = ht_opencl_real.clGetExtensionFunctionAddressForPlatform(
            platform, "clGetMemAllocInfoINTEL");
    return (allocation_query *)device->allocation_query;
}

static enum place place_of(allocation_query *query, cl_context context, const void *pointer)
{
    cl_uint type = 0;

    if (query(context, pointer, CL_MEM_ALLOC_TYPE_INTEL, sizeof type, &type, NULL))
        return EITHER;

    /* Memory that is in no allocation is the program's own. */
    if (type == CL_MEM_TYPE_UNKNOWN_INTEL || type == CL_MEM_TYPE_HOST_INTEL)
        return HOST;
    return type == CL_MEM_TYPE_DEVICE_INTEL ? DEVICE : EITHER;
}

static const char *name_of(const struct ht_opencl_queue *queue, const void *to, const void *from)
{
    static const char *const names[EITHER][EITHER] = {
        {"copy host to host", "copy host to device"},
        {"copy device to host", "copy device to device"}};
    allocation_query *query = query_of(queue->device);
    cl_context context = 0;

    if (!query || ht_opencl_real.clGetCommandQueueInfo(queue->handle, CL_QUEUE_CONTEXT,
                                                       sizeof context, &context, NULL))
        return "copy";

    enum place source = place_of(query, context, from), target = place_of(query, context, to);
    return source == EITHER || target == EITHER ? "copy" : names[source][target];
}

void ht_opencl_usm_copy(struct ht_opencl_command *command, bool ok, const void *to,
                        const void *from, uint64_t bytes, bool blocking)
{
    bool is_timed = ok && command->queue && command->queue->device;

    ht_opencl_transfer(command, ok, is_timed ? name_of(command->queue, to, from) : "copy", bytes,
                       blocking);
}
