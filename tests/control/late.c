/* Loads the tracer in mid-run. Its argument is the tracer's library. */
#include "opencl.h"

#include <dlfcn.h>

int main(int argc, char **argv)
{
    struct setup cl = set_up();
    cl_kernel kernel = build(cl.context, "kernel void early(void) {}", "early");

    ping(1);
    CHECK(argc == 2 && dlopen(argv[1], RTLD_NOW));
    ping(2);

    /* The first queue was made unseen, and the second is not. */
    cl_command_queue queues[] = {cl.queue, clCreateCommandQueue(cl.context, cl.device, 0, NULL)};
    for (int i = 0; i < 2; i++) {
        OK(clEnqueueNDRangeKernel(queues[i], kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL));
        OK(clFinish(queues[i]));
    }
    return 0;
}
