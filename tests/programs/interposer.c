/* Another tool's preloaded library, which stands in front of a traced and an untraced function. */
#include "opencl.h"

#include <dlfcn.h>
#include <unistd.h>

cl_int clSetKernelArg(cl_kernel kernel, cl_uint arg_index, size_t arg_size, const void *arg_value)
{
    __typeof__(&clSetKernelArg) next = dlsym(RTLD_NEXT, "clSetKernelArg");

    puts("interposed");
    return next(kernel, arg_index, arg_size, arg_value);
}

pid_t getpgrp(void)
{
    pid_t (*next)(void) = dlsym(RTLD_NEXT, "getpgrp");

    return next == getpgrp ? -1 : 4242;
}
