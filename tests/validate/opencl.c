/* Mistakes with OpenCL. The tests find the lines that they expect by the comments on them. */
#include "opencl.h"

#include "settle.h"
#include "twins.h"

#include <pthread.h>
#include <unistd.h>

#define SIZE 4096

static struct setup cl;
static char host[2 * SIZE];

static cl_mem make_buffer(cl_context context)
{
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, SIZE, NULL, NULL); /* made */

    CHECK(buffer);
    return buffer;
}

static cl_kernel make_kernel(void)
{
    cl_kernel kernel = build(cl.context, "kernel void k(global int *p, int n) { *p = n; }", "k");
    cl_program program;

    OK(clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof(cl_program), &program, NULL));
    OK(clReleaseProgram(program));
    return kernel;
}

static void launch(cl_kernel kernel)
{
    clEnqueueNDRangeKernel(cl.queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL); /* run */
    OK(clFinish(cl.queue));
}

static void tear_down(void)
{
    OK(clReleaseCommandQueue(cl.queue));
    OK(clReleaseContext(cl.context));
}

static void leak(void)
{
    cl = set_up();
    for (int i = 0; i < 3; i++) {
        cl_mem buffer = make_buffer(cl.context);

        if (RIGHT)
            OK(clReleaseMemObject(buffer));
    }
    tear_down();
}

static void extra_retain(void)
{
    cl = set_up();

    cl_mem buffer = make_buffer(cl.context);
    OK(clRetainMemObject(buffer)); /* retained */
    OK(clReleaseMemObject(buffer));
    if (RIGHT)
        OK(clReleaseMemObject(buffer));
    tear_down();
}

static void leaked_event(void)
{
    cl_event event;

    cl = set_up();
    OK(clEnqueueMarkerWithWaitList(cl.queue, 0, NULL, &event)); /* leaked_event */
    OK(clFinish(cl.queue));
    if (RIGHT)
        OK(clReleaseEvent(event));
    tear_down();
}

/* A runtime may wait for ever on the lock of a freed object. */
static void limit_time(void)
{
    alarm(RIGHT ? 0 : 5);
}

static cl_mem released_buffer(void)
{
    cl = set_up();
    limit_time();

    cl_mem buffer = make_buffer(cl.context);
    if (RIGHT)
        OK(clRetainMemObject(buffer));
    OK(clReleaseMemObject(buffer)); /* released */
    return buffer;
}

static void stale_buffer(void)
{
    cl_mem buffer = released_buffer();

    clEnqueueWriteBuffer(cl.queue, buffer, CL_TRUE, 0, 8, host, 0, NULL, NULL); /* stale_buffer */
    if (RIGHT)
        OK(clReleaseMemObject(buffer));
    tear_down();
}

static void second_release(void)
{
    cl_mem buffer = released_buffer();

    clReleaseMemObject(buffer); /* second_release */
    tear_down();
}

/* The loader jumps through the handle's first word, so the call never returns. */
static void crash(void)
{
    cl_mem buffer = released_buffer();

    if (!RIGHT)
        memset(buffer, 0xFF, sizeof(void *));
    clReleaseMemObject(buffer); /* crash */
    tear_down();
}

static void stale_argument(void)
{
    cl = set_up();

    cl_kernel kernel = make_kernel();
    cl_mem buffer = make_buffer(cl.context);
    OK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer));
    OK(clSetKernelArg(kernel, 1, sizeof(int), &(int){1}));
    if (!RIGHT)
        OK(clReleaseMemObject(buffer));
    limit_time();
    launch(kernel);
    if (RIGHT)
        OK(clReleaseMemObject(buffer));
    OK(clReleaseKernel(kernel));
    tear_down();
}

static void launch_without(cl_uint missing)
{
    cl = set_up();

    cl_kernel kernel = make_kernel();
    cl_mem buffer = make_buffer(cl.context);
    if (RIGHT || missing != 0)
        OK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer));
    if (RIGHT || missing != 1)
        OK(clSetKernelArg(kernel, 1, sizeof(int), &(int){1}));
    launch(kernel);
    OK(clReleaseMemObject(buffer));
    OK(clReleaseKernel(kernel));
    tear_down();
}

