/*
 * A layer for the OpenCL loader, which lies between hetrace and PoCL. DISGUISE names an extension
 * by which devices then tell where they are, after Khronos's CL/cl_ext.h, or one thing that fails.
 * It may also name Intel's unified shared memory, after the specification of that extension.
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

/* One allocation of each type: host, device and shared. */
static char allocations[3][64];

static void *allocate_on_host(void)
{
    return allocations[0];
}

static void *allocate_on_device(void)
{
    return allocations[1];
}

static void *allocate_shared(void)
{
    return allocations[2];
}

/* Asking about a pointer that is in no allocation is no error. */
static cl_int allocation_info(cl_context context, const void *pointer, cl_mem_info_intel name,
                              size_t size, void *value, size_t *size_ret)
{
    size_t index = ((uintptr_t)pointer - (uintptr_t)allocations) / sizeof *allocations;

    if (!context || name != CL_MEM_ALLOC_TYPE_INTEL || is("no_types"))
        return CL_INVALID_VALUE;
    return ANSWER(cl_uint, index < 3 ? CL_MEM_TYPE_HOST_INTEL + index : CL_MEM_TYPE_UNKNOWN_INTEL);
}

static cl_int copy(cl_command_queue queue, cl_bool blocking, void *to, const void *from,
                   size_t size, cl_uint count, const cl_event *awaited, cl_event *event)
{
    return real->clEnqueueSVMMemcpy(queue, blocking, to, from, size, count, awaited, event);
}

static void *extension(cl_platform_id platform, const char *name)
{
    const struct {
        const char *name;
        void *address;
    } usm[] = {{"clHostMemAllocINTEL", allocate_on_host},
               {"clDeviceMemAllocINTEL", allocate_on_device},
               {"clSharedMemAllocINTEL", allocate_shared},
               {"clGetMemAllocInfoINTEL", allocation_info},
               {"clEnqueueMemcpyINTEL", copy}};

    for (size_t i = 0; is("cl_intel_unified_shared_memory") && i < sizeof usm / sizeof *usm; i++) {
        if (strcmp(name, usm[i].name) == 0)
            return usm[i].address;
    }
    return real->clGetExtensionFunctionAddressForPlatform(platform, name);
}

/* PoCL divides only by counts. Here it has NUMA nodes of two units, and takes any units' names. */
static cl_int divide(cl_device_id device, const cl_device_partition_property *how, cl_uint room,
                     cl_device_id *parts, cl_uint *count)
{
    cl_device_partition_property instead[] = {CL_DEVICE_PARTITION_EQUALLY, 2, 0, 0};

    if (how[0] == CL_DEVICE_PARTITION_BY_NAMES_INTEL)
        instead[0] = CL_DEVICE_PARTITION_BY_COUNTS;
    else if (how[0] != CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN)
        return real->clCreateSubDevices(device, how, room, parts, count);
    return real->clCreateSubDevices(device, instead, room, parts, count);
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
    ours.clGetExtensionFunctionAddressForPlatform = extension;
    ours.clCreateSubDevices = divide;
    *dispatch = &ours;
    *count_ret = count < sizeof ours / sizeof(void *) ? count : sizeof ours / sizeof(void *);
    return disguise ? CL_SUCCESS : CL_INVALID_VALUE;
}
