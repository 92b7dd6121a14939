/* Setting up OpenCL for a test program. */
#ifndef TESTS_OPENCL_H
#define TESTS_OPENCL_H

#include "scenario.h"

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <CL/cl_ext.h>

#define OK(call) CHECK((call) == CL_SUCCESS)

struct setup {
    cl_platform_id platform;
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
};

static inline struct setup set_up(void)
{
    struct setup cl;

    OK(clGetPlatformIDs(1, &cl.platform, NULL));
    OK(clGetDeviceIDs(cl.platform, CL_DEVICE_TYPE_ALL, 1, &cl.device, NULL));
    CHECK((cl.context = clCreateContext(NULL, 1, &cl.device, NULL, NULL, NULL)));
    CHECK((cl.queue = clCreateCommandQueue(cl.context, cl.device, 0, NULL)));
    return cl;
}

static inline cl_kernel build(cl_context context, const char *source, const char *name)
{
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);

    OK(clBuildProgram(program, 0, NULL, "-cl-std=CL1.2", NULL, NULL));

    cl_kernel kernel = clCreateKernel(program, name, NULL);
    CHECK(kernel);
    return kernel;
}

/* The cheapest call there is: the loader refuses it without starting a driver. */
static inline void ping(long times)
{
    for (long i = 0; i < times; i++)
        CHECK(clSetKernelArg(NULL, (cl_uint)i, sizeof i, &i) == CL_INVALID_KERNEL);
}

#endif
