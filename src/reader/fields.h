/* Finding an event's fields by role or by name. A hot loop keeps the answer for each `serial`. */
#ifndef HT_READER_FIELDS_H
#define HT_READER_FIELDS_H

#include "reader/cursor.h"

/* NULL if there is none. */
const struct ht_field *ht_class_field(const struct ht_event_class *class, const char *name);

/* The field numbered `n`, from 0, among those that a role lists; or NULL. */
const struct ht_field *ht_class_role_field(const struct ht_event_class *class, const char *role,
                                           size_t n);

/* Whether the event has the role; and, unless `word` is NULL, with that word among its values. */
bool ht_class_has_role(const struct ht_event_class *class, const char *role, const char *word);

static inline enum ht_mark ht_record_mark(const struct ht_record *record,
                                          const struct ht_field *field)
{
    if (field->mark < 0)
        return HT_MARK_WHOLE;
    return ht_record_integer(record, record->class->marks) >> 2 * field->mark & 3;
}

/* An integer field, or 0 if there is none. */
uint64_t ht_record_number(const struct ht_record *record, const char *name);

/* A field of text or bytes, with no NUL after it; empty if there is none. */
const char *ht_record_text(const struct ht_record *record, const char *name, size_t *length);

#endif
