/* The stack that launches, copies and waits take on the stand-ins, which take little themselves. */
#include "../gpu/small_libraries.h"
#include "../hsa/kernel.h"
#include "../ze/setup.h"
#include "painted.h"

#include <stdbool.h>

#include <cuda.h>
#include <hip/hip_runtime_api.h>
#include <nvtx3/nvToolsExt.h>

/* More than a back end lets pile up before it polls. */
#define LAUNCHES 150

static char source[64], target[64];

static void cuda(void)
{
    CUcontext primary;
    CUfunction function;
    void *address;

    MEASURED_OK(cuInit, 0);
    MEASURED_OK(cuCtxCreate, &primary, NULL, 0, 1);
    MEASURED_OK(cuModuleGetFunction, &function, NULL, "_Z5scalePfi");
    MEASURED_OK(cuGetProcAddress, "cuMemAlloc", &address, 12000, 0L, NULL);
    for (int i = 0; i < LAUNCHES; i++) {
        MEASURED_OK(cuLaunchKernel, function, 1, 1, 1, 128, 1, 1, 0, NULL, NULL, NULL);
        MEASURED_OK(cuMemcpyHtoDAsync, 0L, source, sizeof source, NULL);
    }
    MEASURED_OK(cuCtxSynchronize);
    MEASURED_OK(cuCtxDestroy, primary);
}

static void hip(void)
{
    hipFunction_t function;

    MEASURED_OK(hipModuleGetFunction, &function, NULL, "loaded");
    for (int i = 0; i < LAUNCHES; i++) {
        MEASURED_OK(hipModuleLaunchKernel, function, 1, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL);
        MEASURED_OK(hipMemcpyAsync, NULL, NULL, sizeof source, hipMemcpyHostToDevice, NULL);
    }
    MEASURED_OK(hipDeviceSynchronize);
    MEASURED_OK(hipDeviceReset);
}

static void small_libraries(void)
{
    MEASURED_OK(ncclAllReduce, source, target, 1L, 0, 0, source, NULL);
    MEASURED(roctxRangePushA, "step");
    MEASURED(roctxRangePop);

    long range = MEASURED(roctxRangeStartA, "load");
    MEASURED(roctxRangeStop, range);
    MEASURED(roctxMarkA, "here");
}

static void nvtx(void)
{
    const nvtxEventAttributes_t wide = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                        .messageType = NVTX_MESSAGE_TYPE_UNICODE,
                                        .message.unicode = L"step"};

    /* NVTX itself calls dlopen here, on its first use. */
    nvtxInitialize(NULL);
    MEASURED(nvtxRangePushEx, &wide);
    MEASURED(nvtxMarkW, L"here");
    MEASURED(nvtxNameOsThreadW, 1, L"main");
    MEASURED(nvtxRangePop);

    long range = MEASURED(nvtxRangeStartA, "load");
    MEASURED(nvtxRangeEnd, range);
}

static void level_zero(void)
{
    const ze_group_count_t groups = {1, 1, 1};

    set_up();

    ze_command_list_handle_t immediate = make_immediate(), regular = make_regular(0);
    ze_command_queue_handle_t queue = make_queue(0);
    ze_event_handle_t done = make_event(PLAIN);
    for (int i = 0; i < LAUNCHES; i++)
        MEASURED_OK(zeCommandListAppendLaunchKernel, immediate, add, &groups, NULL, 0, NULL);
    MEASURED_OK(zeCommandListAppendMemoryCopy, immediate, target, source, sizeof source, done, 0,
                NULL);
    MEASURED_OK(zeEventHostSynchronize, done, FOREVER);
    MEASURED_OK(zeEventHostReset, done);
    MEASURED_OK(zeCommandListAppendLaunchKernel, regular, add, &groups, NULL, 0, NULL);
    MEASURED_OK(zeCommandListClose, regular);
    MEASURED_OK(zeCommandQueueExecuteCommandLists, queue, 1, &regular, NULL);
    MEASURED_OK(zeCommandQueueSynchronize, queue, FOREVER);
    MEASURED_OK(zeCommandListDestroy, regular);
}

static hsa_agent_t agents[3];

static hsa_status_t add_agent(hsa_agent_t agent, void *count)
{
    agents[(*(int *)count)++] = agent;
    return HSA_STATUS_SUCCESS;
}

static void hsa(void)
{
    static struct kernel_arguments kernel;
    hsa_signal_t done;
    hsa_queue_t *queue;

    CHECK(!hsa_init() && !hsa_iterate_agents(add_agent, &(int){0}));
    MEASURED_OK(hsa_signal_create, 1L, 0, NULL, &done);
    MEASURED_OK(hsa_amd_memory_async_copy, target, agents[1], source, agents[0], sizeof source, 0,
                NULL, done);
    MEASURED(hsa_signal_wait_scacquire, done, HSA_SIGNAL_CONDITION_LT, 1L, UINT64_MAX,
             HSA_WAIT_STATE_BLOCKED);
    MEASURED_OK(hsa_queue_create, agents[1], 64, HSA_QUEUE_TYPE_SINGLE, NULL, NULL, 0, 0, &queue);
    for (long i = 0; i < 40; i++) {
        ((hsa_kernel_dispatch_packet_t *)
             queue->base_address)[hsa_queue_add_write_index_relaxed(queue, 1)] =
            (hsa_kernel_dispatch_packet_t){.header = HSA_PACKET_TYPE_KERNEL_DISPATCH,
                                           .kernarg_address = &kernel};
        MEASURED(hsa_signal_store_screlease, queue->doorbell_signal, i);
    }
}

MAIN(SCENARIO(cuda), SCENARIO(hip), SCENARIO(small_libraries), SCENARIO(nvtx), SCENARIO(level_zero),
     SCENARIO(hsa))
