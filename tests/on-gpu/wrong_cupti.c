/*
 * The stand-in for CUPTI, but with kernels' records made wrong, for gpu-check to notice.
 * WRONG_CUPTI says how: "count" drops one, and "duration" makes each 2% longer.
 */
#include <cupti.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static bool is_chosen(const char *fault)
{
    const char *chosen = getenv("WRONG_CUPTI");

    return chosen && strcmp(chosen, fault) == 0;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, CUpti_Activity **record)
{
    __typeof__(cuptiActivityGetNextRecord) *next = dlsym(RTLD_NEXT, "cuptiActivityGetNextRecord");
    CUptiResult result = next(buffer, used, record);

    if (result != CUPTI_SUCCESS || (*record)->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        return result;

    CUpti_ActivityKernel10 *kernel = (CUpti_ActivityKernel10 *)*record;
    if (is_chosen("count") && kernel->correlationId == 7)
        return next(buffer, used, record);
    if (is_chosen("duration"))
        kernel->end += (kernel->end - kernel->start) / 50;
    return result;
}
