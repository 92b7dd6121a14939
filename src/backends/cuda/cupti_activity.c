/* Matching CUPTI's records with the calls that launched them. */
#include "backends/cuda/cuda.h"
#include "backends/cuda/cupti_parts.h"
#include "capture/switch_history.h"
#include "capture/table.h"
#include "session/text.h"

/* CUPTI fits the device's clock to the host's, but not exactly. Times further out are nonsense. */
#define CLOCK_SLACK_NS HT_SECOND

/* A launch that is not known to be over by then retires after this many more. */
#define REMEMBERED 65536

struct remembered {
    struct ht_launch launch;
    uintptr_t stream, lane;
    uint64_t number;     /* among launches */
    uint64_t bytes_left; /* of a transfer, that no record has told of */
    uint64_t buffers;    /* how many CUPTI had been given when the work was seen to be over */
    uint32_t id;         /* CUPTI's, of the driver call; Proton too matches records by it alone */
    uint32_t stream_id;  /* CUPTI's, of a graph's launch; or 0 */
    bool wanted, certain, seen, is_graph, over;
};

static struct ht_lock lock;
static struct remembered *ring;
static _Atomic uint64_t next;
static struct ht_table by_id;
static struct ht_table latest_in_lane; /* the number of the last launch that has a record */
static struct ht_table streams;        /* 1 + the handle, by CUPTI's ids of context and stream */

/* A bit for each launch in the ring that may have any number of records. */
static uint64_t open_ended[REMEMBERED / 64];

static __thread struct {
    const struct ht_call *call;
    uintptr_t stream;
    bool paired;
    uint64_t number; /* 0 until CUPTI has told of the call */
} current __attribute__((tls_model("initial-exec")));

/* With the lock held. Returns what is to be retired, once the lock is let go. */
static struct remembered release(struct remembered *entry)
{
    struct remembered released = *entry;

