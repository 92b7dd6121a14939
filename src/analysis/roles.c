/* Reading roles out of a class's URI, and values out of the fields that they name. */
#include "analysis/roles.h"

static const char *const role_keys[HT_ROLE_COUNT] = {
    [HT_ROLE_CREATES] = "creates",
    [HT_ROLE_RETURNS] = "handles",
    [HT_ROLE_HANDLES] = "handles",
    [HT_ROLE_RETAINS] = "retains",
    [HT_ROLE_RELEASES] = "releases",
    [HT_ROLE_FORGETS] = "forgets",
    [HT_ROLE_PINS] = "pins",
    [HT_ROLE_PART] = "part",
    [HT_ROLE_COPY_TO] = "copy.to",
    [HT_ROLE_COPY_TO_OFFSET] = "copy.to_offset",
    [HT_ROLE_COPY_TO_PITCH] = "copy.to_pitch",
    [HT_ROLE_COPY_FROM] = "copy.from",
    [HT_ROLE_COPY_FROM_OFFSET] = "copy.from_offset",
    [HT_ROLE_COPY_FROM_PITCH] = "copy.from_pitch",
    [HT_ROLE_COPY_SIZE] = "copy.size",
    [HT_ROLE_COPY_KIND] = "copy.kind",
    [HT_ROLE_WORK_QUEUE] = "work.queue",
    [HT_ROLE_WORK_BLOCKING] = "work.blocking",
    [HT_ROLE_WORK_AWAITS] = "work.awaits",
    [HT_ROLE_WORK_SIGNALS] = "work.signals",
    [HT_ROLE_WORK_LISTS] = "work.lists",
    [HT_ROLE_WAITS_QUEUE] = "waits.queue",
    [HT_ROLE_WAITS_EVENT] = "waits.event",
    [HT_ROLE_KERNEL_LAUNCHES] = "kernel.launches",
    [HT_ROLE_KERNEL_SETS] = "kernel.sets",
    [HT_ROLE_KERNEL_CLONES] = "kernel.clones",
    [HT_ROLE_KERNEL_DESCRIBES] = "kernel.describes",
    [HT_ROLE_LIST_CLOSES] = "list.closes",
    [HT_ROLE_LIST_RESETS] = "list.resets",
    [HT_ROLE_DESCRIPTION] = "description",
    [HT_ROLE_EVENT_SETS] = "event.sets",
    [HT_ROLE_EVENT_RESETS] = "event.resets",
    [HT_ROLE_TYPED] = "typed",
};

static const char *const memories[] = {"", "device", "host", "shared"};
static const char *const makings[] = {"", "context", "list", "event_pool"};
static const char *const directions[] = {"", "to_device", "to_host", "on_device", "on_host"};

/* `name` ends as a role's value does. */
static const struct ht_kind *kind_named(struct ht_role_book *book, const char *api,
                                        const char *name)
{
    char *key = ht_format("%s%c%.*s", api, '\n', (int)strcspn(name, ",&"), name);
    size_t index = book->kinds.values.count;
    struct ht_kind *kind = ht_dict_add(&book->kinds, key, strlen(key), sizeof *kind);

    if (!kind->name) {
        name = book->kinds.map.keys.items[index].bytes + strlen(api) + 1;
        *kind = (struct ht_kind){index, api, name, strcmp(name, "memory") == 0};
    }
    free(key);
    return kind;
}

/* NULL unless the class lists the field among its handles. */
static const struct ht_kind *listed_kind(struct ht_role_book *book,
                                         const struct ht_event_class *class,
                                         const struct ht_field *field)
{
    const char *name = ht_uri_role(class->uri, "handles"), *kind = ht_uri_role(class->uri, "kinds");

    for (; name && kind; name = ht_uri_next_value(name), kind = ht_uri_next_value(kind)) {
        if (ht_type_field(class->payload, name) == field)
            return kind_named(book, class->api, kind);
    }
    return NULL;
}

static void add_parameters(struct ht_role_book *book, struct ht_roles *roles, enum ht_role role)
{
    const struct ht_event_class *holder =
        role < HT_ROLE_HANDLES ? roles->entry->exit : roles->entry;

    if (!holder)
        return;

    const char *uri = (role == HT_ROLE_RETURNS ? holder : roles->entry)->uri;
    for (const char *name = ht_uri_role(uri, role_keys[role]); name;
         name = ht_uri_next_value(name)) {
        const struct ht_field *field = ht_type_field(holder->payload, name);
        const struct ht_kind *kind = field ? listed_kind(book, holder, field) : NULL;

        /* Only a type that the API counts among its handles can be created or released. */
        if (field && (kind || role > HT_ROLE_PINS))
            HT_PUSH(roles->of[role],
                    (struct ht_parameter){field, kind ? kind : roles->memory_kind});
    }
}

static int choice(const struct ht_event_class *class, const char *role, const char *const *words,
                  size_t count)
{
    while (--count && !ht_class_has_role(class, role, words[count]))
        ;
    return (int)count;
}

