/* y = a * x + y on an OpenCL device, a hundred times. `make demo` traces it. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>

#define COUNT (1 << 20)

static const char *source = "kernel void saxpy(float a, global const float *x, global float *y) {\n"
                            "    y[get_global_id(0)] += a * x[get_global_id(0)];\n"
                            "}\n";

static float x[COUNT], y[COUNT];

int main(void)
{
    cl_platform_id platform;
    cl_device_id device;

    if (clGetPlatformIDs(1, &platform, NULL) != CL_SUCCESS ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) != CL_SUCCESS) {
        fputs("saxpy: there is no OpenCL device\n", stderr);
        return 1;
    }
    for (int i = 0; i < COUNT; i++)
        x[i] = 1;

    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 1, &device, NULL, NULL, NULL);

    cl_kernel kernel = clCreateKernel(program, "saxpy", NULL);
    cl_mem device_x = clCreateBuffer(context, CL_MEM_READ_ONLY, sizeof x, NULL, NULL);
    cl_mem device_y = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof y, NULL, NULL);
    clSetKernelArg(kernel, 0, sizeof(float), &(float){2});
    clSetKernelArg(kernel, 1, sizeof(cl_mem), &device_x);
    clSetKernelArg(kernel, 2, sizeof(cl_mem), &device_y);

    clEnqueueWriteBuffer(queue, device_x, CL_FALSE, 0, sizeof x, x, 0, NULL, NULL);
    clEnqueueWriteBuffer(queue, device_y, CL_FALSE, 0, sizeof y, y, 0, NULL, NULL);
    for (int i = 0; i < 100; i++)
        clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){COUNT}, NULL, 0, NULL, NULL);
    clEnqueueReadBuffer(queue, device_y, CL_TRUE, 0, sizeof y, y, 0, NULL, NULL);
    printf("y[0] = %g\n", y[0]);
    return y[0] != 200;
}