    if (ht_table_get(&by_id, entry->id) == (uintptr_t)entry)
        ht_table_put(&by_id, entry->id, 0);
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

void ht_cupti_launching(const struct ht_call *call, uintptr_t stream, bool paired)
{
    current.call = call;
    current.stream = stream;
    current.paired = paired;
}

uint64_t ht_cupti_launch_count(void)
{
    return next;
}

/* Work in one lane runs in order. Each context, and each thread, has default streams of its own. */
static uintptr_t lane_of(uintptr_t stream, uintptr_t context)
{
    if (stream > HT_PER_THREAD(0))
        return stream;
    return (stream == HT_PER_THREAD(0) ? context + (uintptr_t)&current : context) | 1;
}

static struct remembered *entry_numbered(uint64_t number)
{
    return &ring[(number - 1) % REMEMBERED];
}

void ht_cupti_on_launch_call(const struct CUpti_CallbackData *data)
{
    const struct ht_call *call = current.call;

    if (!call)
        return;
    current.call = NULL;

    struct remembered fresh = {.stream = current.stream,
                               .lane = lane_of(current.stream, data->context),
                               .id = data->correlationId,
                               .wanted = !current.paired && ht_call_selected(call)};
    if (fresh.wanted)
        fresh.launch = ht_device_launched(call);
    if (fresh.wanted && data->functionName &&
        ht_starts_with((const char *)data->functionName, "cuGraph"))
        HT_KEEPING_ERRNO(ht_cupti.GetStreamIdEx(fresh.stream > HT_PER_THREAD(0) ? 0 : data->context,
                                                fresh.stream, 0, &fresh.stream_id));
    if (!ht_lock(&lock))
        return;
    if (!ring && !(ring = ht_map_memory(REMEMBERED * sizeof *ring))) {
        ht_unlock(&lock);
        return;
    }
    current.number = fresh.number = next + 1;
    atomic_store_explicit(&next, fresh.number, memory_order_relaxed);

    struct remembered *entry = entry_numbered(fresh.number);
    struct remembered oldest = entry->number ? release(entry) : *entry;
    *entry = fresh;
    ht_table_put(&by_id, fresh.id, (uintptr_t)entry);
    ht_unlock(&lock);
    retire(oldest);
}

void ht_cupti_launched(bool ok, enum ht_cupti_launch kind, uint64_t bytes)
{
    bool certain = kind == HT_CUPTI_KERNEL;
    uint64_t number = current.number;
    struct remembered released = {0};

    /* CUPTI was lent between our choosing it and the call. */
    if (current.call && !current.paired && ok && !ht_cupti_times_device() &&
        ht_call_selected(current.call))
        ht_device_lost();
    current.call = NULL;
    current.number = 0;
    if (!number || !ht_lock(&lock))
        return;

    /* A call that waits, as a copy may, can outlast its entry. */
    struct remembered *entry = entry_numbered(number);
    if (entry->number == number) {
        entry->certain = ok && certain;
        entry->is_graph = kind == HT_CUPTI_GRAPH;
        entry->bytes_left += bytes;
        if (!ok || (certain && entry->seen))
            released = release(entry);
        else if (!certain)
            open_ended[(entry - ring) / 64] |= UINT64_C(1) << (entry - ring) % 64;
    }
    ht_unlock(&lock);
    retire(released);
}

static bool makes_sense(const struct ht_cupti_activity *activity, const struct ht_launch *launch)
{
    const struct ht_session_page *page = ht_process.session.page;
    uint64_t slack = page->frequency * (CLOCK_SLACK_NS / HT_SECOND);

    return activity->start <= activity->end && activity->end <= ht_now() + slack &&
           activity->start + slack >= HT_MAX(launch->entry_ticks, page->origin.ticks);
}

/* A graph's branches run on streams of the driver's own, which have only CUPTI's number. */
static uintptr_t queue_of(const struct ht_cupti_activity *activity, const struct remembered *cause)
{
    uintptr_t key = (uintptr_t)activity->context << 32 | activity->stream;
    uintptr_t known = ht_table_get(&streams, key);

    if (!cause->number || (cause->stream_id && cause->stream_id != activity->stream))
        return known ? known - 1 : activity->stream;
    if (known != cause->stream + 1)
        ht_table_put(&streams, key, cause->stream + 1);
    return cause->stream;
}

static void report(const struct ht_cupti_activity *activity, const struct remembered *cause)
{
    uint64_t earliest = HT_MAX(cause->launch.entry_ticks, ht_process.session.page->origin.ticks);
    uint64_t begin = HT_MAX(activity->start, earliest);
    struct ht_device_times times = {0, ht_trace_ns(begin),
                                    ht_trace_ns(begin + activity->end - activity->start)};

    if (activity->is_fault) {
        ht_cuda_describe(activity->device);
        ht_cuda_emit_page_fault(activity->device, times.begin, times.end, activity->work.address,
                                activity->is_write);
    } else {
        ht_cuda_report(&activity->work,
                       &(struct ht_gpu_place){0, queue_of(activity, cause), activity->device},
                       &cause->launch, &times);
    }
}

bool ht_cupti_on_record(const void *record, bool delivered)
{
    struct ht_cupti_activity activity = ht_cupti_decode(record);

    /* A forced flush also gives up the records of work that has not ended. */
    bool ended = activity.start && activity.end;

    if (!activity.work.name || (!ended && !delivered) || !ht_lock(&lock))
        return delivered;

    /* Work that no traced call launched, such as a page migration, has no correlation id. */
    struct remembered *entry = (struct remembered *)ht_table_get(&by_id, activity.id);
    struct remembered cause = entry ? *entry : (struct remembered){0}, released = {0};
    bool timed = ended && makes_sense(&activity, &cause.launch);
    if (entry && (timed || (ended && delivered))) {
        entry->seen = true;
        entry->bytes_left -= activity.work.bytes;
        if (entry->number > ht_table_get(&latest_in_lane, entry->lane))
            ht_table_put(&latest_in_lane, entry->lane, entry->number);
        released = entry->certain ? release(entry) : released;
    }
    ht_unlock(&lock);
    if (!timed && !delivered)
        return false;
    if (!(entry ? cause.wanted : ht_switch_was_on(timed ? activity.start : ht_now())))
        return true;

    /* A kernel that has not ended stays counted as in flight. */
    if (timed)
        report(&activity, &cause);
    else if (ended || !cause.certain)
        ht_device_lost();
    if (ended && !timed)
        ht_warn("CUPTI gives times that cannot be; some device work is not timed");
    if (ended && entry && !cause.seen)
        ht_device_seen();
    retire(released);
    return true;
}

/* CUPTI does not say which record is a launch's last, and gives its buffers back in any order. */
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
    static uint64_t retired;

    retired = HT_MAX(retired, next - HT_MIN(next, REMEMBERED));
    for (uint64_t last = next; retired < last && ht_lock(&lock);) {
        struct remembered *entry = entry_numbered(++retired), released = {0};

        if (entry->number == retired)
            released = release(entry);
        ht_unlock(&lock);
        retire(released);
    }
}
