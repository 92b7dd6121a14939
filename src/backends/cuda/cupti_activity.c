/* Matching CUPTI's records with the calls that launched them. */
#include "backends/cuda/cupti.h"
#include "capture/table.h"
#include "generated/cupti.h"

/* A launch that is not known to be over by then retires after this many more. */
#define REMEMBERED 65536

struct remembered {
    struct ht_launch launch;
    uintptr_t stream, lane;
    uint64_t number;     /* among launches */
    uint64_t bytes_left; /* of a transfer, that no record has told of */
    uint64_t buffers;    /* how many CUPTI had been given when the work was seen to be over */
    uint32_t ids[2];     /* CUPTI's, for the driver call and for the runtime call around it */
    bool wanted, certain, seen, is_graph, over;
};

static struct ht_lock lock;
static struct remembered *ring;
static size_t next;
static struct ht_table by_id;
static struct ht_table latest_in_lane; /* the number of the last launch that has a record */

/* A bit for each launch in the ring that may have any number of records. */
static uint64_t open_ended[REMEMBERED / 64];

static __thread struct {
    const struct ht_call *call;
    uintptr_t stream;
    struct remembered *entry;
} current __attribute__((tls_model("initial-exec")));

/* With the lock held. Returns what is to be retired, once the lock is let go. */
static struct remembered release(struct remembered *entry)
{
    struct remembered released = *entry;

    for (size_t i = 0; i < HT_COUNT(entry->ids); i++) {
        if (ht_table_get(&by_id, entry->ids[i]) == (uintptr_t)entry)
            ht_table_put(&by_id, entry->ids[i], 0);
    }
    open_ended[(entry - ring) / 64] &= ~(UINT64_C(1) << (entry - ring) % 64);
    *entry = (struct remembered){0};
    return released;
}

/* A kernel whose record never came stays counted as in flight, which gives a warning. */
static void retire(struct remembered released)
{
    if (released.wanted && released.seen)
        ht_device_retire(&released.launch);
    else if (released.wanted && !released.certain)
        ht_device_settled(&released.launch);
}

void ht_cupti_launching(const struct ht_call *call, uintptr_t stream)
{
    current.call = call;
    current.stream = stream;
}

/* Work in one lane runs in order. Each context, and each thread, has default streams of its own. */
static uintptr_t lane_of(uintptr_t stream, uintptr_t context)
{
    if (stream > HT_PER_THREAD(0))
        return stream;
    return (stream == HT_PER_THREAD(0) ? context + (uintptr_t)&current : context) | 1;
}

void ht_cupti_on_launch_call(uint32_t id, uint32_t runtime_id, uintptr_t context)
{
    const struct ht_call *call = current.call;

    if (!call)
        return;
    current.call = NULL;

    struct remembered fresh = {.stream = current.stream,
                               .lane = lane_of(current.stream, context),
                               .ids = {id, runtime_id}};
    if (!ht_lock(&lock))
        return;
    ring = ring ? ring : ht_map_memory(REMEMBERED * sizeof *ring);
    current.entry = ring ? &ring[next++ % REMEMBERED] : NULL;

    struct remembered oldest = current.entry ? release(current.entry) : fresh;
    if (current.entry) {
        fresh.number = next;
        fresh.wanted = ht_call_selected(call);
        if (fresh.wanted)
            fresh.launch = ht_device_launched(call);
        *current.entry = fresh;
        ht_table_put(&by_id, id, (uintptr_t)current.entry);
        ht_table_put(&by_id, runtime_id, (uintptr_t)current.entry);
    }
    ht_unlock(&lock);
    retire(oldest);
}

void ht_cupti_launched(bool ok, enum ht_cupti_launch kind, uint64_t bytes)
{
    bool certain = kind == HT_CUPTI_KERNEL;
    struct remembered *entry = current.entry, released = {0};

    current.call = NULL;
    current.entry = NULL;
    if (!entry || !ht_lock(&lock))
        return;
    entry->certain = ok && certain;
    entry->is_graph = kind == HT_CUPTI_GRAPH;
    entry->bytes_left += bytes;
    if (!ok || (certain && entry->seen))
        released = release(entry);
    else if (!certain)
        open_ended[(entry - ring) / 64] |= UINT64_C(1) << (entry - ring) % 64;
    ht_unlock(&lock);
    retire(released);
}

struct activity {
    struct ht_gpu_work work;
    uint64_t start, end;
    uint32_t device, id, stream;
};

#define TRANSFER(record, what)                                                                     \
    ((struct activity){{.name = (what), .bytes = (record)->bytes},                                 \
                       (record)->start,                                                            \
                       (record)->end,                                                              \
                       (record)->deviceId,                                                         \
                       (record)->correlationId,                                                    \
                       (record)->streamId})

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