static void first_argument(void)
{
    launch_without(0);
}

static void last_argument(void)
{
    launch_without(1);
}

static void long_read(void)
{
    cl = set_up();

    cl_mem buffer = make_buffer(cl.context);
    size_t size = SIZE - 96 + !RIGHT;
    clEnqueueReadBuffer(cl.queue, buffer, CL_TRUE, 96, size, host, 0, NULL, NULL); /* long_read */
    OK(clReleaseMemObject(buffer));
    tear_down();
}

static void long_rectangle(void)
{
    cl = set_up();

    cl_mem buffer = make_buffer(cl.context);
    const size_t from[] = {0, 0, 0}, to[] = {48 + !RIGHT, 60, 0}, region[] = {16, 4, 1};
    clEnqueueWriteBufferRect(cl.queue, buffer, CL_TRUE, to, from, region, 64, /* long_rectangle */
                             0, 0, 0, host, 0, NULL, NULL);
    OK(clReleaseMemObject(buffer));
    tear_down();
}

static void past_sub_buffer(void)
{
    cl = set_up();

    cl_mem buffer = make_buffer(cl.context);
    cl_mem part = clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                    &(cl_buffer_region){1024, 512}, NULL);
    size_t size = RIGHT ? 512 : 1024;
    clEnqueueFillBuffer(cl.queue, part, "", 1, 0, size, 0, NULL, NULL); /* past_sub_buffer */
    OK(clFinish(cl.queue));
    OK(clReleaseMemObject(buffer));
    OK(clReleaseMemObject(part));
    tear_down();
}

static void long_shared_copy(void)
{
    cl = set_up();

    char *svm = clSVMAlloc(cl.context, CL_MEM_READ_WRITE, 1000, 0);
    size_t size = 900 + !RIGHT;
    clEnqueueSVMMemcpy(cl.queue, CL_TRUE, host, svm + 100, size, 0, 0, 0); /* long_shared_copy */
    clSVMFree(cl.context, svm);
    tear_down();
}

static void other_context(void)
{
    cl = set_up();

    cl_context other = clCreateContext(NULL, 1, &cl.device, NULL, NULL, NULL);
    cl_mem buffer = make_buffer(RIGHT ? cl.context : other);
    clEnqueueWriteBuffer(cl.queue, buffer, CL_TRUE, 0, 8, host, 0, NULL, NULL); /* other_context */
    OK(clReleaseMemObject(buffer));
    OK(clReleaseContext(other));
    tear_down();
}

static void refused(void)
{
    cl = set_up();

    cl_mem buffer = clCreateBuffer(cl.context, 0, RIGHT, NULL, NULL); /* refused */
    if (buffer)
        OK(clReleaseMemObject(buffer));
    tear_down();
}

/* The copy is held up until after the free, and the allocator keeps so small a block mapped. */
static void early_free(void)
{
    cl = set_up();

    char *svm = clSVMAlloc(cl.context, CL_MEM_READ_WRITE, 256, 0);
    cl_event gate = clCreateUserEvent(cl.context, NULL);
    OK(clEnqueueSVMMemcpy(cl.queue, CL_FALSE, host, svm, 256, 1, &gate, NULL));
    if (!RIGHT)
        clSVMFree(cl.context, svm); /* early_free */
    usleep(50000);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clFinish(cl.queue));
    if (RIGHT)
        clSVMFree(cl.context, svm);
    OK(clReleaseEvent(gate));
    tear_down();
}

static void no_wait(void)
{
    cl = set_up();

    cl_mem buffer = make_buffer(cl.context);
    OK(clEnqueueReadBuffer(cl.queue, buffer, CL_FALSE, 0, 8, host, 0, NULL, NULL)); /* no_wait */
    OK(RIGHT ? clFinish(cl.queue) : clFlush(cl.queue));
    settle();
    OK(clReleaseMemObject(buffer));
    tear_down();
}

