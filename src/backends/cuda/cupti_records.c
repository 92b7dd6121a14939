/*
 * What CUPTI's records say. The forms that are read here are CUDA 12.0's, and those up to 13.5 have
 * only added fields at the end.
 */
#include "backends/cuda/cupti_parts.h"

/* CUDA 11.8's. The kernel records of older ones end before the cluster's size. */
#define VERSION_WITH_CLUSTERS 18

#define ACTIVITY(record, ...)                                                                      \
    ((struct ht_cupti_activity){                                                                   \
        .work = {.graph = (record)->graphId, .node = (record)->graphNodeId, __VA_ARGS__},          \
        .start = (record)->start,                                                                  \
        .end = (record)->end,                                                                      \
        .device = (record)->deviceId,                                                              \
        .context = (record)->contextId,                                                            \
        .stream = (record)->streamId,                                                              \
        .id = (record)->correlationId})

static const char *copy_name(uint8_t kind)
{
    switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
        return HT_COPY_IN;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
        return HT_COPY_OUT;
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
        return HT_COPY_HOST;
    case CUPTI_ACTIVITY_MEMCPY_KIND_UNKNOWN:
        return "copy";
    default:
        return HT_COPY_WITHIN;
    }
}

/* Of the two sides, the one that makes the copy slowest. */
static const char *host_memory(uint8_t from, uint8_t to)
{
#define EITHER(kind)                                                                               \
    (from == CUPTI_ACTIVITY_MEMORY_KIND_##kind || to == CUPTI_ACTIVITY_MEMORY_KIND_##kind)

    if (EITHER(PAGEABLE))
        return "pageable";
    if (EITHER(MANAGED) || EITHER(MANAGED_STATIC))
        return "managed";
    return EITHER(PINNED) ? "pinned" : NULL;
}

static struct ht_cupti_activity from_kernel(const struct CUpti_ActivityKernel9 *k)
{
    struct ht_cupti_activity activity =
        ACTIVITY(k, .name = k->name ? (const char *)k->name : "unnamed kernel", .is_kernel = true,
                 .grid = {k->gridX, k->gridY, k->gridZ}, .block = {k->blockX, k->blockY, k->blockZ},
                 .bytes = (uint64_t)k->staticSharedMemory + (uint64_t)k->dynamicSharedMemory,
                 .private_bytes = k->localMemoryPerThread, .registers = k->registersPerThread);

    if (ht_cupti.version >= VERSION_WITH_CLUSTERS) {
        activity.work.cluster[0] = k->clusterX;
        activity.work.cluster[1] = k->clusterY;
        activity.work.cluster[2] = k->clusterZ;
    }
    return activity;
}

static const char *migration_trigger(uint32_t cause)
{
#define CAUSE(name) [CUPTI_ACTIVITY_UNIFIED_MEMORY_MIGRATION_CAUSE_##name]
    static const char *const triggers[] = {
        CAUSE(USER) = "prefetch",
        CAUSE(COHERENCE) = "coherence",
        CAUSE(PREFETCH) = "speculation",
        CAUSE(EVICTION) = "eviction",
        CAUSE(ACCESS_COUNTERS) = "access counters",
    };

    return cause < HT_COUNT(triggers) ? triggers[cause] : NULL;
}

static struct ht_cupti_activity from_fault(const struct CUpti_ActivityUnifiedMemoryCounter2 *fault)
{
    return (struct ht_cupti_activity){
        .work = {.name = "page fault", .address = fault->address},
        .start = fault->start,
        .end = fault->end,
        .device = fault->srcId,
        .is_fault = true,
        .is_write = fault->flags == CUPTI_ACTIVITY_UNIFIED_MEMORY_ACCESS_TYPE_WRITE ||
                    fault->flags == CUPTI_ACTIVITY_UNIFIED_MEMORY_ACCESS_TYPE_ATOMIC};
}

/* The program may have left counters of other kinds configured, such as the host's faults. */
static struct ht_cupti_activity
from_counter(const struct CUpti_ActivityUnifiedMemoryCounter2 *moved)
{
    bool in = moved->counterKind == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD;
    bool out = moved->counterKind == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH;
    const char *name = in ? "page migration host to device" : "page migration device to host";

    if (moved->counterKind == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT)
        return from_fault(moved);
    return (struct ht_cupti_activity){.work = {.name = in || out ? name : NULL,
                                               .bytes = moved->value,
                                               .host_memory = "managed",
                                               .trigger = migration_trigger(moved->flags),
                                               .address = moved->address},
                                      .start = moved->start,
                                      .end = moved->end,
                                      .device = in ? moved->dstId : moved->srcId,
                                      .stream = moved->streamId};
}

struct ht_cupti_activity ht_cupti_decode(const void *record)
{
    const struct CUpti_ActivityMemcpy5 *copy = record;
    const struct CUpti_ActivityMemcpyPtoP4 *peer = record;
    const struct CUpti_ActivityMemset4 *fill = record;

    switch (copy->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return from_kernel(record);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        return ACTIVITY(copy, .name = copy_name(copy->copyKind), .bytes = copy->bytes,
                        .host_memory = host_memory(copy->srcKind, copy->dstKind));
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return ACTIVITY(peer, .name = HT_COPY_WITHIN, .bytes = peer->bytes,
                        .peers = {peer->srcDeviceId, peer->dstDeviceId});
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return ACTIVITY(fill, .name = "fill", .bytes = fill->bytes);
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
        return from_counter(record);
    default:
        return (struct ht_cupti_activity){0};
    }
}
