/* Two functions launch one kernel, inside a range whose name is the first argument.
 * A second argument says how many times over. */
#include "opencl.h"

#include <dlfcn.h>

static struct setup cl;
static cl_kernel kernel;

__attribute__((noinline)) void launch(void)
{
    OK(clEnqueueNDRangeKernel(cl.queue, kernel, 1, NULL, (size_t[]){1}, NULL, 0, NULL, NULL));
    OK(clFinish(cl.queue));
}

__attribute__((noinline)) void forward(void)
{
    for (int i = 0; i < 30; i++)
        launch();
}

__attribute__((noinline)) void backward(void)
{
    for (int i = 0; i < 10; i++)
        launch();
}

int main(int argc, char **argv)
{
    void (*push)(const char *) = dlsym(RTLD_DEFAULT, "hetrace_range_push");

    cl = set_up();
    kernel = build(cl.context, "kernel void spin() { for (volatile int i = 0; i < 3000000; i++); }",
                   "spin");
    CHECK(push && argc >= 2);
    push(argv[1]);
    for (long rounds = argc > 2 ? strtol(argv[2], NULL, 10) : 1; rounds > 0; rounds--) {
        forward();
        backward();
    }
    return 0;
}
