/* Real OpenCL work, and everything that a program can ask about its queues and events. */
#include "opencl.h"
#include "settle.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#define ITEMS 1024

static const char source[] = "kernel void add(global int *a, int n) { a[get_global_id(0)] += n; }\n"
                             "kernel void _Z5scaleIfEvPT_(global int *a) { a[0] *= 2; }\n"
                             "kernel void spin(volatile global int *a) { while (!*a) a[1] = 1; }\n"
                             "kernel void slow(volatile global int *a) {\n"
                             "    for (int i = 0; i < 20000000; i++) a[0] += i; }\n";

static cl_mem zeros(struct setup cl)
{
    static int data[ITEMS];

    return clCreateBuffer(cl.context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, sizeof data, data,
                          NULL);
}

static cl_kernel kernel_on(struct setup cl, const char *name, cl_mem buffer)
{
    cl_kernel kernel = build(cl.context, source, name);

    OK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer));
    if (strcmp(name, "add") == 0)
        OK(clSetKernelArg(kernel, 1, sizeof(int), &(int){3}));
    return kernel;
}

static void launch(cl_command_queue queue, cl_kernel kernel, cl_event *event)
{
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, (size_t[]){ITEMS}, (size_t[]){64}, 0, NULL,
                              event));
}

static void kernels(void)
{
    struct setup cl = set_up();
    cl_mem buffer = zeros(cl), other = zeros(cl);
    cl_kernel add = kernel_on(cl, "add", buffer);
    int data[ITEMS] = {0};

    OK(clEnqueueWriteBuffer(cl.queue, buffer, CL_TRUE, 0, sizeof data, data, 0, NULL, NULL));
    for (long i = 0; i < number_argument(2); i++)
        launch(cl.queue, add, NULL);
    OK(clEnqueueTask(cl.queue, kernel_on(cl, "_Z5scaleIfEvPT_", buffer), 0, NULL, NULL));
    OK(clEnqueueCopyBuffer(cl.queue, buffer, other, 0, 0, 1000, 0, NULL, NULL));
    OK(clEnqueueFillBuffer(cl.queue, other, &(int){7}, sizeof(int), 400, 400, 0, NULL, NULL));
    OK(clEnqueueReadBuffer(cl.queue, other, CL_TRUE, 0, 2048, data, 0, NULL, NULL));
    CHECK(clSetKernelArg(add, 9, sizeof(int), data) == CL_INVALID_ARG_INDEX);
    CHECK(!clCreateBuffer(cl.context, 0, 0, NULL, NULL));
    OK(clFinish(cl.queue));
    printf("%d %d %d\n", data[0], data[1], data[100]);
}

static void images_and_maps(void)
{
    struct setup cl = set_up();
    cl_image_desc shape = {
        .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 16, .image_height = 8};
    cl_mem image = clCreateImage(cl.context, CL_MEM_READ_ONLY,
                                 &(cl_image_format){CL_RGBA, CL_FLOAT}, &shape, NULL, NULL);
    cl_mem buffer = zeros(cl);
    size_t origin[3] = {0};
    float pixels[16 * 8 * 4] = {0};
    char *shared = clSVMAlloc(cl.context, CL_MEM_READ_WRITE, 256, 0);

    OK(clEnqueueWriteImage(cl.queue, image, CL_TRUE, origin, (size_t[]){4, 2, 1}, 0, 0, pixels, 0,
                           NULL, NULL));
    OK(clEnqueueReadBufferRect(cl.queue, buffer, CL_TRUE, origin, origin, (size_t[]){8, 3, 2}, 0, 0,
                               0, 0, pixels, 0, NULL, NULL));

    void *view = clEnqueueMapBuffer(cl.queue, buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, 512,
                                    0, NULL, NULL, NULL);
    OK(clEnqueueUnmapMemObject(cl.queue, buffer, view, 0, NULL, NULL));
    OK(clEnqueueSVMMemcpy(cl.queue, CL_TRUE, shared, pixels, 100, 0, NULL, NULL));
    clSVMFree(cl.context, shared);
}

