/* Starting the read of one kernel argument: a buffer, an image or shared virtual memory. */
#include "backends/opencl/dump_parts.h"

static const size_t origin[3];

static uint64_t info_of(cl_mem memory, cl_mem_info name)
{
    uint64_t value = 0;

    ht_opencl_real.clGetMemObjectInfo(memory, name, sizeof value, &value, NULL);
    return value;
}

/* A dimension that an image lacks reads as 0. */
static size_t extent_of(cl_mem image, cl_image_info name)
{
    size_t value = 0;

    ht_opencl_real.clGetImageInfo(image, name, sizeof value, &value, NULL);
    return HT_MAX(value, 1U);
}

/* Returns false for a buffer. The layers of an array take the first dimension that is free. */
static bool image_region(cl_mem memory, size_t region[3])
{
    uint64_t type = info_of(memory, CL_MEM_TYPE);

    if (type == CL_MEM_OBJECT_BUFFER)
        return false;
    region[0] = extent_of(memory, CL_IMAGE_WIDTH);
    region[1] = extent_of(memory, type == CL_MEM_OBJECT_IMAGE1D_ARRAY ? CL_IMAGE_ARRAY_SIZE
                                                                      : CL_IMAGE_HEIGHT);
    region[2] = extent_of(memory, type == CL_MEM_OBJECT_IMAGE2D_ARRAY ? CL_IMAGE_ARRAY_SIZE
                                                                      : CL_IMAGE_DEPTH);
    return true;
}

/* In these, `region` is NULL for a buffer. */
static cl_int read_directly(const struct ht_dump_chain *chain, cl_mem memory, const size_t *region,
                            struct ht_dump_snapshot *snapshot)
{
    if (region)
        return ht_opencl_real.clEnqueueReadImage(chain->queue, memory, CL_FALSE, origin, region, 0,
                                                 0, snapshot->data, chain->count, chain->waits,
                                                 &snapshot->arrival);
    return ht_opencl_real.clEnqueueReadBuffer(chain->queue, memory, CL_FALSE, 0, snapshot->size,
                                              snapshot->data, chain->count, chain->waits,
                                              &snapshot->arrival);
}

/* The runtime keeps the copy and its event for as long as the commands need them. */
static cl_int read_through_copy(const struct ht_dump_chain *chain, const size_t *region,
                                struct ht_dump_snapshot *snapshot)
{
    cl_int error = CL_SUCCESS;
    cl_event copied = 0;
    cl_mem copy = ht_opencl_real.clCreateBuffer(info_of(snapshot->buffer, CL_MEM_CONTEXT),
                                                CL_MEM_READ_WRITE, snapshot->size, NULL, &error);

    if (error)
        return error;
    if (region)
        error = ht_opencl_real.clEnqueueCopyImageToBuffer(chain->queue, snapshot->buffer, copy,
                                                          origin, region, 0, chain->count,
                                                          chain->waits, &copied);
    else
        error =
            ht_opencl_real.clEnqueueCopyBuffer(chain->queue, snapshot->buffer, copy, 0, 0,
                                               snapshot->size, chain->count, chain->waits, &copied);
    if (!error) {
        error = read_directly(&(struct ht_dump_chain){chain->queue, 1, &copied, 0}, copy, NULL,
                              snapshot);
        ht_opencl_real.clReleaseEvent(copied);
    }
    ht_opencl_real.clReleaseMemObject(copy);
    return error;
}

static cl_int read_object(const struct ht_dump_chain *chain, struct ht_dump_snapshot *snapshot)
{
    const uint64_t hidden = CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY;
    size_t extents[3];
    const size_t *region = image_region(snapshot->buffer, extents) ? extents : NULL;

    snapshot->size = region ? ht_opencl_region_size(snapshot->buffer, region)
                            : info_of(snapshot->buffer, CL_MEM_SIZE);
    snapshot->data = ht_map_memory(snapshot->size);
    if (!snapshot->data)
        return CL_OUT_OF_HOST_MEMORY;
    return info_of(snapshot->buffer, CL_MEM_FLAGS) & hidden
               ? read_through_copy(chain, region, snapshot)
               : read_directly(chain, snapshot->buffer, region, snapshot);
}

cl_int ht_dump_read(const struct ht_dump_chain *chain, struct ht_dump_snapshot *snapshot)
{
    cl_int error = CL_SUCCESS;

    if (ht_opencl_dump_is_object(snapshot->buffer)) {
        error = read_object(chain, snapshot);
    } else if ((snapshot->svm = ht_dump_svm_hold(snapshot->buffer, &snapshot->size))) {
        snapshot->data = ht_map_memory(snapshot->size);
        error = snapshot->data ? ht_dump_svm_read(chain, snapshot) : CL_OUT_OF_HOST_MEMORY;
    }
    if (error) {
        snapshot->arrival = 0;
        ht_dump_release(snapshot);
    }
    return error;
}

/* The event goes last, as it may be all that keeps the context. */
void ht_dump_release(const struct ht_dump_snapshot *snapshot)
{
    ht_dump_svm_release(snapshot->svm);
    if (snapshot->data)
        ht_unmap(snapshot->data, snapshot->size);
    if (snapshot->arrival)
        ht_opencl_real.clReleaseEvent(snapshot->arrival);
}

/*
 * A marker with no wait list would wait for all earlier commands even out of order. With a list
 * that is already over, it waits for just what any command at its place must.
 */
static cl_event mark_place(cl_context context, cl_command_queue queue)
{
    cl_event over = ht_opencl_real.clCreateUserEvent(context, NULL), place = 0;

    if (!over)
        return 0;
    if (ht_opencl_real.clSetUserEventStatus(over, CL_COMPLETE) ||
        ht_opencl_real.clEnqueueMarkerWithWaitList(queue, 1, &over, &place))
        place = 0;
    ht_opencl_real.clReleaseEvent(over);
    ht_opencl_real.clFlush(queue);
    return place;
}

bool ht_dump_siding_open(struct ht_dump_siding *siding, cl_command_queue queue)
{
    cl_context context = 0;
    cl_device_id device = 0;

    if (ht_opencl_real.clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context,
                                             NULL) ||
        ht_opencl_real.clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof device, &device,
                                             NULL) ||
        !(siding->queue = ht_opencl_real.clCreateCommandQueue(context, device, 0, NULL)))
        return false;

    cl_event place = mark_place(context, queue);
    if (!place)
        return false;
    if (ht_opencl_real.clEnqueueMarkerWithWaitList(siding->queue, 1, &place, &siding->reached))
        siding->reached = 0;
    ht_opencl_real.clReleaseEvent(place);
    return siding->reached;
}
