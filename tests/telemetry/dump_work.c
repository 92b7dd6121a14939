/* OpenCL programs for --dump. A buffer starts as 0, 1, 2 and so on, and `add` adds to each item. */
#include "opencl.h"

#include <semaphore.h>
#include <unistd.h>

#define ITEMS 65536
#define BYTES (ITEMS * sizeof(int))

static const char source[] =
    "kernel void add(global int *x, long n) { x[get_global_id(0)] += n; }\n"
    "kernel void copy(global int *to, local int *unused, global const int *from, global int *null)"
    "{ to[get_global_id(0)] = from[get_global_id(0)]; }\n"
    "kernel void odd$name(global int *x) { x[0] = -1; }\n";
static int items[ITEMS];

static cl_mem make_buffer(cl_context context, cl_mem_flags flags)
{
    for (int i = 0; i < ITEMS; i++)
        items[i] = i;

    cl_mem buffer = clCreateBuffer(context, flags | CL_MEM_COPY_HOST_PTR, BYTES, items, NULL);
    CHECK(buffer);
    return buffer;
}

static cl_kernel make_add(cl_context context, cl_mem buffer, cl_long amount)
{
    cl_kernel kernel = build(context, source, "add");

    OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    OK(clSetKernelArg(kernel, 1, sizeof amount, &amount));
    return kernel;
}

static void launch(cl_command_queue queue, cl_kernel kernel, const cl_event *after, cl_event *event)
{
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){ITEMS}, NULL, after != NULL, after,
                              event));
}

static void expect(cl_command_queue queue, cl_mem buffer, int added)
{
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, items, 0, NULL, NULL));
    for (int i = 0; i < ITEMS; i++)
        CHECK(items[i] == i + added);
    printf("added %d\n", added);
}

/* Five launches of `add` that follow a refused one, then one of `copy`, and a task. */
static void launches(void)
{
    struct setup cl = set_up();
    cl_mem x = make_buffer(cl.context, 0), y = make_buffer(cl.context, 0);
    cl_kernel add = make_add(cl.context, x, 10), copy = build(cl.context, source, "copy");
    cl_kernel task = build(cl.context, source, "odd$name");

    CHECK(clEnqueueNDRangeKernel(cl.queue, add, 9, NULL, (size_t[9]){1}, NULL, 0, NULL, NULL) ==
          CL_INVALID_WORK_DIMENSION);
    for (int i = 0; i < 5; i++)
        launch(cl.queue, add, NULL, NULL);
    OK(clSetKernelArg(copy, 0, sizeof y, &y));
    OK(clSetKernelArg(copy, 1, sizeof y, NULL));
    OK(clSetKernelArg(copy, 2, sizeof x, &x));
    OK(clSetKernelArg(copy, 3, sizeof x, &x));
    OK(clSetKernelArg(copy, 3, sizeof x, NULL));
    launch(cl.queue, copy, NULL, NULL);
    OK(clSetKernelArg(task, 0, sizeof x, &x));
    OK(clEnqueueTask(cl.queue, task, 0, NULL, NULL));
    expect(cl.queue, y, 50);
}

/* Each launch waits for a user event that is set last, and another queue overwrites its result. */
static void gated(void)
{
    struct setup cl = set_up();
    cl_command_queue_properties unordered = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    cl_command_queue queue = clCreateCommandQueue(cl.context, cl.device, unordered, NULL);
    cl_mem x = make_buffer(cl.context, (cl_mem_flags)number_argument(2));
    cl_mem result = make_buffer(cl.context, 0);
    cl_kernel add = make_add(cl.context, x, 1);
    cl_event gate = clCreateUserEvent(cl.context, NULL), last, filled;

    CHECK(queue && gate);
    last = gate;
    for (int round = 0; round < 20; round++) {
        OK(clEnqueueFillBuffer(cl.queue, x, &(int){100 * round}, sizeof(int), 0, BYTES, 1, &last,
                               &filled));
        launch(queue, add, &filled, &last);
    }
    OK(clEnqueueCopyBuffer(cl.queue, x, result, 0, 0, BYTES, 1, &last, NULL));
    OK(clReleaseMemObject(x));
    OK(clFlush(queue));
    OK(clFlush(cl.queue));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clEnqueueReadBuffer(cl.queue, result, CL_TRUE, 0, BYTES, items, 0, NULL, NULL));
    printf("%d %d\n", items[0], items[ITEMS - 1]);
}

