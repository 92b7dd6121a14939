/* Spelling out a field's members. */
#include "lttng/layout.h"

#include "session/text.h"

static const struct ht_type byte = {.kind = HT_TYPE_BYTE, .size = 1, .hex = true};

static void add(ht_leaves *leaves, struct ht_leaf leaf)
{
    if (leaf.type->kind == HT_TYPE_STRUCT && leaf.is_array) {
        leaf.count *= leaf.type->size;
        leaf.type = &byte;
    }
    if (leaf.type->kind != HT_TYPE_STRUCT) {
        HT_PUSH(*leaves, leaf);
        return;
    }
    HT_EACH (member, leaf.type->fields) {
        if (!ht_starts_with(member->name, "padding_at_"))
            add(leaves, (struct ht_leaf){ht_format("%s__%s", leaf.name, member->name), leaf.field,
                                         member->type, leaf.offset + member->offset, member->count,
                                         member->shape == HT_SHAPE_ARRAY});
    }
    free(leaf.name);
}

void ht_leaves_add(ht_leaves *leaves, const struct ht_field *field)
{
    bool is_array = field->shape == HT_SHAPE_ARRAY;

    add(leaves, (struct ht_leaf){ht_format("%s", field->name), field, field->type, 0,
                                 is_array ? field->count : 1, is_array});
}

void ht_leaves_free(ht_leaves *leaves)
{
    HT_EACH (leaf, *leaves)
        free(leaf->name);
    free(leaves->items);
}
