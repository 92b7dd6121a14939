/* A stand-in for CUPTI, built against NVIDIA's header: its callbacks, after cupti_callbacks.h. */
#include "cupti_state.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(misc-unused-parameters) */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define NAMED(name) [CUPTI_DRIVER_TRACE_CBID_##name] = #name

static const char *const names[CUPTI_DRIVER_TRACE_CBID_SIZE] = {
    NAMED(cuInit),          NAMED(cuLaunchKernel),       NAMED(cuLaunchKernelEx),
    NAMED(cuGraphLaunch),   NAMED(cuMemcpyHtoDAsync_v2), NAMED(cuMemcpyDtoH_v2),
    NAMED(cuMemcpyHtoD_v2), NAMED(cuMemcpyDtoHAsync_v2), NAMED(cuMemcpyDtoDAsync_v2),
    NAMED(cuMemsetD8Async), NAMED(cuMemsetD32Async),     NAMED(cuMemcpyPeerAsync),
};

static _Atomic CUpti_CallbackFunc callback;
static void *callback_data;
static _Atomic bool enabled[CUPTI_CB_DOMAIN_SIZE][CUPTI_DRIVER_TRACE_CBID_SIZE];
static _Atomic uint32_t last_id;
static __thread uint32_t correlation;
static __thread bool in_runtime;

bool stand_in_cupti_has(const char *fault)
{
    const char *wanted = getenv("STAND_IN_CUPTI");

    return wanted && strcmp(wanted, fault) == 0;
}

static void notify(CUpti_CallbackDomain domain, CUpti_CallbackId which, const void *details)
{
    CUpti_CallbackFunc function = callback;

    if (function && enabled[domain][which])
        function(callback_data, domain, which, details);
}

static void on_driver_call(const char *name)
{
    CUpti_CallbackId which = 0;

    while (!names[which] || strcmp(names[which], name) != 0)
        device_require(++which < CUPTI_DRIVER_TRACE_CBID_SIZE, "a launch has no callback id");
    correlation = in_runtime ? correlation : ++last_id;
    notify(CUPTI_CB_DOMAIN_DRIVER_API, which,
           &(CUpti_CallbackData){CUPTI_API_ENTER, name, .correlationId = correlation});
}

static void on_runtime_call(const char *name, const void *arguments, void *result)
{
    in_runtime = !result;
    correlation = in_runtime ? ++last_id : correlation;
    notify(CUPTI_CB_DOMAIN_RUNTIME_API, 1,
           &(CUpti_CallbackData){result ? CUPTI_API_EXIT : CUPTI_API_ENTER, name, arguments, result,
                                 .correlationId = correlation});
}

static void on_operation(const struct operation *operation)
{
    static int count;

    stand_in_cupti_record(operation, correlation);

    /* CUPTI finalises itself after a fatal error. This one comes once all work has ended. */
    if (stand_in_cupti_has("fatal") && ++count == 4) {
        device_wait_for_all();
        cuptiActivityFlushAll(0);
        notify(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR,
               &(CUpti_StateData){.notification = {CUPTI_ERROR_HARDWARE, "the fan has stopped"}});
        cuptiFinalize();
    }
}

/* A copy in a folder of that name refuses, as the real one does with a driver that is too old. */
CUptiResult stand_in_cupti_attach(void)
{
    Dl_info self;

    if (dladdr(names, &self) && strstr(self.dli_fname, "/refusing/"))
        return CUPTI_ERROR_NOT_INITIALIZED;
    if (getenv("STAND_IN_CUPTI_TAKEN") ||
        (stand_in_tool.operation && stand_in_tool.operation != on_operation))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    if (!stand_in_tool.operation)
        stand_in_tool = (struct tool){on_driver_call, on_runtime_call, on_operation};
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc function, void *data)
{
    CUptiResult result =
        callback ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED : stand_in_cupti_attach();

    if (result == CUPTI_SUCCESS) {
        callback_data = data;
        callback = function;
        *handle = (CUpti_SubscriberHandle)&callback;
    }
    return result;
}

CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId which)
{
    device_require(callback && handle == (CUpti_SubscriberHandle)&callback, "a stale subscriber");
    enabled[domain][which] = on;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t on, CUpti_SubscriberHandle handle,
                              CUpti_CallbackDomain domain)
{
    for (CUpti_CallbackId which = 0; which < CUPTI_DRIVER_TRACE_CBID_SIZE; which++)
        cuptiEnableCallback(on, handle, domain, which);
    return CUPTI_SUCCESS;
}

/* Ids begin again, as Proton's CuptiProfiler.cpp notes. */
CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle)
{
    for (int domain = 0; domain < CUPTI_CB_DOMAIN_SIZE; domain++)
        cuptiEnableDomain(0, handle, domain);
    callback = NULL;
    last_id = 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize(void)
{
    if (callback)
        cuptiUnsubscribe((CUpti_SubscriberHandle)&callback);
    stand_in_cupti_forget_activity();
    stand_in_tool = (struct tool){0};
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t which, const char **name)
{
    *name = which < CUPTI_DRIVER_TRACE_CBID_SIZE ? names[which] : NULL;
    return *name ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **name)
{
    *name = result == CUPTI_ERROR_HARDWARE          ? "CUPTI_ERROR_HARDWARE"
            : result == CUPTI_ERROR_NOT_INITIALIZED ? "CUPTI_ERROR_NOT_INITIALIZED"
            : result == CUPTI_ERROR_NOT_COMPATIBLE  ? "CUPTI_ERROR_NOT_COMPATIBLE"
                                                    : NULL;
    return *name ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

SIMPLE(cuptiGetVersion, (uint32_t * version), *version = CUPTI_API_VERSION)
SIMPLE(cuptiGetStreamIdEx, (CUcontext context, CUstream stream, uint8_t per_thread, uint32_t *id),
       *id = stand_in_stream_id(stream))
/* NOLINTEND(misc-unused-parameters) */