static void never_opened(void)
{
    struct setup cl = set_up();
    cl_event gate = clCreateUserEvent(cl.context, NULL);

    launch(cl.queue, make_add(cl.context, make_buffer(cl.context, 0), 1), &gate, NULL);
}

/* The launch is refused, so that nothing of the program's waits for the gate. */
static void refused_at_a_gate(void)
{
    struct setup cl = set_up();
    cl_event gate = clCreateUserEvent(cl.context, NULL);
    cl_mem x = make_buffer(cl.context, 0);
    cl_kernel add = make_add(cl.context, x, 1);

    CHECK(clEnqueueNDRangeKernel(cl.queue, add, 9, NULL, (size_t[9]){1}, NULL, 1, &gate, NULL) ==
          CL_INVALID_WORK_DIMENSION);
    OK(clFinish(cl.queue));
    launch(cl.queue, add, NULL, NULL);
    expect(cl.queue, x, 1);
}

/* The launch's own wait list is over long before the fill that is ahead of it in its queue. */
static void behind_a_fill(void)
{
    struct setup cl = set_up();
    cl_event gate = clCreateUserEvent(cl.context, NULL), open = clCreateUserEvent(cl.context, NULL);
    cl_mem x = make_buffer(cl.context, 0);
    cl_kernel add = make_add(cl.context, x, 1);

    OK(clSetUserEventStatus(open, CL_COMPLETE));
    OK(clEnqueueFillBuffer(cl.queue, x, &(int){7}, sizeof(int), 0, BYTES, 1, &gate, NULL));
    launch(cl.queue, add, &open, NULL);
    usleep(20000);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clFinish(cl.queue));
}

/* Three layers of 8 by 4 pixels. */
static void image(void)
{
    static const char text[] = "kernel void paint(write_only image2d_array_t to)"
                               "{ write_imagei(to, (int4)(1, 0, 2, 0), (int4)(-1)); }";
    const cl_image_desc desc = {CL_MEM_OBJECT_IMAGE2D_ARRAY, 8, 4, .image_array_size = 3};
    struct setup cl = set_up();
    cl_kernel paint = build(cl.context, text, "paint");

    for (int i = 0; i < ITEMS; i++)
        items[i] = i;

    cl_mem to = clCreateImage(cl.context, CL_MEM_COPY_HOST_PTR | (cl_mem_flags)number_argument(2),
                              &(cl_image_format){CL_RGBA, CL_SIGNED_INT32}, &desc, items, NULL);
    OK(clSetKernelArg(paint, 0, sizeof to, &to));
    OK(clEnqueueTask(cl.queue, paint, 0, NULL, NULL));
    OK(clFinish(cl.queue));
}

/* The kernel gets the second half. The memory is freed while a refused launch's read needs it. */
static void shared_memory(void)
{
    struct setup cl = set_up();
    cl_event gate = clCreateUserEvent(cl.context, NULL);
    cl_kernel add = make_add(cl.context, make_buffer(cl.context, 0), 5);
    int *x = clSVMAlloc(cl.context, CL_MEM_READ_WRITE, 2 * BYTES, 0);

    OK(clEnqueueSVMMemcpy(cl.queue, CL_FALSE, x + ITEMS, items, BYTES, 0, NULL, NULL));
    OK(clSetKernelArgSVMPointer(add, 0, x + ITEMS));
    launch(cl.queue, add, NULL, NULL);
    OK(clFinish(cl.queue));
    CHECK(clEnqueueNDRangeKernel(cl.queue, add, 9, NULL, (size_t[9]){1}, NULL, 1, &gate, NULL));
    clSVMFree(cl.context, x);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    usleep(20000);
    OK(clFinish(cl.queue));
}

static void called_off(void)
{
    struct setup cl = set_up();
    cl_event gate = clCreateUserEvent(cl.context, NULL), event;
    cl_int status;

    launch(cl.queue, make_add(cl.context, make_buffer(cl.context, 0), 1), &gate, &event);
    OK(clSetUserEventStatus(gate, -5));
    printf("%d\n", clWaitForEvents(1, &event));
    OK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    CHECK(status < 0);
}

