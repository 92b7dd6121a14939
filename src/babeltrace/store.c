/* Copying values out of libbabeltrace2's fields. What does not fit a field of ours is left zero. */
#include "babeltrace/binding.h"

static bool is(const bt_field *field, bt_field_class_type type)
{
    return field && bt_field_class_type_is(bt_field_get_class_type(field), type);
}

static bool is_array(const bt_field *field)
{
    return is(field, BT_FIELD_CLASS_TYPE_ARRAY);
}

static const bt_field *item_of(const bt_field *array, uint64_t index)
{
    return bt_field_array_borrow_element_field_by_index_const(array, index);
}

/* A string, or an array of bytes: THAPI stores whole structs so. */
static bool is_bytes(const bt_field *field)
{
    if (!is_array(field))
        return is(field, BT_FIELD_CLASS_TYPE_STRING);

    const bt_field_class *item =
        bt_field_class_array_borrow_element_field_class_const(bt_field_borrow_class_const(field));
    return bt_field_class_type_is(bt_field_class_get_type(item), BT_FIELD_CLASS_TYPE_INTEGER) &&
           bt_field_class_integer_get_field_value_range(item) == 8;
}

const bt_field *ht_member(const bt_field *parent, const char *name)
{
    return is(parent, BT_FIELD_CLASS_TYPE_STRUCTURE)
               ? bt_field_structure_borrow_member_field_by_name_const(parent, name)
               : NULL;
}

uint64_t ht_field_number(const bt_field *field)
{
    if (is(field, BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER))
        return bt_field_integer_unsigned_get_value(field);
    if (is(field, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER))
        return (uint64_t)bt_field_integer_signed_get_value(field);
    return is(field, BT_FIELD_CLASS_TYPE_BOOL) && bt_field_bool_get_value(field);
}

/* Appends zeros, and returns where they are. */
static uint8_t *extend(ht_bytes *bytes, size_t size)
{
    while (bytes->count + size + HT_READ_SLACK > bytes->capacity)
        bytes->items = ht_vector_grow(bytes->items, &bytes->capacity, 1);
    bytes->count += size;
    return memset(bytes->items + bytes->count - size, 0, size + HT_READ_SLACK);
}

static uint64_t length_of(const bt_field *field)
{
    if (is_array(field))
        return bt_field_array_get_length(field);
    return is(field, BT_FIELD_CLASS_TYPE_STRING) ? bt_field_string_get_length(field) : 0;
}

static void copy_bytes(uint8_t *at, const bt_field *field, uint64_t from, uint64_t size)
{
    if (!is_array(field) && size)
        memcpy(at, bt_field_string_get_value(field) + from, size);
    for (uint64_t i = 0; is_array(field) && i < size; i++)
        at[i] = (uint8_t)ht_field_number(item_of(field, from + i));
}

void ht_field_bytes(const bt_field *field, ht_bytes *to)
{
    uint64_t size = is_bytes(field) ? length_of(field) : 0;

    copy_bytes(extend(to, size), field, 0, size);
}

static void store_items(uint8_t *at, const struct ht_type *type, uint64_t count,
                        const bt_field *field, uint64_t first);

static void store_one(uint8_t *at, const struct ht_type *type, const bt_field *field)
{
    if (type->kind == HT_TYPE_STRUCT) {
        HT_EACH (member, type->fields)
            store_items(at + member->offset, member->type, member->count,
                        ht_member(field, member->name), 0);
    } else if (type->kind == HT_TYPE_FLOAT && is(field, BT_FIELD_CLASS_TYPE_REAL)) {
        double real = is(field, BT_FIELD_CLASS_TYPE_DOUBLE_PRECISION_REAL)
                          ? bt_field_real_double_precision_get_value(field)
                          : bt_field_real_single_precision_get_value(field);

        memcpy(at, type->size == sizeof real ? (void *)&real : &(float){(float)real}, type->size);
    } else {
        memcpy(at, &(uint64_t){ht_field_number(field)}, type->size);
    }
}

/* How many items of the type a field holds. */
static uint64_t count_items(const struct ht_type *type, const bt_field *field)
{
    return is_bytes(field) ? length_of(field) / type->size : length_of(field);
}

/* Stores `count` items, from the one numbered `first`. */
static void store_items(uint8_t *at, const struct ht_type *type, uint64_t count,
                        const bt_field *field, uint64_t first)
{
    uint64_t length = length_of(field);

    if (is_bytes(field)) {
        first = HT_MIN(first * type->size, length);
        copy_bytes(at, field, first, HT_MIN(count * type->size, length - first));
    } else if (is_array(field)) {
        for (uint64_t i = 0; i < count && first + i < length; i++)
            store_one(at + i * type->size, type, item_of(field, first + i));
    } else if (field && count) {
        store_one(at, type, field);
    }
}

