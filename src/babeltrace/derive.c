/* Classes for events that this build does not know, with the fields that their tracer gave them. */
#include "babeltrace/binding.h"

#include "session/text.h"
#include "util/report.h"

struct draft {
    HT_VECTOR(struct ht_field_sketch) fields;
    struct ht_map texts;
    struct ht_out *signature; /* tells this class from others of its name */
    const char *event;
    char *roles;
};

static const char *keep(struct draft *draft, char *text)
{
    const char *kept = ht_map_intern(&draft->texts, text, strlen(text));

    free(text);
    return kept;
}

static bool is(const bt_field_class *class, bt_field_class_type type)
{
    return bt_field_class_type_is(bt_field_class_get_type(class), type);
}

/* Only labels of single values can be said in our metadata. */
static void out_labels(struct ht_out *out, const bt_field_class *class, bool is_signed)
{
    for (uint64_t i = 0; i < bt_field_class_enumeration_get_mapping_count(class); i++) {
        const char *label;
        uint64_t low, high;

        if (is_signed) {
            const bt_field_class_enumeration_signed_mapping *mapping =
                bt_field_class_enumeration_signed_borrow_mapping_by_index_const(class, i);
            const bt_integer_range_signed *range =
                bt_integer_range_set_signed_borrow_range_by_index_const(
                    bt_field_class_enumeration_signed_mapping_borrow_ranges_const(mapping), 0);

            label = bt_field_class_enumeration_mapping_get_label(
                bt_field_class_enumeration_signed_mapping_as_mapping_const(mapping));
            low = (uint64_t)bt_integer_range_signed_get_lower(range);
            high = (uint64_t)bt_integer_range_signed_get_upper(range);
        } else {
            const bt_field_class_enumeration_unsigned_mapping *mapping =
                bt_field_class_enumeration_unsigned_borrow_mapping_by_index_const(class, i);
            const bt_integer_range_unsigned *range =
                bt_integer_range_set_unsigned_borrow_range_by_index_const(
                    bt_field_class_enumeration_unsigned_mapping_borrow_ranges_const(mapping), 0);

            label = bt_field_class_enumeration_mapping_get_label(
                bt_field_class_enumeration_unsigned_mapping_as_mapping_const(mapping));
            low = bt_integer_range_unsigned_get_lower(range);
            high = bt_integer_range_unsigned_get_upper(range);
        }
        if (low == high && !strpbrk(label, "\"\\\n")) {
            ht_out_format(out, ", \"%s\" = ", label);
            ht_out_signed(out, (int64_t)low);
        }
    }
}

static char *integer_type(const bt_field_class *class)
{
    bool is_signed = is(class, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER);
    bool hex = bt_field_class_integer_get_preferred_display_base(class) ==
               BT_FIELD_CLASS_INTEGER_PREFERRED_DISPLAY_BASE_HEXADECIMAL;
    unsigned bits = 8;
    struct ht_out labels;

    while (bits < bt_field_class_integer_get_field_value_range(class))
        bits *= 2;
    ht_out_open(&labels, HT_OUT_MEMORY);
    if (is(class, BT_FIELD_CLASS_TYPE_ENUMERATION))
        out_labels(&labels, class, is_signed);
    ht_out_flush(&labels);

    bool named = labels.text && labels.text[0];
    char *type =
        ht_format("%sinteger { size = %u; align = 8; signed = %s; base = %d; }%s%s%s",
                  named ? "enum : " : "", bits, is_signed ? "true" : "false", hex ? 16 : 10,
                  named ? " {" : "", named ? labels.text + 1 : "", named ? " }" : "");
    free(labels.text);
    return type;
}

/* NULL if it is none of these. */
static const char *scalar_type(struct draft *draft, const bt_field_class *class)
{
    if (is(class, BT_FIELD_CLASS_TYPE_INTEGER))
        return keep(draft, integer_type(class));
    if (is(class, BT_FIELD_CLASS_TYPE_REAL))
        return is(class, BT_FIELD_CLASS_TYPE_SINGLE_PRECISION_REAL) ? "f32" : "f64";
    return is(class, BT_FIELD_CLASS_TYPE_BOOL) ? "u8" : NULL;
}

static const char *item_type(struct draft *draft, const bt_field_class *array)
{
    const bt_field_class *item = bt_field_class_array_borrow_element_field_class_const(array);

    if (is(item, BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER) &&
        bt_field_class_integer_get_field_value_range(item) == 8)
        return "byte";
    return is(item, BT_FIELD_CLASS_TYPE_STRING) ? "string" : scalar_type(draft, item);
}

/* Sequences bring their own lengths, and what the transport adds is taken out. */
static bool is_hidden(const char *name)
{
    const char *last = strrchr(name, '_');

    return name[0] == '_' && (strcmp(last, "_length") == 0 || strcmp(name, HT_LTTNG_RUN) == 0 ||
                              strcmp(name, HT_LTTNG_POSITION) == 0 ||
                              strcmp(name, HT_LTTNG_TIME) == 0 || strcmp(name, HT_LTTNG_SITE) == 0);
}

