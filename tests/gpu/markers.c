/* Markers through NVTX's own code, ROCTx and our API; and calls to the small AMD libraries. */
#include "scenario.h"
#include "small_libraries.h"

#include <hetrace/hetrace.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <unistd.h>

static void *end_range(void *id)
{
    usleep(20000);
    nvtxRangeEnd(*(nvtxRangeId_t *)id);
    return NULL;
}

static void nvtx(void)
{
    nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");
    nvtxEventAttributes_t event = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    nvtxRangeId_t id = nvtxRangeStartA("across threads");
    pthread_t thread;

    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event.message.registered = nvtxDomainRegisterStringA(domain, "registered");
    nvtxNameOsThreadA(7, "main");
    nvtxRangePushA("outer");
    for (int i = 0; i < 3; i++) {
        nvtxDomainRangePushEx(domain, &event);
        nvtxMarkW(L"wide \u00e9\u6838\U0001F642");
        usleep(1000);
        nvtxDomainRangePop(domain);
    }
    nvtxRangePop();
    nvtxRangePop();
    pthread_create(&thread, NULL, end_range, &id);
    pthread_join(thread, NULL);
}

static void roctx(void)
{
    printf("%d ", roctxRangePushA("outer"));
    roctxRangeStop(roctxRangeStartA("apart"));
    roctxProfilerPause(0);
    roctxMarkA("while paused");
    roctxProfilerResume(0);
    roctxMarkA("mark");
    printf("%d\n", roctxRangePop());
}

static void own(void)
{
    hetrace_range_push(arguments[2]);
    hetrace_stop();
    hetrace_range_push("begun while stopped");
    hetrace_start();
    hetrace_mark("mark");
    hetrace_range_pop();
    hetrace_stop();
    hetrace_range_pop();
}

static void amd_libraries(void)
{
    void *planes[3];
    uint32_t pitches[3];

    printf("%d %d\n", ncclAllReduce(NULL, NULL, 100, 7, 0, planes, NULL),
           ncclAllReduce(NULL, NULL, 100, 7, 0, NULL, NULL));
    rocDecGetVideoFrame((void *)0x1000, 640, planes, pitches, NULL);
}

MAIN(SCENARIO(nvtx), SCENARIO(roctx), SCENARIO(own), SCENARIO(amd_libraries))
