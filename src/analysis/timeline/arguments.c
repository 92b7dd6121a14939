/* Gathering what the viewer shows of a slice that is selected. */
#include "analysis/timeline/drawing.h"
#include "analysis/values.h"

/* Of an array, a string or a buffer. A viewer is no place to read a program's source. */
#define MOST_ITEMS 32
#define MOST_LETTERS 512

static void add(struct ht_drawing *drawing, const char *key, enum ht_argument_kind kind,
                uint64_t number)
{
    HT_PUSH(drawing->arguments, (struct ht_argument){key, kind, number, NULL});
}

void ht_gather_number(struct ht_drawing *drawing, const char *key, uint64_t number)
{
    add(drawing, key, HT_ARGUMENT_UNSIGNED, number);
}

void ht_gather_label(struct ht_drawing *drawing, const char *key, const char *label)
{
    HT_PUSH(drawing->arguments, (struct ht_argument){key, HT_ARGUMENT_LABEL, 0, label});
}

/* The texts may yet move, so until they are done an argument holds only where its own starts. */
static size_t values_size(const struct ht_drawing *drawing)
{
    return drawing->values.text_size + drawing->values.used;
}

static bool is_shown(const struct ht_event_class *class, const struct ht_field *field)
{
    return field != class->marks && field != class->named_by && field != class->begin &&
           field != class->end && field != class->correlation && field != class->duration;
}

/* An entry has an out-parameter's address and the exit its value, and a slice needs two keys. */
static const char **keys_of(struct ht_drawing *drawing, const struct ht_event_class *class,
                            const struct ht_record *entry)
{
    while (HT_UNLIKELY(drawing->keys.count <= class->serial))
        HT_PUSH(drawing->keys, NULL);
    if (HT_LIKELY(drawing->keys.items[class->serial]))
        return drawing->keys.items[class->serial];

    const char **keys = ht_zalloc((class->payload->fields.count + 1) * sizeof *keys);
    for (size_t i = 0; i < class->payload->fields.count; i++) {
        const struct ht_field *field = &class->payload->fields.items[i];
        bool taken = entry && ht_class_field(entry->class, field->name);

        if (is_shown(class, field))
            keys[i] = ht_drawing_text(drawing, "%s%s", field->name, taken ? "_out" : "");
    }
    return drawing->keys.items[class->serial] = keys;
}

/* Returns false for one that is not simply a number or a name. */
static bool add_integer(struct ht_drawing *drawing, const char *key, const struct ht_record *record,
                        const struct ht_field *field)
{
    const struct ht_type *type = field->type;

    if (field->shape != HT_SHAPE_SINGLE || type->kind != HT_TYPE_INTEGER)
        return false;

    uint64_t value = ht_record_integer(record, field);
    const char *label = type->labels.count ? ht_type_label(type, value) : NULL;
    if (label)
        ht_gather_label(drawing, key, label);
    else if (type->naming == HT_NAMING_FLAGS && value)
        return false;
    else if (type->hex)
        add(drawing, key, HT_ARGUMENT_ADDRESS, value);
    else
        add(drawing, key, type->is_signed ? HT_ARGUMENT_SIGNED : HT_ARGUMENT_UNSIGNED, value);
    return true;
}

void ht_gather_fields(struct ht_drawing *drawing, const struct ht_record *record,
                      const struct ht_record *entry)
{
    const struct ht_value_style style = {
        .bare = true, .most_items = MOST_ITEMS, .most_letters = MOST_LETTERS};
    const char **key = keys_of(drawing, record->class, entry);

    for (size_t i = 0; i < record->class->payload->fields.count; i++) {
        const struct ht_field *field = &record->class->payload->fields.items[i];
        enum ht_mark mark = ht_record_mark(record, field);
        size_t start = values_size(drawing);

        if (!key[i] || mark == HT_MARK_ABSENT ||
            (mark == HT_MARK_WHOLE && add_integer(drawing, key[i], record, field)))
            continue;
        ht_write_field(&drawing->values, style, record, field);
        if (values_size(drawing) > start) {
            add(drawing, key[i], HT_ARGUMENT_TEXT, start);
            ht_out_char(&drawing->values, '\0');
        }
    }
}

void ht_gather_origin(struct ht_drawing *drawing, const char *key, struct ht_origin *origin)
{
    uintptr_t address = (uintptr_t)origin;
    const char **text = ht_dict_add(&drawing->origins, &address, sizeof address, sizeof *text);

    if (HT_UNLIKELY(!*text)) {
        struct ht_out out;

        ht_out_open(&out, HT_OUT_MEMORY);
        ht_out_origin(&out, origin);
        ht_out_flush(&out);
        *text = ht_map_intern(&drawing->texts, out.text, out.text_size);
        free(out.text);
    }
    ht_gather_label(drawing, key, *text);
}

void ht_gather_cut(struct ht_drawing *drawing, uint64_t begin, uint64_t end)
{
    bool before = begin<drawing->from_ns, after = end> drawing->to_ns;

    if (HT_LIKELY(!before && !after))
        return;
    ht_gather_label(drawing, "cut_by_window", !after ? "begin" : !before ? "end" : "both");
    ht_gather_number(drawing, "whole_duration_ns", end - begin);
}

void ht_gather_done(struct ht_drawing *drawing)
{
    struct ht_out *values = &drawing->values;
    const char *texts = values->buffer;

    if (HT_UNLIKELY(values->text_size)) {
        ht_out_flush(values);
        texts = values->text;
    }
    HT_EACH (argument, drawing->arguments) {
        if (argument->kind == HT_ARGUMENT_TEXT)
            argument->text = texts + argument->number;
    }
    values->used = values->text_size = 0;
}

void ht_gather_free(struct ht_drawing *drawing)
{
    HT_EACH (keys, drawing->keys)
        free(*keys);
    free(drawing->keys.items);
    free(drawing->arguments.items);
    free(drawing->values.text);
    ht_dict_free(&drawing->origins);
}
