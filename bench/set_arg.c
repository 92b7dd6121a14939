/* set_arg CALLS THREADS: prints the nanoseconds that one clSetKernelArg takes on each thread. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define MAX_THREADS 256

static long calls;

static void *loop(void *kernel)
{
    for (int i = 0; i < calls; i++) {
        if (clSetKernelArg(kernel, 0, sizeof i, &i) != CL_SUCCESS)
            abort();
    }
    return NULL;
}

static double now_ns(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int argc, char **argv)
{
    const char *source = "kernel void nothing(int n) {}";
    long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    cl_kernel kernels[MAX_THREADS];
    pthread_t threads[MAX_THREADS];
    cl_platform_id platform;
    cl_device_id device;

    if (count < 1 || count > MAX_THREADS || clGetPlatformIDs(1, &platform, NULL) != CL_SUCCESS ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) != CL_SUCCESS)
        return 1;
    calls = strtol(argv[1], NULL, 10);

    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
    for (long i = 0; i < count; i++)
        kernels[i] = clCreateKernel(program, "nothing", NULL);

    double start = now_ns();
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, loop, kernels[i]);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    printf("%.2f\n", (now_ns() - start) / (double)calls);
    return 0;
}
