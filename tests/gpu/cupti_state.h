/* What the two halves of the stand-in CUPTI share. */
#ifndef TESTS_GPU_CUPTI_STATE_H
#define TESTS_GPU_CUPTI_STATE_H

#include "cuda_tool.h"

#include <cupti.h>

#define SIMPLE(name, parameters, ...)                                                              \
    CUptiResult name parameters                                                                    \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
        return CUPTI_SUCCESS;                                                                      \
    }

/* Whether STAND_IN_CUPTI asks for this way of going wrong. */
bool stand_in_cupti_has(const char *fault);

/* Takes the driver for this copy of CUPTI, as the first call of any kind does. */
CUptiResult stand_in_cupti_attach(void);

/* `id` is that of the call which launched it. */
void stand_in_cupti_record(const struct operation *operation, uint32_t id);
void stand_in_cupti_forget_activity(void);

#endif
