/* What each function of the stand-in for HIP does first and last (hipamd/src/hip_internal.hpp). */
#ifndef TESTS_GPU_HIP_API_H
#define TESTS_GPU_HIP_API_H

#include "hip_commands.h"

#pragma GCC visibility push(hidden)

struct api_call {
    bool traced;
    uint64_t data[256];
};

extern __thread int current_device; /* -1 before the thread's first call */

void api_begin(struct api_call *call, const char *name);
hipError_t api_end(struct api_call *call, hipError_t result);

/* The stream behind a handle, or NULL if there is none. */
hipStream_t stream_of(hipStream_t handle);

/* Defines a function whose result is that of an expression, or of the statements in `({ })`. */
#define API(name, parameters, ...)                                                                 \
    hipError_t name parameters                                                                     \
    {                                                                                              \
        struct api_call call;                                                                      \
                                                                                                   \
        api_begin(&call, #name);                                                                   \
        return api_end(&call, __VA_ARGS__);                                                        \
    }
#define SUCCEEDS(name, parameters, ...)                                                            \
    API(name, parameters, ({                                                                       \
            __VA_ARGS__;                                                                           \
            hipSuccess;                                                                            \
        }))

#pragma GCC visibility pop
#pragma GCC diagnostic ignored "-Wunused-parameter"

#endif
