/* Copies, fills, maps and sub-buffers that reach past the end of an allocation. */
#include "analysis/validate/calls.h"
#include "util/table.h"

static const struct ht_rule rule = {
    "out-of-bounds", HT_SEVERITY_ERROR,
    "A copy, fill, map or sub-buffer runs past an allocation's end"};

static void check(struct ht_validation *validation, const struct ht_step *step,
                  const struct ht_copy_side *side, const char *verb)
{
    const struct ht_object *object =
        side->parameter ? ht_objects_find(&validation->objects, step->thread->process,
                                          side->parameter->kind, side->value)
                        : NULL;

    if (!object || object->state != HT_OBJECT_LIVE || !object->references || !object->size)
        return;

    uint64_t before = side->value - object->value, room = object->size - before;
    if (side->end <= room || (side->end == side->begin && side->end != UINT64_MAX) ||
        ht_family_lacks_count(object->family))
        return;

    struct ht_finding *finding =
        side->end == UINT64_MAX
            ? ht_findings_add(&validation->findings, &rule, ht_step_moment(step),
                              "an offset or a size in %s overflows, as a negative one would",
                              ht_object_name(object).text)
            : ht_findings_add(&validation->findings, &rule, ht_step_moment(step),
                              "%s %s bytes at offset %s runs %s past the end of %s", verb,
                              ht_count(side->end - side->begin).text,
                              ht_count(before + side->begin).text, ht_size(side->end - room).text,
                              ht_object_name(object).text);
    if (finding->count == 1)
        ht_finding_history(finding, object);
}

static void step(void *state, const struct ht_step *step)
{
    struct ht_validation *validation = state;
    const struct ht_roles *roles = validation->objects.roles;
    struct ht_copy_side part = {0};
    struct ht_copy copy;
    uint64_t size;

    /* At the entry where that is possible, since the call may never return. */
    if (!roles || ht_step_enters(step) == roles->sized_at_exit)
        return;

    const struct ht_record *entry = &step->call->entry;
    if (ht_copy_of(roles, entry, roles->sized_at_exit ? step->record : NULL, &copy)) {
        check(validation, step, &copy.to, "writing");
        check(validation, step, &copy.from, "reading");
    } else if (ht_part_of(roles, entry, &part.begin, &size) &&
               ht_role_number(roles, HT_ROLE_HANDLES, entry, 0, &part.value)) {
        part.parameter = roles->of[HT_ROLE_HANDLES].items;
        part.end = part.begin + HT_MIN(size, UINT64_MAX - part.begin);
        check(validation, step, &part, "a part of");
    }
}

static bool bears_on_bounds(const struct ht_roles *roles)
{
    return roles->of[HT_ROLE_COPY_TO].count || roles->of[HT_ROLE_COPY_FROM].count || roles->memory;
}

static void finish(void *state)
{
    ht_withdraw_if_damaged(state, &rule);
    ht_stand_down_if_lacking(state, &rule, bears_on_bounds);
}

static const struct ht_checker checker = {"Every API",      11,   &rule, 1,
                                          ht_start_plainly, step, finish};
HT_REGISTER(checkers, checker);
