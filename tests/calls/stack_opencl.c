/* The stack that OpenCL's calls and markers take, on each slow path of the tracer. */
#include "opencl.h"
#include "painted.h"

#include <hetrace/hetrace.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static char value[4096];

static void *refused(void *unused)
{
    MEASURED(clSetKernelArg, NULL, 0, sizeof value, value);
    return unused;
}

/* The first call of a process, a thread and a child; then rings that fill, and a huge event. */
static void streams(void)
{
    static cl_event waits[20000];
    pthread_t thread;

    refused(NULL);
    CHECK(pthread_create(&thread, NULL, refused, NULL) == 0 && pthread_join(thread, NULL) == 0);
    fflush(stdout);

    pid_t child = fork();
    if (child == 0)
        exit(refused(NULL) != NULL);
    CHECK(waitpid(child, NULL, 0) == child);
    for (int i = 0; i < 2000; i++)
        refused(NULL);
    MEASURED(clWaitForEvents, 20000, waits);
}

/* As in the manual page of makecontext. */
static void on_a_local_array(void)
{
    _Alignas(16) unsigned char stack[64 << 10];
    struct setup cl = set_up();

    painted_stack = stack;
    painted_size = sizeof stack;
    for (int i = 0; i < 3; i++) {
        cl_event event;

        OK(clEnqueueTask(cl.queue, build(cl.context, "kernel void k() {}", "k"), 0, NULL, &event));
        MEASURED(clFinish, NULL);
        OK(clFinish(cl.queue));
    }
    painted_stack = default_stack;
}

static void markers(void)
{
    MEASURED(hetrace_range_push, "step");
    MEASURED(hetrace_mark, "here");
    MEASURED(hetrace_range_pop);
    MEASURED(hetrace_stop);
    MEASURED(hetrace_start);
}

static void device(void)
{
    const cl_queue_properties none[] = {0};
    struct setup cl = set_up();
    cl_kernel kernel = build(cl.context, "kernel void k(global int *p) { *p = 1; }", "k");
    cl_mem buffer = (cl_mem)MEASURED(clCreateBuffer, cl.context, 0L, sizeof value, NULL, NULL);
    cl_command_queue queue = (cl_command_queue)MEASURED(clCreateCommandQueueWithProperties,
                                                        cl.context, cl.device, none, NULL);
    cl_event event;
    cl_ulong answer;
    size_t one = 1;

    MEASURED(clGetExtensionFunctionAddressForPlatform, cl.platform, "clCreateCommandBufferKHR");
    MEASURED_OK(clSetKernelArg, kernel, 0, sizeof(cl_mem), &buffer);
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < 70; i++)
            MEASURED_OK(clEnqueueNDRangeKernel, queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL);
        MEASURED_OK(clEnqueueReadBuffer, queue, buffer, CL_FALSE, 0L, 4L, value, 0, NULL, &event);
        for (cl_int status = 1; status != CL_COMPLETE; usleep(1000))
            MEASURED_OK(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status,
                        &status, NULL);
        MEASURED_OK(clGetEventInfo, event, CL_EVENT_REFERENCE_COUNT, sizeof answer, &answer, NULL);
        MEASURED(clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_END, sizeof answer, &answer,
                 NULL);
        MEASURED_OK(clGetCommandQueueInfo, queue, CL_QUEUE_REFERENCE_COUNT, sizeof answer, &answer,
                    NULL);
        MEASURED_OK(clReleaseEvent, event);
        MEASURED_OK(clFinish, queue);
    }
}

MAIN(SCENARIO(streams), SCENARIO(on_a_local_array), SCENARIO(markers), SCENARIO(device))
