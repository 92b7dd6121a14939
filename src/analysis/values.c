/* Showing values. */
#include "analysis/values.h"

#include "session/text.h"
#include "util/demangle.h"
#include "util/escape.h"

#include <math.h>
#include <stdio.h>

struct writer {
    struct ht_out *out;
    struct ht_value_style style;
};

static void write_value(const struct writer *writer, const struct ht_field *field,
                        const uint8_t *at, size_t count);

static void quote(const struct writer *writer)
{
    if (writer->style.json)
        ht_out_char(writer->out, '"');
}

static size_t within(size_t count, size_t limit)
{
    return limit ? HT_MIN(count, limit) : count;
}

static void write_text(const struct writer *writer, const char *text, size_t size)
{
    size_t shown = within(size, writer->style.most_letters);

    while (shown < size && shown && ((uint8_t)text[shown] & 0xC0) == 0x80)
        shown--;
    if (writer->style.bare)
        ht_out_bytes(writer->out, text, shown);
    else
        (writer->style.json ? ht_out_json : ht_out_quoted)(writer->out, text, shown);
    if (shown < size)
        ht_out_text(writer->out, "...");
}

/* Labels come from the trace's metadata, so they are not trusted either. */
static void write_name(const struct writer *writer, const char *name)
{
    (writer->style.json ? ht_out_json : ht_out_visible)(writer->out, name, strlen(name));
}

static void write_flags(const struct writer *writer, const struct ht_type *type, uint64_t value)
{
    char text[2048] = "";
    size_t used = 0;

    HT_EACH (label, type->labels) {
        if (label->value && (value & label->value) == label->value &&
            used + strlen(label->name) < sizeof text - 32) {
            used = (size_t)(stpcpy(stpcpy(text + used, used ? "|" : ""), label->name) - text);
            value &= ~label->value;
        }
    }
    if (value)
        sprintf(text + used, "%s0x%llx", used ? "|" : "", (unsigned long long)value);
    write_name(writer, text);
}

static void write_integer(const struct writer *writer, const struct ht_type *type, uint64_t value,
                          bool may_name)
{
    bool plain = writer->style.raw;
    const char *label = may_name && !plain ? ht_type_label(type, value) : NULL;

    if (label) {
        write_name(writer, label);
    } else if (!plain && type->naming == HT_NAMING_FLAGS && value) {
        write_flags(writer, type, value);
    } else if (!plain && type->hex && (value || type->naming == HT_NAMING_ENUM)) {
        /* A string in JSON, where numbers above 2^53 are not safe. */
        quote(writer);
        ht_out_hex(writer->out, value);
        quote(writer);
    } else if (type->is_signed) {
        ht_out_signed(writer->out, (int64_t)value);
    } else {
        ht_out_unsigned(writer->out, value);
    }
}

static void write_float(const struct writer *writer, const struct ht_type *type, const uint8_t *at)
{
    float narrow = 0;
    double value = 0;

    memcpy(type->size == sizeof narrow ? (void *)&narrow : &value, at, type->size);
    if (type->size == sizeof narrow)
        value = narrow;
    if (isfinite(value) || !writer->style.json)
        ht_out_format(writer->out, "%.*g", type->size == sizeof narrow ? 9 : 17, value);
    else
        ht_out_format(writer->out, "\"%g\"", value);
}

/* Bytes of no known type. People see them as the string or the number that they look like. */
static void write_bytes(const struct writer *writer, const uint8_t *at, size_t size)
{
    size_t letters = 0;

    while (letters < size && ((at[letters] >= ' ' && at[letters] < 0x7F) || at[letters] == '\n'))
        letters++;
    if (!writer->style.json && !writer->style.raw && letters > 3 && letters + 1 == size &&
        !at[letters]) {
        write_text(writer, (const char *)at, letters);
    } else if (!writer->style.json && !writer->style.raw && (size == 4 || size == 8)) {
        ht_out_hex(writer->out, ht_read_unsigned(at, (uint32_t)size));
    } else {
        ht_out_char(writer->out, writer->style.json ? '"' : '<');
        ht_out_hex_bytes(writer->out, at, within(size, writer->style.most_items));
        ht_out_repeat(writer->out, '.', within(size, writer->style.most_items) < size ? 3 : 0);
        ht_out_char(writer->out, writer->style.json ? '"' : '>');
    }
}

static void write_key(const struct writer *writer, const char *name, bool first)
{
    if (!first)
        ht_out_char(writer->out, writer->style.json ? ',' : ' ');
    write_name(writer, name);
    ht_out_char(writer->out, writer->style.json ? ':' : '=');
}

static void write_struct(const struct writer *writer, const struct ht_type *type, const uint8_t *at)
{
    bool first = true;

    ht_out_char(writer->out, '{');
    HT_EACH (member, type->fields) {
        if (!ht_starts_with(member->name, "padding_at_")) {
            write_key(writer, member->name, first);
            write_value(writer, member, at + member->offset, member->count);
            first = false;
        }
    }
    ht_out_char(writer->out, '}');
}

