/* A library that marks its work in a domain of its own, as NVTX asks libraries to. */
#include <nvtx3/nvToolsExt.h>

void library_call(void (*launch)(void))
{
    nvtxDomainHandle_t domain = nvtxDomainCreateA("some library");
    nvtxEventAttributes_t event = {.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message.ascii = "library_call"};

    nvtxDomainRangePushEx(domain, &event);
    launch();
    nvtxDomainRangePop(domain);
}