static void own_event(void)
{
    struct setup cl = set_up();
    cl_command_queue queue =
        clCreateCommandQueue(cl.context, cl.device, CL_QUEUE_PROFILING_ENABLE, NULL);
    cl_mem x = make_buffer(cl.context, 0);
    cl_command_type type;
    cl_ulong begin, end;
    cl_event event;

    launch(queue, make_add(cl.context, x, 1), NULL, &event);
    OK(clRetainEvent(event));
    OK(clWaitForEvents(1, &event));
    OK(clReleaseEvent(event));
    OK(clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL));
    CHECK(type == CL_COMMAND_NDRANGE_KERNEL);
    OK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof begin, &begin, NULL));
    OK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
    OK(clReleaseEvent(event));

    /* Some of these are likely to get the released event's handle. */
    for (int i = 0; i < 20; i++) {
        OK(clEnqueueReadBuffer(queue, x, CL_TRUE, 0, BYTES, items, 0, NULL, &event));
        OK(clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL));
        CHECK(type == CL_COMMAND_READ_BUFFER);
    }
    printf("%llu\n", (unsigned long long)(end - begin));
}

static void clone_and_part(void)
{
    struct setup cl = set_up();
    cl_mem x = make_buffer(cl.context, 0);
    cl_mem part =
        clCreateSubBuffer(x, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){4096, 400}, NULL);
    cl_kernel original = make_add(cl.context, part, 7), clone = clCloneKernel(original, NULL);

    CHECK(clone);
    OK(clSetKernelArg(original, 0, sizeof x, &x));
    OK(clEnqueueNDRangeKernel(cl.queue, clone, 1, NULL, &(size_t){100}, NULL, 0, NULL, NULL));
    OK(clFinish(cl.queue));
}

/* Prints the program's binary in hex, and makes another program from it. */
static void built(void)
{
    struct setup cl = set_up();
    const char *parts[] = {"kernel void first(global int *x)not this", " { *x = 1; }\n"};
    cl_program program = clCreateProgramWithSource(cl.context, 2, parts, (size_t[]){32, 0}, NULL);
    size_t size;

    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));

    unsigned char *binary = malloc(size);
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    for (size_t i = 0; i < size; i++)
        printf("%02x", binary[i]);
    CHECK(clCreateProgramWithBinary(cl.context, 1, &cl.device, &size,
                                    (const unsigned char **)&binary, NULL, NULL));
    free(binary);
    CHECK(clCreateProgramWithIL(cl.context, "\x03\x02\x23\x07\0IL", 7, NULL));
    CHECK(!clCreateProgramWithIL(cl.context, NULL, 7, NULL));
    CHECK(!clCreateProgramWithSource(cl.context, 0, parts, NULL, NULL));
    CHECK(clBuildProgram(NULL, 0, NULL, NULL, NULL, NULL) == CL_INVALID_PROGRAM);
}

static void notify(cl_program program, void *semaphore)
{
    CHECK(program);
    sem_post(semaphore);
}

/* Builds its argument, with a callback or without, and prints the result. */
static void build_argument(void)
{
    struct setup cl = set_up();
    const char *text = arguments[2];
    cl_program program = clCreateProgramWithSource(cl.context, 1, &text, NULL, NULL);
    long notifies = number_argument(3);
    sem_t done;

    sem_init(&done, 0, !notifies);
    printf("%d\n", clBuildProgram(program, 0, NULL, NULL, notifies ? notify : NULL,
                                  notifies ? &done : NULL));
    sem_wait(&done);
}

static void linked(void)
{
    struct setup cl = set_up();
    cl_program object =
        clCreateProgramWithSource(cl.context, 1, &(const char *){source}, NULL, NULL);

    OK(clCompileProgram(object, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL));

    cl_program program = clLinkProgram(cl.context, 0, NULL, NULL, 1, &object, NULL, NULL, NULL);
    CHECK(program && clCreateKernel(program, "add", NULL));
}

MAIN(SCENARIO(launches), SCENARIO(gated), SCENARIO(never_opened), SCENARIO(called_off),
     SCENARIO(own_event), SCENARIO(clone_and_part), SCENARIO(built), SCENARIO(build_argument),
     SCENARIO(linked), SCENARIO(refused_at_a_gate), SCENARIO(behind_a_fill), SCENARIO(image),
     SCENARIO(shared_memory))
