/* Following a path such as "statuses[0].MPI_TAG" into an event. */
#include "public/event.h"

#include "session/text.h"

/* One value of `type`, or `count` of them. */
struct spot {
    const struct ht_type *type;
    const uint8_t *at;
    size_t count;
    bool is_list;
    enum ht_mark mark;
};

static bool is_shown(const struct ht_field *field)
{
    return field->name[0] != '_' && !ht_starts_with(field->name, "padding_at_");
}

static bool enter_member(const struct ht_record *record, struct spot *spot, const char **path)
{
    size_t length = strcspn(*path, ".[");

    HT_EACH (field, spot->type->fields) {
        if (spot->is_list || strncmp(field->name, *path, length) != 0 || field->name[length] ||
            !is_shown(field))
            continue;
        *spot = (struct spot){field->type, spot->at + field->offset, field->count,
                              field->shape != HT_SHAPE_SINGLE,
                              field->mark < 0 ? spot->mark : ht_record_mark(record, field)};
        if (field->shape == HT_SHAPE_SEQUENCE)
            spot->at = ht_record_sequence(record, field, &spot->count);
        *path += length;
        return true;
    }
    return false;
}

static bool enter_item(const struct ht_record *record, struct spot *spot, const char **path)
{
    char *end;
    uint64_t index = strtoull(*path + 1, &end, 10);

    if (!spot->is_list || end == *path + 1 || *end != ']' || index >= spot->count)
        return false;
    spot->at = spot->type->kind == HT_TYPE_STRING ? ht_skip_strings(spot->at, record->end, index)
                                                  : spot->at + index * spot->type->size;
    spot->is_list = false;
    *path = end + 1;
    return true;
}

static bool follow(const struct hetrace_reader_event *event, const char *path, struct spot *spot)
{
    const struct ht_record *record = ((const struct ht_public_event *)event)->record;
    bool found = true;

    *spot = (struct spot){record->class->payload, record->fields, .mark = HT_MARK_WHOLE};
    while (found && *path) {
        path += *path == '.';
        found = (*path == '[' ? enter_item : enter_member)(record, spot, &path);
    }
    return found;
}

static void describe_number(struct hetrace_reader_value *value, const struct spot *spot)
{
    float single;

    if (spot->type->kind != HT_TYPE_FLOAT) {
        value->type = spot->type->is_signed ? HETRACE_READER_SIGNED : HETRACE_READER_UNSIGNED;
        value->integer = ht_read_integer(spot->at, spot->type);
        value->label = ht_type_label(spot->type, value->integer);
        return;
    }
    value->type = HETRACE_READER_REAL;
    memcpy(&single, spot->at, sizeof single);
    value->real = single;
    if (spot->type->size == sizeof value->real)
        memcpy(&value->real, spot->at, sizeof value->real);
}

static void describe(struct hetrace_reader_value *value, const struct spot *spot)
{
    enum ht_type_kind kind = spot->type->kind;

    if (spot->is_list ? kind == HT_TYPE_TEXT : kind == HT_TYPE_STRING) {
        value->type = HETRACE_READER_TEXT;
        value->data = (const char *)spot->at;
        value->count = spot->is_list ? strnlen(value->data, spot->count) : strlen(value->data);
    } else if (spot->is_list) {
        value->type = kind == HT_TYPE_BYTE ? HETRACE_READER_BYTES : HETRACE_READER_LIST;
        value->data = kind == HT_TYPE_BYTE ? (const char *)spot->at : NULL;
        value->count = spot->count;
    } else if (kind == HT_TYPE_STRUCT) {
        value->type = HETRACE_READER_STRUCT;
        HT_EACH (field, spot->type->fields)
            value->count += is_shown(field);
    } else {
        describe_number(value, spot);
    }
}

bool hetrace_reader_field(const struct hetrace_reader_event *event, const char *path,
                          struct hetrace_reader_value *value)
{
    struct hetrace_reader_value described = {0};
    struct spot spot;
    bool found = follow(event, path, &spot);

    if (found && spot.mark != HT_MARK_ABSENT) {
        described.partial = spot.mark != HT_MARK_WHOLE;
        describe(&described, &spot);
    }
    ht_public_fill(value, &described, sizeof described);
    return found;
}

const char *hetrace_reader_field_name(const struct hetrace_reader_event *event, const char *path,
                                      size_t index)
{
    struct spot spot;

    if (!follow(event, path, &spot) || spot.is_list)
        return NULL;
    HT_EACH (field, spot.type->fields) {
        if (is_shown(field) && !index--)
            return field->name;
    }
    return NULL;
}
