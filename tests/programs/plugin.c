/* A library that calls OpenCL: when it is loaded, when it is asked, and when it is unloaded. */
#include "opencl.h"

#include <dlfcn.h>

__attribute__((constructor)) static void first(void)
{
    clRetainSampler(NULL);
}

__attribute__((destructor)) static void last(void)
{
    clReleaseSampler(NULL);
}

int plugin_run(void);
int plugin_run(void)
{
    cl_int (*flush)(cl_command_queue) = dlsym(RTLD_DEFAULT, "clFlush");
    cl_int (*next)(cl_command_queue) = dlsym(RTLD_NEXT, "clFlush");

    /* Both are found only in this library's own scope. */
    CHECK(flush && next && dlsym(RTLD_DEFAULT, "plugin_run"));
    ping(3);
    return flush(NULL) + next(NULL);
}
