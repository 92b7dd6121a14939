/* Stands in for a runtime that takes IL, which Debian's PoCL does not. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

cl_program clCreateProgramWithIL(cl_context context, const void *il, size_t length, cl_int *error)
{
    static char program;

    if (error)
        *error = context && il && length ? CL_SUCCESS : CL_INVALID_VALUE;
    return context && il && length ? (cl_program)&program : NULL;
}