static void show_queue(cl_command_queue queue, cl_kernel kernel)
{
    cl_queue_properties list[8] = {0};
    cl_command_queue_properties bits = 0;
    cl_uint references = 0;
    cl_ulong time = 0;
    size_t size = 99;
    cl_event event;

    OK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof bits, &bits, NULL));
    OK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, sizeof list, list, &size));
    printf("bits %d; list of %zu: %d %d\n", (int)bits, size, (int)list[0], (int)list[1]);
    launch(queue, kernel, &event);
    OK(clFinish(queue));
    printf("profiling %d\n",
           clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
    OK(clReleaseEvent(event));

    /* The runtime's own threads let go of the command a moment after it is finished. */
    settle();
    OK(clGetCommandQueueInfo(queue, CL_QUEUE_REFERENCE_COUNT, sizeof references, &references,
                             NULL));
    printf("queue references %u\n", references);
    OK(clReleaseCommandQueue(queue));
}

static void observe(void)
{
    static const cl_queue_properties lists[][3] = {
        {0},
        {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0},
        {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0},
    };
    struct setup cl = set_up();
    cl_kernel add = kernel_on(cl, "add", zeros(cl));
    cl_event gate = clCreateUserEvent(cl.context, NULL), held;
    cl_uint references;

    OK(clEnqueueTask(cl.queue, add, 1, &gate, &held));
    OK(clGetEventInfo(held, CL_EVENT_REFERENCE_COUNT, sizeof references, &references, NULL));
    printf("event references %u\n", references);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clReleaseEvent(held));
    show_queue(cl.queue, add);
    show_queue(clCreateCommandQueue(cl.context, cl.device, CL_QUEUE_PROFILING_ENABLE, NULL), add);
    show_queue(clCreateCommandQueueWithProperties(cl.context, cl.device, NULL, NULL), add);
    for (int i = 0; i < 3; i++)
        show_queue(clCreateCommandQueueWithProperties(cl.context, cl.device, lists[i], NULL), add);
}

/* Prints what the program itself measures, for comparison with the trace. */
static void own_timing(void)
{
    struct setup cl = set_up();
    cl_command_queue queue =
        clCreateCommandQueue(cl.context, cl.device, CL_QUEUE_PROFILING_ENABLE, NULL);
    cl_ulong start, end;
    cl_event event;

    OK(clEnqueueTask(queue, kernel_on(cl, "slow", zeros(cl)), 0, NULL, &event));
    OK(clWaitForEvents(1, &event));
    OK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
    OK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
    printf("%llu\n", (unsigned long long)(end - start));
}

static void CL_CALLBACK on_build(cl_program program, void *unused)
{
    (void)unused;
    usleep(50000);
    clRetainProgram(program);
    usleep(50000);
}

static atomic_int callbacks;

/* Compiled to a jump, so the call seems to come from inside the runtime. */
static void CL_CALLBACK on_complete(cl_event event, cl_int status, void *context)
{
    (void)status;
    clRetainContext(context);
    clReleaseContext(context);
    callbacks++;
    clRetainEvent(event);
}

static void reentry(void)
{
    struct setup cl = set_up();
    cl_program program =
        clCreateProgramWithSource(cl.context, 1, (const char *[]){source}, NULL, NULL);
    cl_kernel add = kernel_on(cl, "add", zeros(cl));

    OK(clBuildProgram(program, 0, NULL, NULL, on_build, NULL));
    for (int i = 0; i < 20; i++) {
        cl_event event;

        launch(cl.queue, add, &event);
        OK(clSetEventCallback(event, CL_COMPLETE, on_complete, cl.context));
    }
    OK(clFinish(cl.queue));
    while (callbacks < 20)
        usleep(1000);
    settle();
}

static void CL_CALLBACK on_destroyed(cl_context context, void *unused)
{
    (void)context, (void)unused;
    callbacks++;
}

static void wait_for_destructor(void)
{
    struct setup cl = set_up();
    cl_mem buffer = clCreateBuffer(cl.context, 0, 64 << 20, NULL, NULL);

    for (int i = 0; i < 2; i++) {
        OK(clEnqueueFillBuffer(cl.queue, buffer, &i, sizeof i, 0, 64 << 20, 0, NULL, NULL));
        if (i == 0)
            OK(clSetContextDestructorCallback(cl.context, on_destroyed, NULL));
    }
    OK(clFlush(cl.queue));
    OK(clReleaseMemObject(buffer));
    OK(clReleaseCommandQueue(cl.queue));
    OK(clReleaseContext(cl.context));
    for (int ms = 0; ms < 20000 && !callbacks; ms++)
        usleep(1000);
    CHECK(callbacks);
}