static void add_tags(struct ht_role_book *book, struct ht_roles *roles)
{
    const struct ht_event_class *class = roles->entry;
    const char *element = ht_uri_role(class->uri, "copy.element");

    roles->memory = choice(class, "memory", memories, HT_COUNT(memories));
    roles->making = choice(class, "object", makings, HT_COUNT(makings));
    roles->direction = choice(class, "copy.direction", directions, HT_COUNT(directions));
    roles->element_size = element ? strtoull(element, NULL, 10) : 1;
    roles->blocks = ht_class_has_role(class, "work.blocks", "yes");
    roles->sized_at_exit = ht_class_has_role(class, "copy.sized", "at_exit");
    roles->stages = ht_class_has_role(class, "copy.stages", "yes");
    roles->waits_for_all = ht_class_has_role(class, "waits.all", "yes");
    roles->releases_at_once = ht_class_has_role(class, "release", "at_once");
    roles->crosses_contexts = ht_class_has_role(class, "contexts", "any");
    roles->begins_capture = ht_class_has_role(class, "capture", "begin");
    roles->ends_capture = ht_class_has_role(class, "capture", "end");
    roles->ends_objects = ht_class_has_role(class, "ends", NULL);
    for (const char *name = ht_uri_role(class->uri, "kernel.takes"); name;
         name = ht_uri_next_value(name))
        HT_PUSH(roles->argument_kinds, kind_named(book, class->api, name));
    for (const char *name = ht_uri_role(class->uri, "hides"); name; name = ht_uri_next_value(name))
        HT_PUSH(roles->hidden_kinds, kind_named(book, class->api, name));
}

const struct ht_roles *ht_roles_of(struct ht_role_book *book, const struct ht_event_class *entry)
{
    while (book->by_serial.count <= entry->serial)
        HT_PUSH(book->by_serial, NULL);

    struct ht_roles *roles = book->by_serial.items[entry->serial];
    if (HT_LIKELY(roles))
        return roles;
    roles = book->by_serial.items[entry->serial] = ht_zalloc(sizeof *roles);
    roles->entry = entry;
    roles->memory_kind = kind_named(book, entry->api, "memory");
    for (int role = 0; role < HT_ROLE_COUNT; role++)
        add_parameters(book, roles, role);
    add_tags(book, roles);
    return roles;
}

void ht_role_book_free(struct ht_role_book *book)
{
    HT_EACH (roles, book->by_serial) {
        for (int role = 0; *roles && role < HT_ROLE_COUNT; role++)
            free((*roles)->of[role].items);
        if (*roles) {
            free((*roles)->argument_kinds.items);
            free((*roles)->hidden_kinds.items);
        }
        free(*roles);
    }
    free(book->by_serial.items);
    ht_dict_free(&book->kinds);
}

bool ht_roles_list(const struct ht_roles *roles, enum ht_role role, const struct ht_field *field)
{
    HT_EACH (parameter, roles->of[role]) {
        if (parameter->field == field)
            return true;
    }
    return false;
}

struct ht_numbers ht_record_numbers(const struct ht_record *record, const struct ht_field *field)
{
    struct ht_numbers numbers = {record->fields + field->offset, 0, field->type};

    if (field->type->fields.count == 1 && field->type->fields.items->shape == HT_SHAPE_SINGLE)
        numbers.type = field->type->fields.items->type;
    if (numbers.type->kind != HT_TYPE_INTEGER)
        return numbers;
    if (field->shape == HT_SHAPE_SEQUENCE)
        numbers.at = ht_record_sequence(record, field, &numbers.count);
    else if (ht_record_mark(record, field) == HT_MARK_WHOLE)
        numbers.count = field->shape == HT_SHAPE_ARRAY ? field->count : 1;
    numbers.count = numbers.at ? numbers.count : 0;
    return numbers;
}

bool ht_role_number(const struct ht_roles *roles, enum ht_role role, const struct ht_record *record,
                    size_t n, uint64_t *number)
{
    HT_EACH (parameter, roles->of[role]) {
        struct ht_numbers numbers = ht_record_numbers(record, parameter->field);

        if (n < numbers.count) {
            *number = ht_numbers_at(numbers, n);
            return true;
        }
        n -= numbers.count;
    }
    return false;
}

const struct ht_type *ht_record_member(const struct ht_record *record, const struct ht_field *field,
                                       const char *name, uint64_t *number)
{
    const struct ht_field *member =
        field->shape == HT_SHAPE_SINGLE ? ht_type_field(field->type, name) : NULL;

    if (!member || member->shape != HT_SHAPE_SINGLE || member->type->kind != HT_TYPE_INTEGER ||
        ht_record_mark(record, field) != HT_MARK_WHOLE)
        return NULL;
    *number = ht_read_integer(record->fields + field->offset + member->offset, member->type);
    return member->type;
}
