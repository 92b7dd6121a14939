/* An event's fields as text or JSON, with enums, flags and error codes by name. */
#ifndef HT_ANALYSIS_VALUES_H
#define HT_ANALYSIS_VALUES_H

#include "reader/fields.h"
#include "util/out.h"

struct ht_value_style {
    bool json;
    bool raw; /* numbers as they are stored, with no names and no clock correction */

    /* For text. A longer value ends in "...", and 0 is no limit. */
    bool bare; /* a field that is a string has no quotes or escapes */
    uint32_t most_items, most_letters;
};

/* Writes ` name=value ...`, or a JSON object followed by any `"cut"` and `"unreadable"` lists. */
void ht_write_fields(struct ht_out *out, struct ht_value_style style, const struct ht_host *host,
                     const struct ht_record *record);

/* One field's value, as it is stored even if it is a time or an id. */
void ht_write_field(struct ht_out *out, struct ht_value_style style, const struct ht_record *record,
                    const struct ht_field *field);

/* The name of a kernel or a copy, demangled and in quotes. */
void ht_write_device_name(struct ht_out *out, struct ht_value_style style,
                          const struct ht_record *record);

#endif
