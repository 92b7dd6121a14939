/* An event that this build knows becomes the build's own, so that every analysis has its roles. */
#include "babeltrace/binding.h"

#include "babeltrace/likeness.h"
#include "session/text.h"

int ht_member_count(const bt_field_class *layout)
{
    return layout && bt_field_class_get_type(layout) == BT_FIELD_CLASS_TYPE_STRUCTURE
               ? (int)bt_field_class_structure_get_member_count(layout)
               : 0;
}

const char *ht_member_name(const bt_field_class *layout, int index)
{
    return bt_field_class_structure_member_get_name(
        bt_field_class_structure_borrow_member_by_index_const(layout, (uint64_t)index));
}

const bt_field_class *ht_member_class(const bt_field_class *layout, int index)
{
    return bt_field_class_structure_member_borrow_field_class_const(
        bt_field_class_structure_borrow_member_by_index_const(layout, (uint64_t)index));
}

int ht_member_named(const bt_field_class *layout, const char *name)
{
    for (int i = 0; i < ht_member_count(layout); i++) {
        if (strcmp(ht_member_name(layout, i), name) == 0)
            return i;
    }
    return HT_NO_MEMBER;
}

const bt_event_class *ht_sibling_class(const bt_event_class *theirs, const char *name)
{
    const bt_stream_class *stream = bt_event_class_borrow_stream_class_const(theirs);

    for (uint64_t i = 0; i < bt_stream_class_get_event_class_count(stream); i++) {
        const bt_event_class *each = bt_stream_class_borrow_event_class_by_index_const(stream, i);

        if (bt_event_class_get_name(each) && strcmp(bt_event_class_get_name(each), name) == 0)
            return each;
    }
    return NULL;
}

