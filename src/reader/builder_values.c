/* Laying out named values as an event's class stores them. */
#include "reader/builder.h"

/* So that an event of many such fields still fits a packet. */
#define MAX_SEQUENCE_SIZE ((size_t)4 << 20)

static const struct ht_value *value_for(const struct ht_field *field, const struct ht_value *values,
                                        size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(values[i].name, field->name) == 0)
            return &values[i];
    }
    return NULL;
}

/* How many bytes of the value are stored, and in `items` how many items they are. */
static size_t measure(const struct ht_field *field, const struct ht_value *value, uint64_t *items)
{
    uint64_t most = UINT64_MAX >> (64 - 8 * field->count);
    size_t size = value && value->data ? HT_MIN(value->size, MAX_SEQUENCE_SIZE) : 0, used = 0;

    if (field->type->kind != HT_TYPE_STRING) {
        *items = HT_MIN(size / field->type->size, most);
        return *items * field->type->size;
    }
    for (*items = 0; *items < most && used < size; ++*items) {
        const char *end = memchr((const char *)value->data + used, '\0', size - used);

        if (!end)
            break;
        used = (size_t)(end - (const char *)value->data) + 1;
    }
    return used;
}

static void store_fixed(uint8_t *at, const struct ht_field *field, const struct ht_value *value)
{
    size_t room = (size_t)field->type->size * field->count;

    if (value->data)
        memcpy(at, value->data, HT_MIN(value->size, room));
    else
        memcpy(at, &value->integer, HT_MIN(sizeof value->integer, room));
}

uint8_t *ht_values_pack(const struct ht_event_class *class, const struct ht_value *values,
                        size_t count, size_t *size)
{
    size_t room = class->payload->size;
    uint64_t marks = 0, items;

    HT_EACH (field, class->payload->fields) {
        if (field->shape == HT_SHAPE_SEQUENCE)
            room += measure(field, value_for(field, values, count), &items);
    }

    uint8_t *fields = ht_zalloc(room + 1);
    *size = class->payload->size;
    HT_EACH (field, class->payload->fields) {
        const struct ht_value *value = value_for(field, values, count);
        enum ht_mark mark = value ? HT_MARK_WHOLE : HT_MARK_ABSENT;

        if (value && field->shape != HT_SHAPE_SEQUENCE) {
            store_fixed(fields + field->offset, field, value);
        } else if (value && value->data) {
            size_t used = measure(field, value, &items);

            memcpy(fields + field->offset, &items, field->count);
            memcpy(fields + *size, value->data, used);
            *size += used;
            mark = used < value->size ? HT_MARK_CUT : mark;
        }
        if (field->mark >= 0)
            marks |= (uint64_t)mark << 2 * field->mark;
    }
    if (class->marks && !value_for(class->marks, values, count))
        memcpy(fields + class->marks->offset, &marks, class->marks->type->size);
    return fields;
}
