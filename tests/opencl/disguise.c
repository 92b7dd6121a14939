/*
 * A layer for the OpenCL loader, which lies between hetrace and PoCL. DISGUISE names an extension
 * by which devices then tell where they are, after Khronos's CL/cl_ext.h, or one thing that fails.
 */
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_layer.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static cl_icd_dispatch ours;
static const cl_icd_dispatch *real;
static const char *disguise;

static bool is(const char *name)
{
    return strstr(disguise, name);
}

static cl_int answer(const void *data, size_t needed, size_t size, void *value, size_t *size_ret)
{
    if (value && size < needed)
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, data, needed);
    if (size_ret)
        *size_ret = needed;
    return CL_SUCCESS;
}

#define ANSWER(type, ...) answer(&(type){__VA_ARGS__}, sizeof(type), size, value, size_ret)

static cl_int device_info(cl_device_id device, cl_device_info name, size_t size, void *value,
                          size_t *size_ret)
{
    typedef cl_uchar uuid[CL_UUID_SIZE_KHR];
    bool nvidia = is("cl_nv_device_attribute_query");

    if (name == CL_DEVICE_EXTENSIONS)
        return answer(disguise, strlen(disguise) + 1, size, value, size_ret);
    if (name == CL_DEVICE_UUID_KHR && is("cl_khr_device_uuid"))
        return ANSWER(uuid, 0xab, [15] = 2);
    if (name == CL_DEVICE_VENDOR_ID && is("intel_tile"))
        return ANSWER(cl_uint, 0x8086);
    if (name == CL_DEVICE_TYPE && is("intel_tile"))
        return ANSWER(cl_device_type, CL_DEVICE_TYPE_GPU);
    if (name == CL_DEVICE_PCI_BUS_INFO_KHR && is("cl_khr_pci_bus_info"))
        return ANSWER(cl_device_pci_bus_info_khr, 2, 0xe3, 0x1d, 5);
    if (name == CL_DEVICE_TOPOLOGY_AMD && is("cl_amd_device_attribute_query"))
        return ANSWER(cl_device_topology_amd,
                      .pcie = {CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD, .bus = (cl_char)0xe3, 0x1d, 5});

    /* NVIDIA's bus, slot and domain, as in hwloc/opencl.h. */
    if (nvidia && name >= 0x4008 && name <= 0x400A)
        return ANSWER(cl_uint, name == 0x4008 ? 0xe3 : name == 0x4009 ? 0x1d << 3 | 5 : 2);
    return real->clGetDeviceInfo(device, name, size, value, size_ret);
}

static cl_command_queue refuse(cl_int *error)
{
    if (error)
        *error = CL_INVALID_QUEUE_PROPERTIES;
    return NULL;
}

static cl_command_queue create_queue(cl_context context, cl_device_id device,
                                     cl_command_queue_properties bits, cl_int *error)
{
    if (is("no_profiling") && bits & CL_QUEUE_PROFILING_ENABLE)
        return refuse(error);
    return real->clCreateCommandQueue(context, device, bits, error);
}

static cl_command_queue create_queue_with(cl_context context, cl_device_id device,
                                          const cl_queue_properties *list, cl_int *error)
{
    if (is("no_profiling") && list && list[0] == CL_QUEUE_PROPERTIES &&
        list[1] & CL_QUEUE_PROFILING_ENABLE)
        return refuse(error);
    return real->clCreateCommandQueueWithProperties(context, device, list, error);
}

static cl_int event_info(cl_event event, cl_event_info name, size_t size, void *value,
                         size_t *size_ret)
{
    if (is("no_status") && name == CL_EVENT_COMMAND_EXECUTION_STATUS)
        return CL_OUT_OF_RESOURCES;
    return real->clGetEventInfo(event, name, size, value, size_ret);
}

static cl_int profiling_info(cl_event event, cl_profiling_info name, size_t size, void *value,
                             size_t *size_ret)
{
    if (is("no_times"))
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    if (is("endless") && name == CL_PROFILING_COMMAND_END)
        return ANSWER(cl_ulong, CL_ULONG_MAX / 2);
    if (is("backwards") && name == CL_PROFILING_COMMAND_END)
        return ANSWER(cl_ulong, 1);
    return real->clGetEventProfilingInfo(event, name, size, value, size_ret);
}

static cl_int retain_event(cl_event event)
{
    return is("no_retain") ? CL_OUT_OF_HOST_MEMORY : real->clRetainEvent(event);
}

cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *size_ret)
{
    return name == CL_LAYER_API_VERSION ? ANSWER(cl_layer_api_version, CL_LAYER_API_VERSION_100)
                                        : CL_INVALID_VALUE;
}

cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *target, cl_uint *count_ret,
                   const cl_icd_dispatch **dispatch)
{
    disguise = getenv("DISGUISE");
    real = target;
    ours.clGetDeviceInfo = device_info;
    ours.clCreateCommandQueue = create_queue;
    ours.clCreateCommandQueueWithProperties = create_queue_with;
    ours.clGetEventInfo = event_info;
    ours.clGetEventProfilingInfo = profiling_info;
    ours.clRetainEvent = retain_event;
    *dispatch = &ours;
    *count_ret = count < sizeof ours / sizeof(void *) ? count : sizeof ours / sizeof(void *);
    return disguise ? CL_SUCCESS : CL_INVALID_VALUE;
}
