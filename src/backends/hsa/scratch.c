/* The memory that the runtime gives a queue for its kernels' private data, as it comes and goes. */
#include "backends/hsa/runtime.h"
#include "capture/table.h"

/* From hsa_amd_tool.h. Only an allocation has the last three. */
struct event {
    uint32_t kind;
    uintptr_t queue;
    uint32_t flags;
    uint64_t packet_id, size, slots;
};

/* Each operation has two places in the table, for its start and its end. */
enum operation { ALLOC, FREE, RECLAIM, OPERATIONS };
enum { START, END };
#define ENTRIES (2 * OPERATIONS)

typedef hsa_status_t handler(const struct event *event);

static handler *earlier[ENTRIES];

/* By the queue's address: its GPU's number plus 1. */
static struct ht_table devices;

/* By the queue's address plus the operation, as a free comes within an allocation or a reclaim. */
static struct ht_table start_ticks;

void ht_hsa_scratch_locate(const struct hsa_queue_t *queue, const struct ht_hsa_agent *agent)
{
    ht_table_put(&devices, (uintptr_t)queue, agent ? agent->number + 1 : 0);
}

static void report(enum operation operation, const struct event *event, uint64_t started)
{
    int32_t device = (int32_t)ht_table_get(&devices, event->queue) - 1;
    uint64_t ns = started ? ht_trace_ns(HT_MAX(ht_now(), started)) - ht_trace_ns(started) : 0;

    if (operation == ALLOC)
        ht_hsa_emit_scratch_alloc(event->queue, event->flags, event->packet_id, event->size,
                                  event->slots, device, ns);
    else if (operation == FREE)
        ht_hsa_emit_scratch_free(event->queue, event->flags, device, ns);
    else
        ht_hsa_emit_scratch_reclaim(event->queue, event->flags, device, ns);
}

/* Kinds count from 1, in the table's order. A start need not be followed by an end. */
static hsa_status_t take_event(const struct event *event)
{
    uint32_t entry = event->kind - 1;
    uintptr_t key = event->queue + entry / 2;

    if (entry >= ENTRIES)
        return HSA_STATUS_SUCCESS;
    if (event->queue && ht_hsa_times_device()) {
        if (entry % 2 == END && *ht_process.tracing & 1)
            report(entry / 2, event, ht_table_get(&start_ticks, key));
        ht_table_put(&start_ticks, key, entry % 2 == START ? ht_now() : 0);
    }
    return earlier[entry] ? earlier[entry](event) : HSA_STATUS_SUCCESS;
}

void ht_hsa_scratch_forked(void)
{
    devices = start_ticks = (struct ht_table){0};
}

void ht_hsa_scratch_load(struct ht_hsa_table *events)
{
    if (!events || events->version.major != 1 ||
        events->version.size < sizeof *events + sizeof earlier) {
        ht_warn("HSA's table of events is of an unknown version, so scratch memory is not traced");
        return;
    }
    for (size_t i = 0; i < ENTRIES; i++) {
        /* Ours is still there if the runtime did not reset the table when it shut down. */
        if (events->entries[i] != take_event) {
            earlier[i] = events->entries[i];
            events->entries[i] = take_event;
        }
    }
}
