/* Ranges in several NVTX domains, and through NVTX's payload extension. */
#include "opencl.h"

#include <hetrace/hetrace.h>
#include <nccl.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <stddef.h>
#include <unistd.h>

void library_call(void (*launch)(void));

static struct setup cl;
static cl_kernel kernel;

static void launch(void)
{
    if (!kernel) {
        cl = set_up();
        kernel = build(cl.context, "kernel void k() {}", "k");
    }
    OK(clEnqueueNDRangeKernel(cl.queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL));
    OK(clFinish(cl.queue));
}

static int push(nvtxDomainHandle_t domain, const char *name)
{
    nvtxEventAttributes_t event = {.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message.ascii = name};

    return nvtxDomainRangePushEx(domain, &event);
}

/* `first` ends while `second` goes on. Prints the depths that NVTX's calls return. */
static void crossing(void)
{
    nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");

    for (int i = 0; i < 2; i++) {
        printf("%d ", nvtxRangePushA("first"));
        printf("%d ", push(domain, "second"));
        printf("%d ", push(domain, "third"));
        usleep(10000);
        printf("%d ", nvtxRangePop());
        printf("%d ", nvtxRangePop() < 0);
        hetrace_range_pop();
        printf("%d ", nvtxDomainRangePop(domain));
        usleep(10000);
        launch();
        printf("%d\n", nvtxDomainRangePop(domain));
    }
}

static void never_ends(void)
{
    nvtxRangePushA("first");
    push(nvtxDomainCreateA("solver"), "second");
    nvtxRangePop();
}

static void owners(void)
{
    nvtxDomainHandle_t nccl = nvtxDomainCreateA("NCCL"), own = nvtxDomainCreateA("solver");

    push(nccl, "ncclAllReduce");
    launch();
    nvtxDomainRangePop(nccl);

    nvtxRangePushA("backward");
    push(nccl, "ncclGroupEnd");
    launch();
    nvtxDomainRangePop(nccl);
    library_call(launch);
    push(own, "smooth");
    launch();
    library_call(launch);
    nvtxDomainRangePop(own);
    nvtxRangePop();
}

struct step {
    uint8_t level;
    double weight;
    const char *title;
};

static uint64_t register_schema(nvtxDomainHandle_t domain, const char *name,
                                const nvtxPayloadSchemaEntry_t *entries, size_t count)
{
    nvtxPayloadSchemaAttr_t schema = {.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NAME |
                                                   NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE |
                                                   NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                                                   NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES,
                                      .name = name,
                                      .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
                                      .entries = entries,
                                      .numEntries = count};

    return nvtxPayloadSchemaRegister(domain, &schema);
}

static void payloads(void)
{
    const uint64_t message = NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE;
    const nvtxPayloadSchemaEntry_t of_step[] = {
        {.type = NVTX_PAYLOAD_ENTRY_TYPE_UINT8},
        {.type = NVTX_PAYLOAD_ENTRY_TYPE_DOUBLE},
        {.flags = message, .type = NVTX_PAYLOAD_ENTRY_TYPE_CSTRING}};
    const nvtxPayloadSchemaEntry_t of_four_letters = {
        .flags = message, .type = NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, .arrayOrUnionDetail = 4};
    nvtxDomainHandle_t domain = nvtxDomainCreateA("NCCL");
    struct step step = {1, 0.5, "titled"};
    nvtxPayloadData_t titled = {register_schema(domain, "step", of_step, 3), sizeof step, &step};
    nvtxPayloadData_t untitled = {register_schema(domain, "level", of_step, 1), 1, &step};
    nvtxPayloadData_t letters = {register_schema(domain, "word", &of_four_letters, 1), 4, "marker"};

    /* As ncclOptionalNvtxPayloadRange does, in NCCL's src/include/nvtx.h. */
    nvtxRangePushA("user");
    push(domain, "ncclCommInitRank");
    nvtxRangePopPayload(domain, &untitled, 1);
    nvtxRangePop();

    nvtxRangePushPayload(domain, &titled, 1);
    nvtxMarkPayload(domain, &letters, 1);
    nvtxDomainRangePop(domain);
    nvtxRangeEndPayload(domain, nvtxRangeStartPayload(domain, &untitled, 1), NULL, 0);
}

static void real_nccl(void)
{
    nvtxRangePushA("backward");
    CHECK(ncclGroupStart() == ncclSuccess && ncclGroupEnd() == ncclSuccess);
    nvtxRangePop();
}

static void deep(void)
{
    for (int i = 0; i < 3000; i++)
        nvtxRangePushA("deep");
    for (int i = 0; i < 3000; i++)
        nvtxRangePop();
    nvtxRangePushA("after");
    launch();
    nvtxRangePop();
}

MAIN(SCENARIO(never_ends), SCENARIO(crossing), SCENARIO(owners), SCENARIO(payloads),
     SCENARIO(real_nccl), SCENARIO(deep))
