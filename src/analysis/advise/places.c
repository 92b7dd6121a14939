/* Whether an address is the device's, pinned or neither, whichever API allocated it. */
#include "analysis/advise/adviser.h"

/* Past this many ranges, no host memory is said to be pageable. */
#define MAX_PINNED 1024

static void note_kind(struct ht_advised_process *process, const struct ht_kind *kind)
{
    HT_EACH (known, process->memory_kinds) {
        if (*known == kind)
            return;
    }
    HT_PUSH(process->memory_kinds, kind);
}

static void pin(struct ht_advised_process *process, uint64_t begin, uint64_t size)
{
    if (process->pinned.count < MAX_PINNED)
        HT_PUSH(process->pinned, (struct ht_pinned){begin, begin + size});
    else
        process->pinned.items[0] = (struct ht_pinned){0, UINT64_MAX};
}

/* CUDA's two interfaces and HIP differ in the names alone. */
static void note_pinning(struct ht_advised_process *process, const struct ht_record *entry,
                         bool pins)
{
    uint64_t begin = ht_record_number(entry, "p") | ht_record_number(entry, "ptr") |
                     ht_record_number(entry, "hostPtr");
    uint64_t size = ht_record_number(entry, "bytesize") | ht_record_number(entry, "size") |
                    ht_record_number(entry, "sizeBytes");

    HT_EACH (range, process->pinned) {
        if (range->begin == begin)
            *range = process->pinned.items[--process->pinned.count];
    }
    if (pins)
        pin(process, begin, size);
}

/* Releasing a context that others still hold leaves its memory pinned, though it is forgotten. */
void ht_places_ended(struct ht_adviser *adviser, const struct ht_object *object)
{
    if (object->state == HT_OBJECT_FORGOTTEN && object->memory > HT_MEMORY_DEVICE)
        pin(ht_advised_process(adviser, object->family->process), object->value, object->size);
}

void ht_places_step(struct ht_adviser *adviser, const struct ht_step *step,
                    const struct ht_traits *traits)
{
    if (step->record->class->kind != HT_EVENT_EXIT || ht_record_failed(step->record))
        return;

    struct ht_advised_process *process = ht_advised_process(adviser, step->thread->process);
    HT_EACH (object, adviser->objects.made) {
        if ((*object)->family->kind->is_memory)
            note_kind(process, (*object)->family->kind);
    }
    HT_EACH (kind, traits->roles->hidden_kinds)
        process->hides_memory |= (*kind)->is_memory;
    if (traits->pins || traits->unpins)
        note_pinning(process, &step->call->entry, traits->pins);
}

enum ht_memory ht_place_of(const struct ht_act *act, const struct ht_copy_side *side)
{
    if (!side->parameter->kind->is_memory)
        return HT_MEMORY_DEVICE;
    HT_EACH (kind, act->process->memory_kinds) {
        const struct ht_object *object =
            ht_objects_find(&act->adviser->objects, act->process->traced, *kind, side->value);

        if (object && object->state == HT_OBJECT_LIVE && object->memory)
            return object->memory;
    }
    HT_EACH (range, act->process->pinned) {
        if (side->value >= range->begin && side->value < range->end)
            return HT_MEMORY_HOST;
    }
    return HT_MEMORY_NONE;
}