static int find_formatted(const bt_field_class *layout, const char *format, const char *name)
{
    char spelled[PATH_MAX];

    return ht_member_named(layout, ht_path(spelled, format, name));
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/*
 * It is cuResult, zeResult and so on. OpenCL's is named for the kind of handle, or else is the
 * error code. Each is the one member of an exit that is no parameter's value.
 */
static int find_thapi_result(const bt_field_class *layout)
{
    for (int i = 0; i < ht_member_count(layout); i++) {
        const char *name = ht_member_name(layout, i);

        if (!strstr(name, "_val") && !ends_with(name, "_length"))
            return i;
    }
    return ht_member_named(layout, "errcode_ret_val");
}

/* THAPI gives a pointer under its own name, and what it points at with _val or _vals. */
static int find_in_thapi(const bt_field_class *layout, const struct ht_event_class *class,
                         const struct ht_field *field)
{
    int member = HT_NO_MEMBER;

    if (class->kind == HT_EVENT_EXIT && strcmp(field->name, "result") == 0)
        return find_thapi_result(layout);
    if (field->mark < 0 && field->shape != HT_SHAPE_SEQUENCE)
        member = ht_member_named(layout, field->name);
    if (member == HT_NO_MEMBER)
        member = find_formatted(layout, "%s_vals", field->name);
    return member == HT_NO_MEMBER ? find_formatted(layout, "%s_val", field->name) : member;
}

/* A derived class's `a__b` is the member `b` of their struct `a`. */
static bool find_nested(const bt_field_class *layout, const char *name, struct ht_supply *supply)
{
    for (int i = 0; i < ht_member_count(layout); i++) {
        const char *member = ht_member_name(layout, i), *rest = name + strlen(member);

        if (!ht_starts_with(name, member) || (*rest && !ht_starts_with(rest, "__")))
            continue;
        HT_PUSH(supply->path, i);
        if (!*rest || find_nested(ht_member_class(layout, i), rest + 2, supply))
            return true;
        supply->path.count--;
    }
    return false;
}

static void supply_field(struct ht_binding *binding, const bt_field_class *layout,
                         const struct ht_field *field)
{
    struct ht_supply whole = {
        {NULL, field, field->type, 0, field->shape == HT_SHAPE_ARRAY ? field->count : 1, false},
        binding->dialect == HT_DIALECT_THAPI && !binding->is_derived
            ? find_in_thapi(layout, binding->class, field)
            : ht_member_named(layout, field->name),
        .sizes = find_formatted(layout, HT_LTTNG_SIZES, field->name)};
    ht_leaves leaves = {0};

    if (whole.member == HT_NO_MEMBER && binding->is_derived &&
        find_nested(layout, field->name, &whole)) {
        whole.member = whole.path.items[0];
        memmove(whole.path.items, whole.path.items + 1, --whole.path.count * sizeof(int));
    }
    if (whole.member != HT_NO_MEMBER) {
        binding->has_marks |= field == binding->class->marks;
        HT_PUSH(binding->supplies, whole);
        return;
    }
    free(whole.path.items);
    if (binding->dialect == HT_DIALECT_OWN)
        ht_leaves_add(&leaves, field);
    HT_EACH (leaf, leaves) {
        struct ht_supply part = {*leaf, ht_member_named(layout, leaf->name), .sizes = HT_NO_MEMBER};

        part.leaf.name = NULL;
        if (part.member != HT_NO_MEMBER && leaf->count)
            HT_PUSH(binding->supplies, part);
    }
    ht_leaves_free(&leaves);
}

/* THAPI's name for an event as ours, for the caller to free. */
static char *rename_thapi(const char *name)
{
    static const char *const apis[][2] = {{"ompt:", "openmp:"}, {"zes:", "ze:"}, {"zet:", "ze:"},
                                          {"zel:", "ze:"},      {"zex:", "ze:"}, {"zer:", "ze:"}};

    name += strlen(HT_THAPI_PREFIX);
    for (size_t i = 0; i < HT_COUNT(apis); i++) {
        if (ht_starts_with(name, apis[i][0]))
            return ht_format("%s%s", apis[i][1], name + strlen(apis[i][0]));
    }
    return ht_format("%s", name);
}

static bool is_thapi(const char *name)
{
    static const char *const apis[] = {"opencl", "ze", "cuda", "hip", "mpi", "ompt", "itt"};

    for (size_t i = 0; i < HT_COUNT(apis) && ht_starts_with(name, HT_THAPI_PREFIX); i++) {
        if (ht_starts_with(name + strlen(HT_THAPI_PREFIX), apis[i]))
            return true;
    }
    return false;
}

/* The id tells which of an API's units it is, if this build made the trace. */
static const struct ht_event_class *find_class(struct ht_classes *classes,
                                               const struct ht_binding *binding, const char *name)
{
    const struct ht_event_class *class = NULL;

    if (binding->dialect == HT_DIALECT_OWN) {
        const char *id = ht_uri_role(bt_event_class_get_emf_uri(binding->theirs), HT_LTTNG_ID_ROLE);

        class = ht_classes_by_id(
            classes, name, id ? strtoull(id, NULL, 10) : bt_event_class_get_id(binding->theirs));
        if (!class)
            class = ht_class_most_like(
                classes, name, bt_event_class_borrow_payload_field_class_const(binding->theirs));
    } else if (binding->dialect == HT_DIALECT_THAPI) {
        class = ht_classes_find(classes, name);
    }

    /* One that was derived for another trace has that one's fields. */
    return class && class->id < HT_LOWEST_DESCRIBED_ID ? class : NULL;
}

static void bind(struct ht_bindings *bindings, struct ht_classes *classes,
                 struct ht_binding *binding)
{
    const bt_field_class *layout = bt_event_class_borrow_payload_field_class_const(binding->theirs);
    const char *uri = bt_event_class_get_emf_uri(binding->theirs);

    binding->dialect = uri && ht_starts_with(uri, "hetrace:") ? HT_DIALECT_OWN
                       : is_thapi(binding->name)              ? HT_DIALECT_THAPI
                                                              : HT_DIALECT_OTHER;
    binding->run = ht_member_named(layout, HT_LTTNG_RUN);
    binding->position = ht_member_named(layout, HT_LTTNG_POSITION);
    binding->time = ht_member_named(layout, HT_LTTNG_TIME);
    binding->site = ht_member_named(layout, HT_LTTNG_SITE);
    binding->endpoint = ht_starts_with(binding->name, HT_THAPI_PREFIX "ompt:")
                            ? ht_member_named(layout, "endpoint")
                            : HT_NO_MEMBER;

    char *name = binding->dialect == HT_DIALECT_THAPI ? rename_thapi(binding->name)
                 : strchr(binding->name, ':')         ? ht_format("%s", binding->name)
                                                      : ht_format("lttng:%s", binding->name);
    binding->class = find_class(classes, binding, name);
    binding->is_derived = !binding->class;
    if (binding->is_derived)
        binding->class = ht_class_derive(bindings, classes, binding, name);
    free(name);
    if (binding->class) {
        HT_EACH (field, binding->class->payload->fields)
            supply_field(binding, layout, field);
    }
}

const struct ht_binding *ht_binding_for(struct ht_bindings *bindings, struct ht_classes *classes,
                                        const bt_event_class *theirs)
{
    struct ht_binding *binding =
        ht_dict_add(&bindings->by_address, &theirs, sizeof(void *), sizeof *binding);

    if (!binding->theirs) {
        /* Held, so that no other class comes to have its address. */
        bt_event_class_get_ref(binding->theirs = theirs);
        binding->name = bt_event_class_get_name(theirs) ? bt_event_class_get_name(theirs) : "event";
        bind(bindings, classes, binding);
    }
    return binding;
}

void ht_bindings_free(struct ht_bindings *bindings)
{
    HT_EACH (each, bindings->by_address.values) {
        struct ht_binding *binding = *each;

        HT_EACH (supply, binding->supplies)
            free(supply->path.items);
        free(binding->supplies.items);
        bt_event_class_put_ref(binding->theirs);
    }
    ht_dict_free(&bindings->by_address);
    ht_dict_free(&bindings->derived);
}
