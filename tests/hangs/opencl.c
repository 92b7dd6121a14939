/* OpenCL programs that hang. Tests find a line by the comment at its end. */
#include "opencl.h"

static cl_event launch(struct setup cl, int forever, cl_event gate)
{
    cl_kernel kernel =
        build(cl.context, "kernel void spin(global volatile int *flag) { while (*flag); }", "spin");
    cl_mem flag = clCreateBuffer(cl.context, CL_MEM_COPY_HOST_PTR, sizeof forever, &forever, NULL);
    const cl_event *gates = gate ? &gate : NULL;
    cl_event done;
    size_t one = 1;

    OK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &flag));
    OK(clEnqueueNDRangeKernel(cl.queue, kernel, 1, 0, &one, 0, !!gate, gates, &done)); /* launch */
    return done;
}

static void endless(void)
{
    struct setup cl = set_up();

    launch(cl, 1, NULL);
    clFinish(cl.queue); /* endless */
}

static void polled(void)
{
    cl_event done = launch(set_up(), 1, NULL);

    for (cl_int state = CL_QUEUED; state != CL_COMPLETE;)
        clGetEventInfo(done, CL_EVENT_COMMAND_EXECUTION_STATUS, 4, &state, NULL); /* polled */
}

static void never_set(void)
{
    struct setup cl = set_up();
    cl_event opened = clCreateUserEvent(cl.context, NULL);
    cl_event gate = clCreateUserEvent(cl.context, NULL); /* gate */

    launch(cl, 0, opened);
    OK(clSetUserEventStatus(opened, CL_COMPLETE));
    OK(clReleaseEvent(opened));
    launch(cl, 0, gate);

    cl_event done = launch(cl, 0, NULL);
    clWaitForEvents(1, &done);
}

MAIN(SCENARIO(endless), SCENARIO(polled), SCENARIO(never_set))
