/* Searching an event's fields and roles. */
#include "reader/fields.h"

const struct ht_field *ht_class_field(const struct ht_event_class *class, const char *name)
{
    return ht_type_field(class->payload, name);
}

const struct ht_field *ht_class_role_field(const struct ht_event_class *class, const char *role,
                                           size_t n)
{
    const char *item = ht_uri_role(class->uri, role);

    while (item && n--)
        item = ht_uri_next_value(item);
    return ht_type_field(class->payload, item);
}

bool ht_class_has_role(const struct ht_event_class *class, const char *role, const char *word)
{
    const char *item = ht_uri_role(class->uri, role);

    while (item && word &&
           (strcspn(item, ",&") != strlen(word) || strncmp(item, word, strlen(word)) != 0))
        item = ht_uri_next_value(item);
    return item;
}

uint64_t ht_record_number(const struct ht_record *record, const char *name)
{
    const struct ht_field *field = ht_class_field(record->class, name);

    return field && field->shape == HT_SHAPE_SINGLE && field->type->kind == HT_TYPE_INTEGER
               ? ht_record_integer(record, field)
               : 0;
}

const char *ht_record_text(const struct ht_record *record, const char *name, size_t *length)
{
    const struct ht_field *field = ht_class_field(record->class, name);

    *length = 0;
    return field && field->shape == HT_SHAPE_SEQUENCE && field->type->size == 1
               ? (const char *)ht_record_sequence(record, field, length)
               : "";
}
