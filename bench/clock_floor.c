/* The least that any tracer could add: a preloaded wrapper that only reads the counter twice. */
#include "session/machine.h"

#include <dlfcn.h>
#include <stddef.h>

int32_t clSetKernelArg(void *kernel, uint32_t index, size_t size, const void *value);

static __typeof__(&clSetKernelArg) real;

__attribute__((constructor)) static void find_real(void)
{
    real = dlsym(RTLD_NEXT, "clSetKernelArg");
}

int32_t clSetKernelArg(void *kernel, uint32_t index, size_t size, const void *value)
{
    volatile uint64_t times[2];

    times[0] = ht_counter();

    int32_t result = real(kernel, index, size, value);
    times[1] = ht_counter();
    (void)times;
    return result;
}
