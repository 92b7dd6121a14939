/* Classes are compared by the names and widths of their integers, and by their constants' values.
 */
#include "babeltrace/likeness.h"

static bool has_label(const bt_field_class *theirs, const struct ht_label *label)
{
    const bt_field_class_type type = bt_field_class_get_type(theirs);
    bt_field_class_enumeration_mapping_label_array names = NULL;
    uint64_t count = 0;

    if (type == BT_FIELD_CLASS_TYPE_UNSIGNED_ENUMERATION)
        bt_field_class_enumeration_unsigned_get_mapping_labels_for_value(theirs, label->value,
                                                                         &names, &count);
    else if (type == BT_FIELD_CLASS_TYPE_SIGNED_ENUMERATION)
        bt_field_class_enumeration_signed_get_mapping_labels_for_value(
            theirs, (int64_t)label->value, &names, &count);
    for (uint64_t i = 0; i < count; i++) {
        if (strcmp(names[i], label->name) == 0)
            return true;
    }
    return false;
}

static long likeness(const struct ht_event_class *class, const bt_field_class *layout)
{
    long score = 0;

    HT_EACH (field, class->payload->fields) {
        if (field->shape != HT_SHAPE_SINGLE || field->type->kind != HT_TYPE_INTEGER)
            continue;

        int member = ht_member_named(layout, field->name);
        const bt_field_class *theirs =
            member == HT_NO_MEMBER ? NULL : ht_member_class(layout, member);
        if (!theirs ||
            !bt_field_class_type_is(bt_field_class_get_type(theirs), BT_FIELD_CLASS_TYPE_INTEGER) ||
            bt_field_class_integer_get_field_value_range(theirs) != field->type->size * 8ULL) {
            score--;
            continue;
        }
        score++;
        HT_EACH (label, field->type->labels)
            score += has_label(theirs, label);
    }
    return score;
}

const struct ht_event_class *ht_class_most_like(struct ht_classes *classes, const char *name,
                                                const bt_field_class *layout)
{
    ht_class_list named = ht_classes_named(classes, name);
    const struct ht_event_class *best = NULL;
    long best_score = LONG_MIN;

    HT_EACH (class, named) {
        long score = likeness(*class, layout);

        if (score > best_score) {
            best = *class;
            best_score = score;
        }
    }
    free(named.items);
    return best;
}
