/* Ways to waste an OpenCL device's time, each with its cure. */
#define CL_TARGET_OPENCL_VERSION 300
#include "waste.h"

#include <CL/cl.h>

#define COUNT (1 << 20)

static const char *source =
    "kernel void bump(global const uint *in, global uint *out, int turns) {\n"
    "    uint value = in[get_global_id(0)];\n"
    "    while (turns--)\n"
    "        value = (value ^ value >> 7) * 2654435761u;\n"
    "    out[get_global_id(0)] += value;\n"
    "}\n";

static cl_uint data[COUNT];
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_kernel bump;
static cl_mem in, out;

static cl_kernel build(void)
{
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);

    clBuildProgram(program, 1, &device, NULL, NULL, NULL);

    cl_kernel kernel = clCreateKernel(program, "bump", NULL);
    clReleaseProgram(program);
    return kernel;
}

/* One work-group size throughout, since PoCL compiles a kernel again for each. */
static void launch(cl_mem input, size_t first, size_t count, int turns)
{
    clSetKernelArg(bump, 0, sizeof(cl_mem), &input);
    clSetKernelArg(bump, 1, sizeof(cl_mem), &out);
    clSetKernelArg(bump, 2, sizeof turns, &turns);
    clEnqueueNDRangeKernel(queue, bump, 1, &first, &count, &(size_t){64}, 0, NULL, NULL);
}

static double result(void)
{
    cl_uint value = 0;

    clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL);
    return value;
}

static double rebuild(bool cured)
{
    for (int step = 0; step < 5; step++) {
        if (!cured) {
            clReleaseKernel(bump);
            bump = build();
        }
        launch(in, 0, 4096, 0);
    }
    return result();
}

static double allocate(bool cured)
{
    /* Large enough that the C library gives it back to the kernel each time. */
    const size_t size = 40 << 20;
    cl_mem scratch = NULL;

    for (cl_uint step = 0; step < 8; step++) {
        if (!scratch)
            scratch = clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, NULL);
        clEnqueueFillBuffer(queue, scratch, &step, sizeof step, 0, size, 0, NULL, NULL);
        launch(scratch, 0, 4096, 0);
        if (!cured) {
            clFinish(queue);
            clReleaseMemObject(scratch);
            scratch = NULL;
        }
    }
    return result();
}

static double resend(bool cured)
{
    for (int step = 0; step < 100; step++) {
        if (!cured || step == 0)
            clEnqueueWriteBuffer(queue, in, CL_TRUE, 0, sizeof data, data, 0, NULL, NULL);
        launch(in, 0, COUNT / 16, 0);
    }
    return result();
}

static double send_in_pieces(bool cured)
{
    size_t piece = cured ? COUNT / 4 : 64;

    for (size_t at = 0; at < COUNT / 4; at += piece)
        clEnqueueWriteBuffer(queue, in, CL_TRUE, at * sizeof *data, piece * sizeof *data, data + at,
                             0, NULL, NULL);
    launch(in, 0, 4096, 0);
    return result();
}

static double wait_each_time(bool cured)
{
    for (int step = 0; step < 2000; step++) {
        launch(in, 0, 4096, 8);
        if (!cured)
            clFinish(queue);
    }
    return result();
}

/* A solver that looks at its residual after every step, where every two hundredth would do. */
static double look_each_time(bool cured)
{
    for (int step = 1; step <= 2000; step++) {
        launch(in, 0, 4096, 8);
        if (!cured || step % 200 == 0)
            result();
    }
    return result();
}

/* The host writes a report halfway, which needs nothing of the second half. */
static double leave_idle(bool cured)
{
    launch(in, 0, COUNT, 1);
    clFinish(queue);
    if (!cured)
        work_for(100000);
    launch(in, 0, COUNT, 100);
    clFlush(queue);
    if (cured)
        work_for(100000);
    return result();
}

static double take_turns(bool cured)
{
    for (int step = 0; step < 20; step++) {
        launch(in, 0, COUNT / 4, 12);
        launch(in, 0, COUNT / 4, 12);
        cured ? clFlush(queue) : clFinish(queue);
        work_for(4000);
    }
    return result();
}

static double launch_in_pieces(bool cured)
{
    size_t piece = cured ? COUNT : 64;

    for (size_t at = 0; at < COUNT; at += piece)
        launch(in, at, piece, 0);
    return result();
}

int main(int argc, char **argv)
{
    static const struct example examples[] = {
        {"rebuild-in-loop", rebuild},
        {"allocation-in-loop", allocate},
        {"redundant-transfer", resend},
        {"small-transfers", send_in_pieces},
        {"sync-after-every-launch", wait_each_time},
        {"blocking-transfer", look_each_time},
        {"device-idle", leave_idle},
        {"low-device-use", launch_in_pieces},
        {"host-wait", take_turns},
        {0},
    };
    cl_platform_id platform;

    (void)argc;
    if (clGetPlatformIDs(1, &platform, NULL) != CL_SUCCESS ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) != CL_SUCCESS) {
        fputs("there is no OpenCL device\n", stderr);
        return 1;
    }
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    bump = build();
    out = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof data, data, NULL);
    for (cl_uint i = 0; i < COUNT; i++)
        data[i] = i + 1;
    in = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof data, data, NULL);
    return run_example(examples, argv, true);
}
