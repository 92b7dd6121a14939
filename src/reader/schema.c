/* Giving events their roles, from the URI that the metadata has for each. */
#include "reader/schema.h"

#include "reader/fields.h"
#include "session/text.h"

#include <string.h>

const char *ht_uri_role(const char *uri, const char *key)
{
    size_t length = strlen(key);

    for (const char *at = strchr(uri, '?'); at; at = strchr(at + 1, '&')) {
        if (strncmp(at + 1, key, length) == 0 && at[1 + length] == '=')
            return at + 2 + length;
    }
    return NULL;
}

struct ht_field *ht_type_field(const struct ht_type *payload, const char *name)
{
    size_t length = name ? strcspn(name, ",&") : 0;

    HT_EACH (field, payload->fields) {
        if (length && strncmp(field->name, name, length) == 0 && !field->name[length])
            return field;
    }
    return NULL;
}

static const struct ht_field *integer_named(struct ht_type *payload, const char *name)
{
    const struct ht_field *field = ht_type_field(payload, name);

    return field && field->shape == HT_SHAPE_SINGLE && field->type->kind == HT_TYPE_INTEGER ? field
                                                                                            : NULL;
}

static const struct ht_field *text_named(struct ht_type *payload, const char *name)
{
    const struct ht_field *field = ht_type_field(payload, name);

    return field && field->shape == HT_SHAPE_SEQUENCE && field->type->kind == HT_TYPE_TEXT ? field
                                                                                           : NULL;
}

const char *ht_uri_next_value(const char *item)
{
    item += strcspn(item, ",&");
    return *item == ',' ? item + 1 : NULL;
}

static const char *const class_names[] = {"other", "launch", "transfer", "wait", "poll"};
static const char *const python_roles[] = {"", "call", "function", "line"};

static void assign_roles(struct ht_event_class *class, struct ht_type *payload, const char *uri)
{
    const char *failures = ht_uri_role(uri, "failure");
    int mark = 0;

    class->causes_device_work = ht_uri_role(uri, "device");
    class->is_bookkeeping = ht_uri_role(uri, "bookkeeping");
    for (size_t i = 0; i < HT_COUNT(class_names); i++) {
        if (ht_class_has_role(class, "class", class_names[i]))
            class->call_class = (uint8_t)i;
    }
    for (size_t i = HT_PYTHON_CALL; i < HT_COUNT(python_roles); i++) {
        if (ht_class_has_role(class, "python", python_roles[i]))
            class->python_role = (uint8_t)i;
    }
    class->status = integer_named(payload, ht_uri_role(uri, "status"));
    class->codes_fail = failures;
    for (const char *code = failures ? failures : ht_uri_role(uri, "success");
         code && class->code_count < HT_MAX_CODES; code = ht_uri_next_value(code))
        class->codes[class->code_count++] = (uint64_t)strtoll(code, NULL, 10);

    class->marks = integer_named(payload, "_marks");
    for (const char *name = class->marks ? ht_uri_role(uri, "marked") : NULL; name && mark < 32;
         name = ht_uri_next_value(name), mark++) {
        if (ht_type_field(payload, name))
            ht_type_field(payload, name)->mark = mark;
    }

    bool device = class->kind == HT_EVENT_DEVICE;
    class->bytes = integer_named(payload, device ? "bytes" : ht_uri_role(uri, "bytes"));
    class->is_message = class->bytes && ht_uri_role(uri, "sent");
    class->sent = class->is_message ? integer_named(payload, ht_uri_role(uri, "sent")) : NULL;
    class->named_by = text_named(payload, device ? "name" : ht_uri_role(uri, "name"));
    if (device) {
        class->begin = integer_named(payload, "begin_ns");
        class->end = integer_named(payload, "end_ns");
        class->device = integer_named(payload, "device");
        class->range = text_named(payload, "range");
    }
    if (class->kind == HT_EVENT_EXIT || class->named_by)
        class->continues = integer_named(payload, "continues");
    if (device || class->is_own)
        class->correlation = integer_named(payload, "correlation_id");
    if (class->named_by)
        class->duration = integer_named(payload, ht_uri_role(uri, "duration"));
}

