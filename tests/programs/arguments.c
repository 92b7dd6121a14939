/* Arguments that are null, wild, huge or strange, in calls that the loader refuses. */
#include "opencl.h"

#include <errno.h>
#include <sys/mman.h>

static void invalid(void)
{
    char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void *wild[] = {NULL, (void *)8, (void *)0xdead0000, (void *)-4, pages + 4096, pages + 4094};
    cl_event event = (cl_event)0x1234;

    memset(pages, 'x', 8192);

    /* Readable a moment ago is not readable now. */
    printf("%d\n", clSetKernelArg(NULL, 0, 8, pages + 4096));
    munmap(pages + 4096, 4096);
    for (size_t i = 0; i < sizeof wild / sizeof *wild; i++) {
        cl_int errors[3];

        errno = 1000 + (int)i;
        printf("%d ", clSetKernelArg(NULL, 0, 8, wild[i]));
        printf("%d ", clEnqueueNDRangeKernel(NULL, NULL, ~0U, wild[i], wild[i], wild[i], ~0U,
                                             wild[i], &event));
        printf("%d ", clGetDeviceInfo(NULL, CL_DEVICE_NAME, 99, wild[i], wild[i]));
        clCreateKernel(NULL, wild[i], &errors[0]);
        clCreateProgramWithSource(NULL, 3, wild[i], wild[i], &errors[1]);
        clCreateCommandQueueWithProperties(NULL, NULL, wild[i], &errors[2]);
        clCreateImage(NULL, 0, wild[i], wild[i], NULL, NULL);
        printf("%d %d %d errno %d\n", errors[0], errors[1], errors[2], errno);
    }
}

/* The count is wrong, which a sanitizer would notice if we read with libc's functions. */
static void overlong(void)
{
    cl_event *one = calloc(1, sizeof(cl_event));

    printf("%d\n", clEnqueueMarkerWithWaitList(NULL, 64, one, NULL));
    free(one);
}

static void huge(void)
{
    static cl_event events[10000];
    static char name[(4 << 20) + 2];

    for (size_t i = 0; i < 10000; i++)
        events[i] = (cl_event)(i + 1);
    ping(3);
    clEnqueueMarkerWithWaitList(NULL, 10000, events, NULL);
    memset(name, 'n', 1000000);
    clCreateKernel(NULL, name, NULL);
    memset(name, 'n', sizeof name - 1);
    clCreateKernel(NULL, name, NULL);
    ping(3);
}

static void strings(void)
{
    const char *parts[] = {"first, and this is not part of it", "second"};
    char name[256];

    snprintf(name, sizeof name, "%s", arguments[2]);
    clCreateKernel(NULL, name, NULL);
    memset(name, '!', 8);
    clCreateProgramWithSource(NULL, 2, parts, (size_t[]){5, 0}, NULL);
    clCreateBuffer(NULL, CL_MEM_READ_ONLY | CL_MEM_HOST_NO_ACCESS | 1UL << 50, 1, NULL, NULL);
    clCreateCommandQueueWithProperties(NULL, NULL, (cl_queue_properties[]){CL_QUEUE_SIZE, 4243, 0},
                                       NULL);
}

MAIN(SCENARIO(invalid), SCENARIO(overlong), SCENARIO(huge), SCENARIO(strings))