static void add_members(struct draft *draft, const bt_field_class *layout, const char *prefix)
{
    for (int i = 0; i < ht_member_count(layout); i++) {
        const bt_field_class *class = ht_member_class(layout, i);
        const char *name = keep(draft, ht_format("%s%s", prefix, ht_member_name(layout, i)));
        struct ht_field_sketch field = {scalar_type(draft, class), name, false};

        if (is(class, BT_FIELD_CLASS_TYPE_STRING))
            field = (struct ht_field_sketch){"text", name, true};
        else if (is(class, BT_FIELD_CLASS_TYPE_ARRAY))
            field = (struct ht_field_sketch){item_type(draft, class), name, true};
        if (is(class, BT_FIELD_CLASS_TYPE_STRUCTURE)) {
            add_members(draft, class, keep(draft, ht_format("%s__", name)));
        } else if (!field.type) {
            ht_report("%s: the field %s is left out, as hetrace has no such type", draft->event,
                      name);
        } else if (!is_hidden(ht_member_name(layout, i))) {
            HT_PUSH(draft->fields, field);
            ht_out_format(draft->signature, "%s %s %d;", field.type, name, field.is_sequence);
        }
    }
}

/* Ours keep their roles. THAPI's results are 0 for success. */
static char *roles_of(const struct draft *draft, const bt_event_class *theirs)
{
    const char *uri = bt_event_class_get_emf_uri(theirs);

    if (uri && ht_starts_with(uri, "hetrace:") && strchr(uri, '?'))
        return ht_format("%s", strchr(uri, '?') + 1);
    HT_EACH (field, draft->fields) {
        if (ht_starts_with(draft->event, HT_THAPI_PREFIX) &&
            ht_list_matches("cuResult cudaResult hipResult mpiResult zeResult errcode_ret_val",
                            field->name))
            return ht_format("status=%s&success=0", field->name);
    }
    return ht_format("%s", "");
}

static struct ht_class_sketch sketch(struct draft *draft, const bt_event_class *theirs)
{
    if (theirs) {
        add_members(draft, bt_event_class_borrow_payload_field_class_const(theirs), "");
        draft->roles = roles_of(draft, theirs);
    }
    ht_out_char(draft->signature, '\n');
    return (struct ht_class_sketch){draft->roles, draft->fields.items, draft->fields.count, NULL};
}

static const bt_event_class *partner(const struct ht_binding *binding, const char *suffix)
{
    char *name = ht_format("%.*s%s", (int)(strrchr(binding->name, '_') - binding->name),
                           binding->name, suffix);
    const bt_event_class *found = ht_sibling_class(binding->theirs, name);

    free(name);
    return found;
}

const struct ht_event_class *ht_class_derive(struct ht_bindings *bindings,
                                             struct ht_classes *classes,
                                             const struct ht_binding *binding, const char *name)
{
    const char *uri = bt_event_class_get_emf_uri(binding->theirs), *suffix = strrchr(name, '_');
    bool is_exit = suffix && strcmp(suffix, "_exit") == 0;
    bool is_pair = (is_exit || (suffix && strcmp(suffix, "_entry") == 0)) &&
                   partner(binding, "_entry") && partner(binding, "_exit");
    char *api = ht_copy_text(name, is_pair ? (size_t)(suffix - name) : strlen(name));
    struct ht_out signature;
    struct draft drafts[2] = {{.signature = &signature, .event = binding->name},
                              {.signature = &signature, .event = binding->name}};

    ht_out_open(&signature, HT_OUT_MEMORY);
    ht_out_format(&signature, "%s %d\n", api, is_pair);

    struct ht_class_sketch first =
        sketch(&drafts[0], is_pair ? partner(binding, "_entry") : binding->theirs);
    struct ht_class_sketch exit = sketch(&drafts[1], is_pair ? partner(binding, "_exit") : NULL);
    ht_out_flush(&signature);

    /* Each host's trace declares the event again. */
    const struct ht_event_class **class =
        ht_dict_add(&bindings->derived, signature.text, signature.text_size, sizeof(void *));
    char *function = strchr(api, ':');
    *function++ = '\0';
    if (!*class && (is_pair || binding->endpoint != HT_NO_MEMBER))
        *class = ht_classes_add_call(classes, api, function, &first, &exit);
    else if (!*class)
        *class = ht_classes_add(classes, api, function,
                                uri && ht_starts_with(uri, "hetrace:device?") ? HT_EVENT_DEVICE
                                                                              : HT_EVENT_INSTANT,
                                &first);
    for (size_t i = 0; i < HT_COUNT(drafts); i++) {
        free(drafts[i].fields.items);
        free(drafts[i].roles);
        ht_map_free(&drafts[i].texts);
    }
    free(signature.text);
    free(api);
    return *class && is_pair && is_exit ? (*class)->exit : *class;
}
