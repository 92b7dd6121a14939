/* The memory that the runtime gives a queue for its kernels' private data, as it comes and goes. */
#include "backends/hsa/runtime.h"

/* From hsa_amd_tool.h. Only an allocation has the last three. */
struct event {
    uint32_t kind;
    uintptr_t queue;
    uint32_t flags;
    uint64_t packet_id, size, slots;
};

/* Places in the table. A start need not be followed by an end, so only ends are recorded. */
enum { ALLOC_END = 1, FREE_END = 3, RECLAIM_END = 5, ENTRIES };

static hsa_status_t (*earlier[ENTRIES])(const struct event *event);

static bool recording(void)
{
    return *ht_process.tracing & 1;
}

static hsa_status_t pass_on(size_t entry, const struct event *event)
{
    return earlier[entry] ? earlier[entry](event) : HSA_STATUS_SUCCESS;
}

static hsa_status_t allocated(const struct event *event)
{
    if (recording())
        ht_hsa_emit_scratch_alloc(event->queue, event->flags, event->packet_id, event->size,
                                  event->slots);
    return pass_on(ALLOC_END, event);
}

static hsa_status_t freed(const struct event *event)
{
    if (recording())
        ht_hsa_emit_scratch_free(event->queue, event->flags);
    return pass_on(FREE_END, event);
}

static hsa_status_t reclaimed(const struct event *event)
{
    if (recording())
        ht_hsa_emit_scratch_reclaim(event->queue, event->flags);
    return pass_on(RECLAIM_END, event);
}

void ht_hsa_scratch_load(struct ht_hsa_table *events)
{
    void *const ours[ENTRIES] = {
        [ALLOC_END] = allocated, [FREE_END] = freed, [RECLAIM_END] = reclaimed};

    if (!events || events->version.major != 1 ||
        events->version.size < sizeof *events + sizeof ours) {
        ht_warn("HSA's table of events is of an unknown version, so scratch memory is not traced");
        return;
    }
    for (size_t i = 0; i < ENTRIES; i++) {
        /* Ours is still there if the runtime did not reset the table when it shut down. */
        if (ours[i] && events->entries[i] != ours[i]) {
            earlier[i] = events->entries[i];
            events->entries[i] = ours[i];
        }
    }
}
