/* Every class is written as metadata and parsed back, so what is built is what will be read. */
#include "reader/classes.h"

#include "session/text.h"
#include "util/report.h"

#include <ctype.h>
#include <inttypes.h>

static const char *const kind_names[] = {"instant", "entry", "exit", "device"};
static const char *const suffixes[] = {"", "_entry", "_exit", ""};

char *ht_class_full_name(const struct ht_event_class *class)
{
    return ht_format("%s:%s%s", class->api, class->name, suffixes[class->kind]);
}

struct ht_schema *ht_schema_from_block(const char *text)
{
    char preamble[4096], problem[HT_METADATA_PROBLEM];
    struct ht_schema *schema = ht_zalloc(sizeof *schema);

    ht_metadata_preamble(preamble, sizeof preamble, "", HT_SECOND, &(struct ht_clock_sample){0});

    char *whole = ht_format("%s%s", preamble, text);
    bool parsed =
        ht_metadata_parse(whole, strlen(whole), schema, &(struct ht_preamble){0}, problem);
    free(whole);
    if (parsed)
        return schema;
    ht_report("cannot describe an event: %s", problem);
    ht_schema_free(schema);
    free(schema);
    return NULL;
}

/* Takes the text. Returns the block's first class. */
static const struct ht_event_class *add_block(struct ht_classes *classes, char *text)
{
    struct ht_schema *schema = ht_schema_from_block(text);

    if (!schema) {
        free(text);
        return NULL;
    }
    free(schema->by_id);
    schema->by_id = NULL;
    HT_PUSH(classes->texts, text);
    HT_PUSH(classes->schemas, schema);
    HT_EACH (class, schema->classes) {
        char *name = ht_class_full_name(*class);
        const void **slot = ht_dict_add(&classes->by_name, name, strlen(name), sizeof *slot);

        *slot = *class;
        slot = ht_dict_add(&classes->by_id, &(*class)->id, sizeof(uint16_t), sizeof *slot);
        *slot = *class;
        free(name);
    }
    return schema->classes.count ? schema->classes.items[0] : NULL;
}

bool ht_classes_use(struct ht_classes *classes, const char *unit)
{
    for (const struct ht_block *block = ht_blocks; block < ht_blocks + ht_block_count; block++) {
        size_t known = classes->units.keys.count;

        if (strcmp(block->unit, unit) != 0)
            continue;
        if (ht_map_add(&classes->units, unit, strlen(unit)) == known)
            add_block(classes, ht_format("%s", block->text));
        return true;
    }
    return false;
}

const struct ht_event_class *ht_classes_find(struct ht_classes *classes, const char *name)
{
    const void **slot = ht_dict_find(&classes->by_name, name, strlen(name));

    for (size_t i = 0; i < ht_block_count && !slot; i++) {
        if (!ht_item_is(name, strcspn(name, ":"), ht_blocks[i].api))
            continue;

        char *quoted = ht_format("name = \"%s\";", name);
        if (strstr(ht_blocks[i].text, quoted) && ht_classes_use(classes, ht_blocks[i].unit))
            slot = ht_dict_find(&classes->by_name, name, strlen(name));
        free(quoted);
    }
    return slot ? *slot : NULL;
}

ht_class_list ht_classes_named(struct ht_classes *classes, const char *name)
{
    char *lines = ht_format("name = \"%s\";\n    id = ", name);
    ht_class_list found = {0};

    for (const struct ht_block *block = ht_blocks; block < ht_blocks + ht_block_count; block++) {
        const char *at = ht_item_is(name, strcspn(name, ":"), block->api) ? block->text : "";

        while ((at = strstr(at, lines)) && ht_classes_use(classes, block->unit)) {
            uint16_t id = (uint16_t)strtoul(at += strlen(lines), NULL, 10);
            const void **slot = ht_dict_find(&classes->by_id, &id, sizeof id);

            if (slot)
                HT_PUSH(found, *slot);
        }
    }
    free(lines);
    return found;
}

const struct ht_event_class *ht_classes_by_id(struct ht_classes *classes, const char *name,
                                              uint64_t id)
{
    char *lines = ht_format("name = \"%s\";\n    id = %" PRIu64 ";", name, id);
    const void **slot = NULL;

    for (size_t i = 0; i < ht_block_count && !slot; i++) {
        if (ht_item_is(name, strcspn(name, ":"), ht_blocks[i].api) &&
            strstr(ht_blocks[i].text, lines) && ht_classes_use(classes, ht_blocks[i].unit))
            slot = ht_dict_find(&classes->by_id, &(uint16_t){(uint16_t)id}, sizeof(uint16_t));
    }
    free(lines);
    return slot ? *slot : NULL;
}

