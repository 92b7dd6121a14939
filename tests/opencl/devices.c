/* OpenCL work on whole devices and on sub-devices. */
#include "opencl.h"

/* Fills a buffer `times` times, through each way of making a queue in turn. */
static void fill_on(cl_device_id device, int times)
{
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_int errors[2] = {1, 1};
    cl_command_queue queues[] = {
        clCreateCommandQueue(context, device, 0, &errors[0]),
        clCreateCommandQueueWithProperties(context, device, NULL, &errors[1])};
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 64, NULL, NULL);

    CHECK(!errors[0] && !errors[1]);
    for (int i = 0; i < times; i++) {
        cl_event event;

        OK(clEnqueueFillBuffer(queues[i % 2], buffer, &i, sizeof i, 0, 64, 0, NULL, &event));
        OK(clWaitForEvents(1, &event));
        OK(clReleaseEvent(event));
    }
}

static void whole(void)
{
    fill_on(set_up().device, 4);
}

/* The first device is divided twice. Each device gets one fill more than the one made before it. */
static void divided(void)
{
    const cl_device_partition_property equally[] = {CL_DEVICE_PARTITION_EQUALLY, 1, 0};
    cl_device_id devices[2], parts[2][3];
    cl_uint count;

    OK(clGetDeviceIDs(set_up().platform, CL_DEVICE_TYPE_ALL, 2, devices, NULL));
    OK(clCreateSubDevices(devices[0], equally, 0, NULL, &count));
    CHECK(count == 2);

    /* The place that is to spare holds another device, and the number of parts is not asked for. */
    parts[0][2] = devices[1];
    OK(clCreateSubDevices(devices[0], equally, 3, parts[0], NULL));
    OK(clCreateSubDevices(devices[0], equally, 2, parts[1], &count));
    for (int i = 3; i >= 0; i--)
        fill_on(parts[i / 2][i % 2], 3 + i);
    fill_on(devices[1], 2);
    fill_on(devices[0], 1);
}

/* PARTS is a device's number, then for each division its properties, "=", and the part to take. */
static void one_part(void)
{
    char *text = getenv("PARTS");
    cl_device_id devices[4];

    CHECK(text);
    OK(clGetDeviceIDs(set_up().platform, CL_DEVICE_TYPE_ALL, 4, devices, NULL));

    cl_device_id device = devices[strtol(text, &text, 0)];
    while (*text) {
        cl_device_partition_property how[8] = {0};

        for (int i = 0; *text != '='; i++)
            how[i] = strtol(text, &text, 0);
        OK(clCreateSubDevices(device, how, 4, devices, NULL));
        device = devices[strtol(text + 1, &text, 0)];
    }
    fill_on(device, 1);
}

#define EXTENSION(name) ((name##_fn)clGetExtensionFunctionAddressForPlatform(cl.platform, #name))

/* Each copy has a size of its own, from 1 up. */
static void usm_copies(void)
{
    struct setup cl = set_up();
    char plain[64] = "";
    char *host = EXTENSION(clHostMemAllocINTEL)(cl.context, NULL, 64, 0, NULL);
    char *device = EXTENSION(clDeviceMemAllocINTEL)(cl.context, cl.device, NULL, 64, 0, NULL);
    char *shared = EXTENSION(clSharedMemAllocINTEL)(cl.context, cl.device, NULL, 64, 0, NULL);
    char *ends[][2] = {{plain, device},       {device + 8, plain}, {device, host},
                       {device, device + 32}, {host, plain},       {shared, device}};

    for (size_t i = 0; i < sizeof ends / sizeof *ends; i++)
        OK(EXTENSION(clEnqueueMemcpyINTEL)(cl.queue, CL_TRUE, ends[i][1], ends[i][0], i + 1, 0,
                                           NULL, NULL));
}

MAIN(SCENARIO(whole), SCENARIO(divided), SCENARIO(one_part), SCENARIO(usm_copies))