/* An event of a kind from a later release reads as an instant. */
static enum ht_event_kind kind_of(const char *uri)
{
    if (ht_starts_with(uri, "hetrace:entry?"))
        return HT_EVENT_ENTRY;
    if (ht_starts_with(uri, "hetrace:exit?"))
        return HT_EVENT_EXIT;
    return ht_starts_with(uri, "hetrace:device?") ? HT_EVENT_DEVICE : HT_EVENT_INSTANT;
}

const char *ht_schema_add(struct ht_schema *schema, const char *name, uint64_t id, const char *uri,
                          uint32_t site_size, struct ht_type *payload)
{
    enum ht_event_kind kind = kind_of(uri);
    const char *colon = strchr(name, ':');

    if (id >= HT_EVENT_IDS || schema->by_id[id])
        return "an event's id is out of range or used twice";
    if (!colon || site_size != (kind == HT_EVENT_ENTRY ? sizeof(uint16_t) : 0))
        return "an event is not laid out as hetrace lays them out";

    const char *suffix =
        kind == HT_EVENT_ENTRY || kind == HT_EVENT_EXIT ? strrchr(colon, '_') : NULL;
    struct ht_event_class class = {
        .fixed_size = site_size + payload->size,
        .site_size = (uint8_t)site_size,
        .kind = (uint8_t)kind,
        .is_own = ht_starts_with(name, "hetrace:"),
        .id = (uint16_t)id,
        .uri = ht_map_intern(&schema->strings, uri, strlen(uri)),
        .api = ht_map_intern(&schema->strings, name, (size_t)(colon - name)),
        .name = ht_map_intern(&schema->strings, colon + 1,
                              suffix ? (size_t)(suffix - colon - 1) : strlen(colon + 1)),
        .payload = payload,
    };
    assign_roles(&class, payload, uri);
    if (kind == HT_EVENT_DEVICE && !(class.begin && class.end && class.named_by))
        return "a device event lacks its name or its times";

    HT_PUSH(schema->classes, memcpy(ht_zalloc(sizeof class), &class, sizeof class));
    schema->by_id[id] = schema->classes.items[schema->classes.count - 1];
    return NULL;
}

void ht_schema_link(struct ht_schema *schema)
{
    HT_EACH (each, schema->classes) {
        struct ht_event_class *class = *each;
        const struct ht_event_class *next =
            class->id + 1U < HT_EVENT_IDS ? schema->by_id[class->id + 1] : NULL;

        if (class->kind == HT_EVENT_ENTRY && next && next->kind == HT_EVENT_EXIT &&
            next->name == class->name)
            class->exit = next;
        if (class->kind == HT_EVENT_EXIT && class->id && schema->by_id[class->id - 1] &&
            schema->by_id[class->id - 1]->python_role == HT_PYTHON_CALL)
            class->python_role = HT_PYTHON_CALL;
    }
}

void ht_schema_free(struct ht_schema *schema)
{
    HT_EACH (class, schema->classes)
        free(*class);
    HT_EACH (type, schema->types) {
        free((*type)->labels.items);
        free((*type)->fields.items);
        free(*type);
    }
    free(schema->classes.items);
    free(schema->types.items);
    free(schema->by_id);
    ht_map_free(&schema->strings);
}

const char *ht_type_label(const struct ht_type *type, uint64_t value)
{
    for (size_t low = 0, high = type->labels.count; low < high;) {
        const struct ht_label *middle = &type->labels.items[(low + high) / 2];

        if (middle->value == value)
            return middle->name;
        if (middle->value > value)
            high = (low + high) / 2;
        else
            low = (low + high) / 2 + 1;
    }
    return NULL;
}