/* From an array of strings, or from joined ones and their sizes. Returns how many. */
static uint64_t store_strings(ht_bytes *to, const bt_field *field, const bt_field *sizes,
                              uint64_t most)
{
    uint64_t count = 0, used = 0;

    for (; is_array(sizes) && is_bytes(field) && count < HT_MIN(length_of(sizes), most); count++) {
        uint64_t size = HT_MIN(ht_field_number(item_of(sizes, count)), length_of(field) - used);
        uint8_t *text = extend(to, size + 1);

        copy_bytes(text, field, used, size);
        to->count -= size - strlen((char *)text);
        used += size;
    }
    for (; !sizes && is_array(field) && count < HT_MIN(length_of(field), most) &&
           is(item_of(field, count), BT_FIELD_CLASS_TYPE_STRING);
         count++) {
        ht_field_bytes(item_of(field, count), to);
        extend(to, 1);
    }
    return count;
}

static const bt_field *member_at(const bt_field *parent, int index)
{
    return index == HT_NO_MEMBER
               ? NULL
               : bt_field_structure_borrow_member_field_by_index_const(parent, (uint64_t)index);
}

static const bt_field *source_of(const struct ht_supply *supply, const bt_field *payload)
{
    const bt_field *field = member_at(payload, supply->member);

    HT_EACH (step, supply->path)
        field = member_at(field, *step);
    return field;
}

/* `first` to `end` are the supplies of one field. Returns its length. */
static uint64_t store_sequence(ht_bytes *to, const struct ht_supply *first,
                               const struct ht_supply *end, const bt_field *payload,
                               bool ends_at_nul)
{
    const struct ht_field *field = first->leaf.field;
    const bt_field *source = source_of(first, payload);
    uint64_t most = UINT64_MAX >> (64 - 8 * field->count);

    if (field->type->kind == HT_TYPE_STRING)
        return store_strings(to, source, member_at(payload, first->sizes), most);

    uint64_t count = HT_MIN(count_items(first->leaf.type, source) / first->leaf.count, most);
    uint8_t *items = extend(to, count * field->type->size);
    if (first->leaf.type == field->type)
        store_items(items, field->type, count, source, 0);
    for (const struct ht_supply *each = first; first->leaf.type != field->type && each < end;
         each++) {
        for (uint64_t i = 0; i < count; i++)
            store_items(items + i * field->type->size + each->leaf.offset, each->leaf.type,
                        each->leaf.count, source_of(each, payload), i * each->leaf.count);
    }
    if (ends_at_nul && field->type->kind == HT_TYPE_TEXT) {
        to->count -= count;
        to->count += count = strnlen((char *)items, count);
    }
    return count;
}

struct ht_record ht_binding_store(const struct ht_binding *binding, const bt_field *payload,
                                  ht_bytes *fields)
{
    const struct ht_event_class *class = binding->class;
    const struct ht_supply *next = binding->supplies.items, *last = next + binding->supplies.count;
    bool ends_at_nul = binding->dialect == HT_DIALECT_THAPI;
    uint64_t marks = 0;

    fields->count = 0;
    extend(fields, class->payload->size);
    HT_EACH (field, class->payload->fields) {
        const struct ht_supply *first = next;
        bool present = false;

        while (next < last && next->leaf.field == field)
            next++;
        if (field->shape == HT_SHAPE_SEQUENCE && first < next) {
            uint64_t count = store_sequence(fields, first, next, payload, ends_at_nul);

            memcpy(fields->items + field->offset, &count, field->count);
            present = count;
        }
        for (; field->shape != HT_SHAPE_SEQUENCE && first < next; first++) {
            const bt_field *source = source_of(first, payload);

            store_items(fields->items + field->offset + first->leaf.offset, first->leaf.type,
                        first->leaf.count, source, 0);
            present = field->mark >= 0 && (!is_bytes(source) || length_of(source));
        }
        if (field->mark >= 0 && !present)
            marks |= (uint64_t)HT_MARK_ABSENT << 2 * field->mark;
    }
    if (class->marks && !binding->has_marks)
        memcpy(fields->items + class->marks->offset, &marks, class->marks->type->size);
    return (struct ht_record){class, fields->items, fields->items + fields->count, 0};
}
