/* Working out what a copy spans. Sums stop at UINT64_MAX, since wrong calls have wild sizes. */
#include "analysis/copies.h"

static uint64_t sum(uint64_t a, uint64_t b)
{
    return __builtin_add_overflow(a, b, &a) ? UINT64_MAX : a;
}

static uint64_t product(uint64_t a, uint64_t b)
{
    return __builtin_mul_overflow(a, b, &a) ? UINT64_MAX : a;
}

static uint64_t number_or(const struct ht_roles *roles, enum ht_role role,
                          const struct ht_record *entry, size_t n, uint64_t otherwise)
{
    ht_role_number(roles, role, entry, n, &otherwise);
    return otherwise;
}

/* `role` is the side's own, which its offset's and its pitch's follow. */
static struct ht_copy_side side_of(const struct ht_roles *roles, enum ht_role role,
                                   const struct ht_record *entry, const uint64_t size[3])
{
    struct ht_copy_side side = {0};

    if (!ht_role_number(roles, role, entry, 0, &side.value))
        return side;
    side.parameter = roles->of[role].items;

    uint64_t pitch = 1, span = 1;
    for (size_t axis = 0; axis < 3; axis++) {
        side.begin = sum(side.begin, product(number_or(roles, role + 1, entry, axis, 0), pitch));
        span = sum(span, product(size[axis] - 1, pitch));

        /* A pitch of 0 stands for rows, or slices, with no gaps. */
        uint64_t given = number_or(roles, role + 2, entry, axis, 0);
        pitch = given ? given : product(pitch, size[axis]);
    }
    side.end = size[0] && size[1] && size[2] ? sum(side.begin, span) : side.begin;
    return side;
}

/* CUDA and HIP name their directions alike. */
static enum ht_direction direction_of(const struct ht_roles *roles, const struct ht_record *entry)
{
    static const char *const words[] = {"", "HostToDevice", "DeviceToHost", "DeviceToDevice",
                                        "HostToHost"};
    uint64_t kind;

    if (!ht_role_number(roles, HT_ROLE_COPY_KIND, entry, 0, &kind))
        return roles->direction;

    const char *label = ht_type_label(roles->of[HT_ROLE_COPY_KIND].items->field->type, kind);
    size_t direction = HT_COUNT(words);
    while (--direction && !(label && strstr(label, words[direction])))
        ;
    return (enum ht_direction)direction;
}

bool ht_call_blocks(const struct ht_roles *roles, const struct ht_record *entry)
{
    return number_or(roles, HT_ROLE_WORK_BLOCKING, entry, 0, roles->blocks);
}

bool ht_copy_of(const struct ht_roles *roles, const struct ht_record *entry,
                const struct ht_record *exit, struct ht_copy *copy)
{
    if (!roles->of[HT_ROLE_COPY_TO].count && !roles->of[HT_ROLE_COPY_FROM].count)
        return false;

    uint64_t told = exit && exit->class->bytes ? ht_record_integer(exit, exit->class->bytes) : 0;
    uint64_t size[] = {
        product(number_or(roles, HT_ROLE_COPY_SIZE, entry, 0, 0), roles->element_size),
        number_or(roles, HT_ROLE_COPY_SIZE, entry, 1, 1),
        number_or(roles, HT_ROLE_COPY_SIZE, entry, 2, 1),
    };
    if (roles->sized_at_exit)
        size[0] = told;
    *copy = (struct ht_copy){
        .to = side_of(roles, HT_ROLE_COPY_TO, entry, size),
        .from = side_of(roles, HT_ROLE_COPY_FROM, entry, size),
        .bytes = told ? told : product(product(size[0], size[1]), size[2]),
        .direction = direction_of(roles, entry),
        .blocking = ht_call_blocks(roles, entry),
    };
    copy->to.on_device =
        copy->direction == HT_DIRECTION_TO_DEVICE || copy->direction == HT_DIRECTION_ON_DEVICE;
    copy->from.on_device =
        copy->direction == HT_DIRECTION_TO_HOST || copy->direction == HT_DIRECTION_ON_DEVICE;
    copy->to.on_host = copy->direction && !copy->to.on_device;
    copy->from.on_host = copy->direction && !copy->from.on_device;
    return true;
}

bool ht_part_of(const struct ht_roles *roles, const struct ht_record *entry, uint64_t *offset,
                uint64_t *size)
{
    const struct ht_parameter *part = roles->of[HT_ROLE_PART].items;
    size_t length = 0;
    const char *bytes = part ? ht_record_text(entry, part->field->name, &length) : NULL;

    if (length != sizeof *offset + sizeof *size)
        return false;
    memcpy(offset, bytes, sizeof *offset);
    memcpy(size, bytes + sizeof *offset, sizeof *size);
    return true;
}