/* Returns where the next one starts. */
static const uint8_t *write_element(const struct writer *writer, const struct ht_type *type,
                                    const uint8_t *at, bool may_name)
{
    if (type->kind == HT_TYPE_STRING) {
        write_text(writer, (const char *)at, strlen((const char *)at));
        return at + strlen((const char *)at) + 1;
    }
    if (type->kind == HT_TYPE_STRUCT)
        write_struct(writer, type, at);
    else if (type->kind == HT_TYPE_FLOAT)
        write_float(writer, type, at);
    else
        write_integer(writer, type, ht_read_integer(at, type), may_name);
    return at + type->size;
}

static void write_value(const struct writer *writer, const struct ht_field *field,
                        const uint8_t *at, size_t count)
{
    const struct ht_type *type = field->type;

    if (field->shape == HT_SHAPE_SINGLE) {
        write_element(writer, type, at, true);
    } else if (type->kind == HT_TYPE_TEXT) {
        write_text(writer, (const char *)at, strnlen((const char *)at, count));
    } else if (type->kind == HT_TYPE_BYTE) {
        write_bytes(writer, at, count);
    } else {
        ht_out_char(writer->out, '[');
        for (size_t i = 0; i < within(count, writer->style.most_items); i++) {
            if (i)
                ht_out_text(writer->out, writer->style.json ? "," : ", ");
            at = write_element(writer, type, at, type->naming != HT_NAMING_KEYS || i % 2 == 0);
        }
        ht_out_text(writer->out, within(count, writer->style.most_items) < count ? ", ...]" : "]");
    }
}

void ht_write_device_name(struct ht_out *out, struct ht_value_style style,
                          const struct ht_record *record)
{
    size_t length;
    const uint8_t *text = ht_record_sequence(record, record->class->named_by, &length);
    char *name = ht_copy_text((const char *)text, length), *demangled = ht_demangle(name);
    const char *shown = demangled ? demangled : name;

    write_text(&(struct writer){out, style}, shown, strlen(shown));
    free(demangled);
    free(name);
}

/* Returns false for a field that has no special way of being shown. */
static bool write_device_field(const struct writer *writer, const struct ht_host *host,
                               const struct ht_record *record, const struct ht_field *field)
{
    const struct ht_event_class *class = record->class;

    if (field == class->begin || field == class->end) {
        /* The duration is the device's own, so only the beginning moves with the host's clock. */
        uint64_t begin = ht_record_integer(record, class->begin);

        ht_out_unsigned(writer->out,
                        ht_host_correct(host, begin) + ht_record_integer(record, field) - begin);
    } else if (field == class->correlation) {
        uint64_t id = ht_record_integer(record, field);

        ht_out_unsigned(writer->out, id ? host->correlation_base + id : 0);
    } else if (field == class->named_by) {
        ht_write_device_name(writer->out, writer->style, record);
    } else {
        return false;
    }
    return true;
}

static void write_marked(const struct writer *writer, const struct ht_record *record,
                         enum ht_mark mark, const char *opening)
{
    bool any = false;

    HT_EACH (field, record->class->payload->fields) {
        if (ht_record_mark(record, field) == mark) {
            ht_out_text(writer->out, any ? "," : opening);
            write_name(writer, field->name);
            any = true;
        }
    }
    if (any)
        ht_out_char(writer->out, ']');
}

void ht_write_field(struct ht_out *out, struct ht_value_style style, const struct ht_record *record,
                    const struct ht_field *field)
{
    static const char *const remarks[] = {"", "", "(cut)", "(unreadable)"};
    enum ht_mark mark = ht_record_mark(record, field);
    const uint8_t *at = record->fields + field->offset;
    size_t count = field->count;

    style.bare &= field->type->kind == HT_TYPE_TEXT;
    if (field->shape == HT_SHAPE_SEQUENCE)
        at = ht_record_sequence(record, field, &count);
    if (mark == HT_MARK_ABSENT ||
        (mark == HT_MARK_UNREADABLE && (field->shape != HT_SHAPE_SEQUENCE || !count)))
        ht_out_text(out, "null");
    else
        write_value(&(struct writer){out, style}, field, at, count);
    if (!style.json && mark != HT_MARK_WHOLE)
        ht_out_text(out, remarks[mark]);
}

void ht_write_fields(struct ht_out *out, struct ht_value_style style, const struct ht_host *host,
                     const struct ht_record *record)
{
    const struct writer writer = {out, style};
    const struct ht_event_class *class = record->class;
    bool first = style.json;

    ht_out_repeat(out, '{', style.json);
    HT_EACH (field, class->payload->fields) {
        if (field == class->marks)
            continue;
        write_key(&writer, field->name, first);
        first = false;
        if (class->kind != HT_EVENT_DEVICE || style.raw ||
            ht_record_mark(record, field) != HT_MARK_WHOLE ||
            !write_device_field(&writer, host, record, field))
            ht_write_field(out, style, record, field);
    }
    ht_out_repeat(out, '}', style.json);
    if (style.json && class->marks) {
        write_marked(&writer, record, HT_MARK_CUT, ",\"cut\":[");
        write_marked(&writer, record, HT_MARK_UNREADABLE, ",\"unreadable\":[");
    }
}
