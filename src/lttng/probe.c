/* Describing an event's fields to LTTng. Nothing is padded, as in our own traces. */
#include "lttng/probe.h"

#include "reader/classes.h"

/* Exported by liblttng-ust-tracepoint, where LTTng's own macros look it up. */
int lttng_ust_tracepoint_module_register(struct lttng_ust_tracepoint *const *tracepoints,
                                         int count);

#define SIGNATURE "struct ht_firing *, firing"

#define KEEP(type, ...)                                                                            \
    memcpy(ht_zalloc(sizeof(type)), &(type){.struct_size = sizeof(type), __VA_ARGS__}, sizeof(type))

typedef const struct lttng_ust_type_common *their_type;

static their_type integer(uint32_t size, bool is_signed, bool hex)
{
    return KEEP(struct lttng_ust_type_integer, .parent = {lttng_ust_type_integer}, .size = size * 8,
                .alignment = 8, .signedness = is_signed, .base = hex ? 16 : 10);
}

/* LTTng tells enumerations apart by name and content, and ours have only the latter. */
static their_type enumeration(const struct ht_probe *probe, const struct ht_type *type)
{
    static struct ht_dict made;
    their_type *slot = ht_dict_add(&made, &type, sizeof(void *), sizeof(void *));

    if (*slot)
        return *slot;

    const struct lttng_ust_enum_entry **entries = ht_zalloc(type->labels.count * sizeof(void *));
    for (size_t i = 0; i < type->labels.count; i++) {
        struct lttng_ust_enum_value value = {type->labels.items[i].value, type->is_signed};

        entries[i] = KEEP(struct lttng_ust_enum_entry, .start = value, .end = value,
                          .string = type->labels.items[i].name);
    }

    const struct lttng_ust_enum_desc *labels =
        KEEP(struct lttng_ust_enum_desc, .name = ht_format("hetrace_%s", entries[0]->string),
             .entries = entries, .nr_entries = (unsigned)type->labels.count,
             .probe_desc = &probe->provider);
    return *slot = KEEP(struct lttng_ust_type_enum, .parent = {lttng_ust_type_enum}, .desc = labels,
                        .container_type = integer(type->size, type->is_signed, type->hex));
}

static their_type scalar(const struct ht_probe *probe, const struct ht_type *type)
{
    if (type->kind == HT_TYPE_FLOAT)
        return KEEP(struct lttng_ust_type_float, .parent = {lttng_ust_type_float},
                    .exp_dig = type->size == 4 ? 8 : 11, .mant_dig = type->size == 4 ? 24 : 53,
                    .alignment = 8);
    return type->labels.count ? enumeration(probe, type)
                              : integer(type->size, type->is_signed, type->hex);
}

static void add_field(struct ht_probe *probe, const char *name, their_type type, bool filtered)
{
    HT_PUSH(probe->fields,
            KEEP(struct lttng_ust_event_field, .name = name, .type = type, .nofilter = !filtered));
}

static void add_sequence(struct ht_probe *probe, const char *name, their_type item, bool is_text,
                         bool filtered)
{
    char *length = ht_format("_%s_length", name);

    add_field(probe, length, integer(sizeof(uint32_t), false, false), false);
    add_field(probe, name,
              KEEP(struct lttng_ust_type_sequence, .parent = {lttng_ust_type_sequence},
                   .length_name = length, .elem_type = item, .encoding = is_text),
              filtered);
}

/* The session daemon takes only plain integers as items, so a float's are its bits. */
static void add_leaf(struct ht_probe *probe, const struct ht_leaf *leaf)
{
    const struct ht_type *type = leaf->type;
    bool is_sequence = leaf->field->shape == HT_SHAPE_SEQUENCE;
    bool is_text = type->kind == HT_TYPE_TEXT && !(is_sequence && leaf->is_array);

    if (type->kind == HT_TYPE_STRING) {
        add_sequence(probe, ht_format(HT_LTTNG_SIZES, leaf->name),
                     integer(sizeof(uint32_t), false, false), false, false);
        add_sequence(probe, leaf->name, integer(1, false, false), true, false);
    } else if (is_sequence) {
        add_sequence(probe, leaf->name, integer(type->size, type->is_signed, type->hex), is_text,
                     ht_leaf_is_filtered(leaf));
    } else if (leaf->is_array) {
        add_field(probe, leaf->name,
                  KEEP(struct lttng_ust_type_array, .parent = {lttng_ust_type_array},
                       .elem_type = integer(type->size, type->is_signed, type->hex),
                       .length = leaf->count, .encoding = is_text),
                  true);
    } else {
        add_field(probe, leaf->name, scalar(probe, type), true);
    }
}

static void add_fields(struct ht_probe *probe)
{
    HT_EACH (field, probe->class->payload->fields)
        ht_leaves_add(&probe->leaves, field);
    HT_EACH (leaf, probe->leaves)
        add_leaf(probe, leaf);
    add_field(probe, HT_LTTNG_RUN, integer(sizeof(uint32_t), false, true), true);
    add_field(probe, HT_LTTNG_POSITION, integer(sizeof(uint64_t), false, false), false);
    add_field(probe, HT_LTTNG_TIME, integer(sizeof(uint64_t), false, false), false);
    if (probe->class->site_size)
        add_field(probe, HT_LTTNG_SITE, integer(sizeof(uint16_t), false, false), false);
    probe->trailer_size = offsetof(struct ht_trailer, site) + probe->class->site_size;
}

/* With as many whole roles as fit. */
static char *uri_of(const struct ht_event_class *class)
{
    const char *roles = strchr(class->uri, '?') + 1;
    char *uri = ht_format("%.*s" HT_LTTNG_ID_ROLE "=%u%s%s", (int)(roles - class->uri), class->uri,
                          class->id, roles[0] ? "&" : "", roles);

    while (strlen(uri) >= LTTNG_UST_ABI_SYM_NAME_LEN)
        *strrchr(uri, '&') = '\0';
    return uri;
}

struct ht_probe *ht_probe_register(const struct ht_event_class *class)
{
    struct ht_probe *probe = ht_zalloc(sizeof *probe);
    const char *name = strchr(ht_class_full_name(class), ':') + 1;

    probe->class = class;
    probe->uri = uri_of(class);
    probe->events[0] = &probe->event;
    probe->tracepoints[0] = &probe->tracepoint;
    add_fields(probe);
    probe->tracepoint = (struct lttng_ust_tracepoint){sizeof probe->tracepoint, class->api, name,
                                                      .signature = SIGNATURE};
    probe->layout = (struct lttng_ust_tracepoint_class){sizeof probe->layout,
                                                        probe->fields.items,
                                                        probe->fields.count,
                                                        (void (*)(void))ht_probe_callback,
                                                        SIGNATURE,
                                                        &probe->provider};
    probe->event = (struct lttng_ust_event_desc){sizeof probe->event, name, &probe->provider,
                                                 &probe->layout,      NULL, &probe->uri};
    probe->provider = (struct lttng_ust_probe_desc){sizeof probe->provider,
                                                    class->api,
                                                    probe->events,
                                                    HT_COUNT(probe->events),
                                                    LTTNG_UST_PROVIDER_MAJOR,
                                                    LTTNG_UST_PROVIDER_MINOR};
    return lttng_ust_tracepoint_module_register(probe->tracepoints, 1) == 0 &&
                   lttng_ust_probe_register(&probe->provider)
               ? probe
               : NULL;
}
