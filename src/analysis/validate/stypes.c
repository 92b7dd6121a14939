/* Structs whose first member does not say what they are. */
#include "analysis/validate/calls.h"
#include "session/text.h"

#include <ctype.h>

static const struct ht_rule rule = {"wrong-stype", HT_SEVERITY_ERROR,
                                    "A struct's stype is not that of its type"};

/* A later version of a struct has its own value, such as ..._DEVICE_PROPERTIES_1_2. */
static bool is_version_of(const char *given, const char *wanted)
{
    const char *rest = given && ht_starts_with(given, wanted) ? given + strlen(wanted) : "";

    return rest[0] == '_' && isdigit((unsigned char)rest[1]);
}

static void check(struct ht_validation *validation, const struct ht_step *step,
                  const struct ht_field *field, const uint8_t *at, uint64_t expected)
{
    const struct ht_type *type = field->type;

    if (type->kind == HT_TYPE_STRUCT && type->fields.count)
        type = type->fields.items->shape == HT_SHAPE_SINGLE ? type->fields.items->type : type;
    if (type->kind != HT_TYPE_INTEGER)
        return;

    uint64_t value = ht_read_integer(at, type);
    const char *given = ht_type_label(type, value), *wanted = ht_type_label(type, expected);
    if (value == expected || !wanted || is_version_of(given, wanted))
        return;

    /* An output's has a field of its own, named after the parameter. */
    const char *ending = type == field->type ? strrchr(field->name, '_') : NULL;
    int length = (int)(ending ? (size_t)(ending - field->name) : strlen(field->name));
    char *shown = given ? ht_format("%s", given) : ht_format("%#llx", (unsigned long long)value);
    ht_findings_add_apart(&validation->findings, &rule, expected, ht_step_moment(step),
                          "%.*s->stype is %s, and should be %s", length, field->name, shown,
                          wanted);
    free(shown);
}

static void step(void *state, const struct ht_step *step)
{
    struct ht_validation *validation = state;
    const struct ht_roles *roles = validation->objects.roles;
    const struct ht_record *entry = step->record;

    if (!ht_step_enters(step) || !roles->of[HT_ROLE_TYPED].count)
        return;

    const char *expected = ht_uri_role(entry->class->uri, "stypes");
    HT_EACH (parameter, roles->of[HT_ROLE_TYPED]) {
        const struct ht_field *field = parameter->field;
        const uint8_t *at = entry->fields + field->offset;
        size_t count = ht_record_mark(entry, field) == HT_MARK_WHOLE;

        if (!expected)
            break;
        if (field->shape == HT_SHAPE_SEQUENCE)
            at = ht_record_sequence(entry, field, &count);
        for (size_t i = 0; i < count; i++)
            check(validation, step, field, at + i * field->type->size,
                  strtoull(expected, NULL, 10));
        expected = ht_uri_next_value(expected);
    }
}

static bool takes_structs(const struct ht_roles *roles)
{
    return roles->of[HT_ROLE_TYPED].count && !ht_roles_poll(roles);
}

static void *start(struct ht_validation *validation)
{
    return ht_validation_has(validation, takes_structs) ? validation : NULL;
}

static void finish(void *state)
{
    ht_stand_down_if_lacking(state, &rule, takes_structs);
}

static const struct ht_checker checker = {"Level Zero", 41, &rule, 1, start, step, finish};
HT_REGISTER(checkers, checker);
