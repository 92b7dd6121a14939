/* empty_kernels LAUNCHES BATCH: prints the seconds that they take, with a wait after each batch. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void launch(cl_command_queue queue, cl_kernel kernel, long count)
{
    const size_t one = 1;

    while (count-- > 0) {
        if (clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL) != CL_SUCCESS)
            abort();
    }
    clFinish(queue);
}

int main(int argc, char **argv)
{
    const char *source = "kernel void nothing(void) {}";
    long batch = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    cl_platform_id platform;
    cl_device_id device;

    if (batch < 1 || clGetPlatformIDs(1, &platform, NULL) != CL_SUCCESS ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) != CL_SUCCESS)
        return 1;

    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, NULL, NULL, NULL);

    cl_kernel kernel = clCreateKernel(program, "nothing", NULL);
    launch(queue, kernel, 1);

    double start = now();
    for (long left = strtol(argv[1], NULL, 10); left > 0; left -= batch)
        launch(queue, kernel, batch);
    printf("%f\n", now() - start);
    return 0;
}