/* What follows is right, though it may not look it. */

static void polled(void)
{
    cl_int status = CL_QUEUED;
    cl_event read;

    cl = set_up();

    char *svm = clSVMAlloc(cl.context, CL_MEM_READ_WRITE, 256, 0);
    cl_mem buffer = make_buffer(cl.context);
    OK(clEnqueueReadBuffer(cl.queue, buffer, CL_FALSE, 0, 8, host, 0, NULL, NULL));
    OK(clEnqueueSVMMemFill(cl.queue, svm, "", 1, 256, 0, NULL, &read));
    OK(clFlush(cl.queue));
    for (; status != CL_COMPLETE; usleep(1000))
        OK(clGetEventInfo(read, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    clSVMFree(cl.context, svm);
    OK(clReleaseEvent(read));
    OK(clReleaseMemObject(buffer));
    tear_down();
}

static _Atomic int called;

static void on_complete(cl_event event, cl_int status, void *unused)
{
    (void)unused;
    OK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    called = 1;
}

static void called_back(void)
{
    cl_event read;

    cl = set_up();

    cl_mem buffer = make_buffer(cl.context);
    cl_event gate = clCreateUserEvent(cl.context, NULL);
    OK(clEnqueueReadBuffer(cl.queue, buffer, CL_FALSE, 0, 8, host, 1, &gate, &read));
    OK(clSetEventCallback(read, CL_COMPLETE, on_complete, NULL));
    OK(clReleaseEvent(read));
    OK(clReleaseMemObject(buffer));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clReleaseEvent(gate));
    while (!called)
        usleep(1000);
    tear_down();
}

static void through_another_queue(void)
{
    cl_event read;

    cl = set_up();

    cl_command_queue other = clCreateCommandQueue(cl.context, cl.device, 0, NULL);
    cl_mem buffer = make_buffer(cl.context);
    OK(clEnqueueReadBuffer(cl.queue, buffer, CL_FALSE, 0, 8, host, 0, NULL, &read));
    OK(clFlush(cl.queue));
    OK(clEnqueueBarrierWithWaitList(other, 1, &read, NULL));
    OK(clReleaseEvent(read));
    OK(clFinish(other));
    OK(clReleaseCommandQueue(other));
    OK(clReleaseMemObject(buffer));
    tear_down();
}

static void kept_alive(void)
{
    cl_context context;

    cl = set_up();
    OK(clReleaseContext(cl.context));
    OK(clGetCommandQueueInfo(cl.queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, NULL));
    OK(clRetainContext(context));
    OK(clReleaseMemObject(make_buffer(context)));
    tear_down();
}

static void *churn(void *unused)
{
    for (long i = arguments[2] ? number_argument(2) : 100; i > 0; i--) {
        cl_mem buffer = make_buffer(cl.context);

        OK(clRetainContext(cl.context));
        OK(clEnqueueWriteBuffer(cl.queue, buffer, CL_TRUE, 0, SIZE, host, 0, NULL, NULL));
        OK(clReleaseMemObject(buffer));
        OK(clReleaseContext(cl.context));
    }
    return unused;
}

static void reused_handles(void)
{
    pthread_t threads[4];

    cl = set_up();
    for (int i = 0; i < 4; i++)
        CHECK(pthread_create(&threads[i], NULL, churn, NULL) == 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    tear_down();
}

MAIN(SCENARIO(leak), SCENARIO(extra_retain), SCENARIO(leaked_event), SCENARIO(stale_buffer),
     SCENARIO(second_release), SCENARIO(crash), SCENARIO(stale_argument), SCENARIO(first_argument),
     SCENARIO(last_argument), SCENARIO(long_read), SCENARIO(long_rectangle),
     SCENARIO(past_sub_buffer), SCENARIO(long_shared_copy), SCENARIO(other_context),
     SCENARIO(refused), SCENARIO(early_free), SCENARIO(no_wait), SCENARIO(polled),
     SCENARIO(called_back), SCENARIO(through_another_queue), SCENARIO(kept_alive),
     SCENARIO(reused_handles))