/* On a CPU, the host sees what a kernel writes there with no call. */
static cl_mem share(struct setup cl, volatile int *words)
{
    return clCreateBuffer(cl.context, CL_MEM_USE_HOST_PTR, ITEMS * sizeof *words, (void *)words,
                          NULL);
}

static void exit_without_waiting(void)
{
    static _Alignas(4096) volatile int seen[ITEMS];
    struct setup cl = set_up();
    cl_kernel add = kernel_on(cl, "add", share(cl, seen));

    for (int i = 0; i < 5; i++)
        launch(cl.queue, add, NULL);
    OK(clFlush(cl.queue));
    while (*seen != 15)
        usleep(1000);
    settle();
}

/* Until the kernel runs, PoCL may be compiling it, and would crash in an exit. */
static void endless_kernel(void)
{
    static _Alignas(4096) volatile int seen[ITEMS];
    struct setup cl = set_up();

    OK(clEnqueueTask(cl.queue, kernel_on(cl, "spin", share(cl, seen)), 0, NULL, NULL));
    OK(clFlush(cl.queue));
    while (!seen[1])
        usleep(1000);
}

static void blocked(void)
{
    struct setup cl = set_up();
    cl_event never = clCreateUserEvent(cl.context, NULL);

    printf("%d\n", getpid());
    fflush(stdout);
    clWaitForEvents(1, &never);
}

static void *work_on_device(void *device)
{
    struct setup cl = {.device = device};

    cl.context = clCreateContext(NULL, 1, &cl.device, NULL, NULL, NULL);
    cl.queue = clCreateCommandQueue(cl.context, cl.device, 0, NULL);

    cl_kernel add = kernel_on(cl, "add", zeros(cl));
    for (int i = 0; i < 100; i++)
        launch(cl.queue, add, NULL);
    OK(clFinish(cl.queue));
    return NULL;
}

static void two_devices(void)
{
    cl_device_id devices[2];
    pthread_t thread;

    OK(clGetDeviceIDs(set_up().platform, CL_DEVICE_TYPE_ALL, 2, devices, NULL));
    work_on_device(devices[0]);
    CHECK(pthread_create(&thread, NULL, work_on_device, devices[1]) == 0);
    work_on_device(devices[0]);
    pthread_join(thread, NULL);
}

#define EXTENSION(name) ((name##_fn)clGetExtensionFunctionAddressForPlatform(cl.platform, #name))

static void command_buffer(void)
{
    struct setup cl = set_up();
    cl_command_buffer_khr list = EXTENSION(clCreateCommandBufferKHR)(1, &cl.queue, NULL, NULL);
    cl_mem from = zeros(cl), to = zeros(cl);
    int word = 0;

    OK(clEnqueueWriteBuffer(cl.queue, from, CL_TRUE, 0, sizeof word, &(int){42}, 0, NULL, NULL));
    OK(EXTENSION(clCommandCopyBufferKHR)(list, NULL, from, to, 0, 0, 64, 0, NULL, NULL, NULL));
    OK(EXTENSION(clFinalizeCommandBufferKHR)(list));
    for (int i = 0; i < 3; i++) {
        OK(EXTENSION(clEnqueueCommandBufferKHR)(0, NULL, list, 0, NULL, NULL));
        OK(clFinish(cl.queue));
        settle();
    }
    OK(clEnqueueReadBuffer(cl.queue, to, CL_TRUE, 0, sizeof word, &word, 0, NULL, NULL));
    printf("%d %p\n", word,
           clGetExtensionFunctionAddressForPlatform(cl.platform, "clMemFreeINTEL"));
}

MAIN(SCENARIO(kernels), SCENARIO(images_and_maps), SCENARIO(observe), SCENARIO(own_timing),
     SCENARIO(reentry), SCENARIO(wait_for_destructor), SCENARIO(exit_without_waiting),
     SCENARIO(endless_kernel), SCENARIO(blocked), SCENARIO(two_devices), SCENARIO(command_buffer))