static struct activity from_kernel(const struct CUpti_ActivityKernel4 *k)
{
    const uint32_t sizes[] = {k->gridX, k->gridY, k->gridZ, k->blockX, k->blockY, k->blockZ};
    uint64_t shared = (uint64_t)k->staticSharedMemory + (uint64_t)k->dynamicSharedMemory;

    return (struct activity){
        ht_gpu_kernel(k->name ? (const char *)k->name : "unnamed kernel", sizes, shared),
        k->start,
        k->end,
        k->deviceId,
        k->correlationId,
        k->streamId};
}

static struct activity from_migration(const struct CUpti_ActivityUnifiedMemoryCounter2 *moved)
{
    bool inward =
        moved->counterKind == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD;
    const char *name = inward ? "page migration host to device" : "page migration device to host";

    return (struct activity){{.name = name, .bytes = moved->value},
                             moved->start,
                             moved->end,
                             inward ? moved->dstId : moved->srcId,
                             0,
                             moved->streamId};
}

static struct activity decode(const void *record)
{
    const struct CUpti_ActivityMemcpy *copy = record;

    switch (copy->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return from_kernel(record);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        return TRANSFER(copy, copy_name(copy->copyKind));
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return TRANSFER((const struct CUpti_ActivityMemcpyPtoP *)record, HT_COPY_WITHIN);
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return TRANSFER((const struct CUpti_ActivityMemset *)record, "fill");
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
        return from_migration(record);
    default:
        return (struct activity){0};
    }
}

void ht_cupti_on_record(const void *record, uint64_t (*to_ticks)(uint64_t ns))
{
    struct activity activity = decode(record);

    /* A forced flush also gives up the records of work that has not ended. */
    bool timed = activity.start && activity.end >= activity.start;

    if (!activity.work.name || !ht_lock(&lock))
        return;

    /* Work that no traced call launched, such as a page migration, has no correlation id. */
    struct remembered *entry = (struct remembered *)ht_table_get(&by_id, activity.id);
    struct remembered cause = entry ? *entry : (struct remembered){.wanted = *ht_process.tracing};
    struct remembered released = {0};
    if (entry && timed) {
        entry->seen = true;
        entry->bytes_left -= activity.work.bytes;
        if (entry->number > ht_table_get(&latest_in_lane, entry->lane))
            ht_table_put(&latest_in_lane, entry->lane, entry->number);
        released = entry->certain ? release(entry) : released;
    }
    ht_unlock(&lock);

    if (cause.wanted && !timed && !cause.certain)
        ht_device_lost();
    if (cause.wanted && timed) {
        uint64_t ticks = to_ticks(activity.start);
        uint64_t begin = ht_trace_ns(HT_MAX(ticks, cause.launch.entry_ticks));

        /* A graph's branches run on streams of the driver's own, which have only CUPTI's number. */
        ht_cuda_report(
            &activity.work,
            &(struct ht_gpu_place){0, entry && !cause.is_graph ? cause.stream : activity.stream,
                                   activity.device},
            &cause.launch,
            &(struct ht_device_times){0, begin, begin + activity.end - activity.start});
        if (entry && !cause.seen)
            ht_device_seen();
    }
    retire(released);
}

/* CUPTI does not say which record is a launch's last. Nor does it give its buffers back in order.
 */
static bool has_all_records(struct remembered *entry, struct ht_cupti_buffers buffers)
{
    bool moved_all = entry->seen && !entry->is_graph && !entry->bytes_left;

    if (!entry->over && (moved_all || ht_table_get(&latest_in_lane, entry->lane) > entry->number)) {
        entry->over = true;
        entry->buffers = buffers.given;
    }
    return entry->over && buffers.back >= entry->buffers;
}

void ht_cupti_retire_finished(void)
{
    for (size_t word = 0; word < HT_COUNT(open_ended); word++) {
        for (uint64_t left = UINT64_MAX; left && ht_lock(&lock);) {
            struct remembered released = {0};

            left &= open_ended[word];
            if (left) {
                struct remembered *entry = &ring[word * 64 + (size_t)__builtin_ctzll(left)];

                if (has_all_records(entry, ht_cupti_buffers()))
                    released = release(entry);
                left &= left - 1;
            }
            ht_unlock(&lock);
            retire(released);
        }
    }
}

void ht_cupti_retire_all(void)
{
    for (size_t i = 0; i < HT_MIN(next, REMEMBERED) && ht_lock(&lock); i++) {
        struct remembered released = release(&ring[i]);

        ht_unlock(&lock);
        retire(released);
    }
}
