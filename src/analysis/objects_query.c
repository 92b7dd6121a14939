/* Questions about objects and calls, and the words for them. */
#include "analysis/objects_store.h"
#include "util/table.h"

#include <inttypes.h>
#include <stdio.h>

struct ht_object *ht_objects_in_role(struct ht_objects *objects, const struct ht_step *step,
                                     enum ht_role role, size_t n)
{
    HT_EACH (parameter, objects->roles->of[role]) {
        struct ht_numbers numbers = ht_record_numbers(&step->call->entry, parameter->field);

        if (n < numbers.count)
            return ht_objects_find(objects, step->thread->process, parameter->kind,
                                   ht_numbers_at(numbers, n));
        n -= numbers.count;
    }
    return NULL;
}

/* Marker ranges, parallel regions and Python functions hold the program's own calls. */
bool ht_step_is_internal(struct ht_objects *objects, const struct ht_step *step)
{
    const struct ht_event_class *outer =
        step->depth ? step->thread->calls.items[step->depth - 1].entry.class : NULL;

    if (!outer || strcmp(outer->api, step->record->class->api) == 0)
        return false;

    const struct ht_roles *roles = ht_roles_of(&objects->book, outer);
    return (outer->exit && outer->exit->status) || outer->causes_device_work ||
           roles->of[HT_ROLE_CREATES].count || roles->of[HT_ROLE_RELEASES].count;
}

bool ht_objects_capturing(struct ht_objects *objects, const struct ht_traced_process *process)
{
    return ht_owner_of(objects, process)->captures;
}

struct ht_object_name ht_object_name(const struct ht_object *object)
{
    static const char *const places[] = {"", "device ", "host ", "shared "};
    const struct ht_kind *kind = object->family->kind;
    struct ht_object_name name;

    /* MPICH's handles are 32-bit integers, and often negative. */
    uint64_t value =
        object->value >> 31 == UINT64_MAX >> 31 ? (uint32_t)object->value : object->value;
    int used = snprintf(name.text, sizeof name.text, "%s%.64s 0x%" PRIx64,
                        kind->is_memory ? places[object->memory] : "", kind->name, value);
    if (object->size)
        snprintf(name.text + used, sizeof name.text - (size_t)used, " (%s)",
                 ht_size(object->size).text);
    return name;
}

void ht_finding_history(struct ht_finding *finding, const struct ht_object *object)
{
    ht_finding_detail(finding, object->created, "created by");
    if (!object->references)
        ht_finding_detail(finding, object->released, "released by");
}