/* `others` are the characters allowed beside letters and digits. */
static void out_name(struct ht_out *out, const char *name, const char *others)
{
    for (; *name; name++) {
        unsigned char c = (unsigned char)*name;

        ht_out_char(out, (char)(c < 0x80 && (isalnum(c) || strchr(others, c)) ? c : '_'));
    }
}

static void out_member(struct ht_out *out, const char *before, const char *name, const char *after)
{
    ht_out_text(out, before);
    out_name(out, name, "");
    ht_out_text(out, after);
}

static void out_fields(struct ht_out *out, const struct ht_class_sketch *sketch)
{
    const struct ht_field_sketch *end = sketch->fields + sketch->field_count;

    ht_out_text(out, "    fields := struct { ");
    for (const struct ht_field_sketch *field = sketch->fields; field < end; field++) {
        ht_out_text(out, field->is_sequence ? "u32" : field->type);
        out_member(out, field->is_sequence ? " __" : " _", field->name,
                   field->is_sequence ? "_length; " : "; ");
    }
    for (const struct ht_field_sketch *field = sketch->fields; field < end; field++) {
        if (field->is_sequence) {
            ht_out_text(out, field->type);
            out_member(out, " _", field->name, "[");
            out_member(out, "__", field->name, "_length]; ");
        }
    }
    ht_out_text(out, "};\n");
}

static void out_event(struct ht_out *out, const char *api, const char *name, uint32_t id,
                      enum ht_event_kind kind, const struct ht_class_sketch *sketch)
{
    ht_out_format(out, "%sevent {\n    name = \"", sketch->aliases ? sketch->aliases : "");
    out_name(out, api, ".-");
    ht_out_char(out, ':');
    out_name(out, name, " !#$%&'()*+,-./:;<=>?@[]^{|}~");
    ht_out_format(out, "%s\";\n    id = %u;\n    model.emf.uri = \"hetrace:%s?", suffixes[kind], id,
                  kind_names[kind]);
    out_name(out, sketch->roles ? sketch->roles : "", " !#$%&'()*+,-./:;<=>?@[]^{|}~");
    ht_out_text(out, "\";\n");
    if (kind == HT_EVENT_ENTRY)
        ht_out_text(out, "    context := struct { u16 _site; };\n");
    if (sketch->field_count)
        out_fields(out, sketch);
    ht_out_text(out, "};\n");
}

static const struct ht_event_class *describe(struct ht_classes *classes, const char *api,
                                             const char *name, enum ht_event_kind kind,
                                             const struct ht_class_sketch *first,
                                             const struct ht_class_sketch *exit)
{
    uint32_t id = HT_EVENT_IDS - 2 * (classes->described + 1);
    struct ht_out out;

    if (id < HT_LOWEST_DESCRIBED_ID) {
        ht_report("there are too many kinds of event to add %s:%s", api, name);
        return NULL;
    }
    classes->described++;
    ht_out_open(&out, HT_OUT_MEMORY);
    out_event(&out, api, name, id, kind, first);
    if (exit)
        out_event(&out, api, name, id + 1, HT_EVENT_EXIT, exit);
    ht_out_text(&out, HT_METADATA_BLOCK_END);
    ht_out_flush(&out);
    return add_block(classes, out.text);
}

const struct ht_event_class *ht_classes_add_call(struct ht_classes *classes, const char *api,
                                                 const char *name,
                                                 const struct ht_class_sketch *entry,
                                                 const struct ht_class_sketch *exit)
{
    return describe(classes, api, name, HT_EVENT_ENTRY, entry, exit);
}

const struct ht_event_class *ht_classes_add(struct ht_classes *classes, const char *api,
                                            const char *name, enum ht_event_kind kind,
                                            const struct ht_class_sketch *sketch)
{
    return describe(classes, api, name, kind, sketch, NULL);
}

void ht_classes_free(struct ht_classes *classes)
{
    HT_EACH (text, classes->texts)
        free(*text);
    HT_EACH (schema, classes->schemas) {
        ht_schema_free(*schema);
        free(*schema);
    }
    free(classes->texts.items);
    free(classes->schemas.items);
    ht_dict_free(&classes->by_name);
    ht_dict_free(&classes->by_id);
    ht_map_free(&classes->units);
}
