/* The peer: a preloaded wrapper that records clSetKernelArg through LTTng-UST. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng_events.h"

#include <dlfcn.h>

int32_t clSetKernelArg(void *kernel, uint32_t index, size_t size, const void *value);

static __typeof__(&clSetKernelArg) real;

__attribute__((constructor)) static void find_real(void)
{
    real = dlsym(RTLD_NEXT, "clSetKernelArg");
}

int32_t clSetKernelArg(void *kernel, uint32_t index, size_t size, const void *value)
{
    lttng_ust_tracepoint(peer, clSetKernelArg_entry, kernel, index, size, value);

    int32_t result = real(kernel, index, size, value);
    lttng_ust_tracepoint(peer, clSetKernelArg_exit, result);
    return result;
}
