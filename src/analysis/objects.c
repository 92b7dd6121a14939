/* What each call does to objects. A release counts from its entry, and a creation from its exit. */
#include "analysis/objects_store.h"

/* More than any kernel has. An index past it is the program's mistake. */
#define MAX_ARGUMENTS 4096

struct call {
    struct ht_objects *objects;
    const struct ht_step *step;
    const struct ht_roles *roles;
    const struct ht_traced_process *process;
    const struct ht_record *entry;
};

static struct ht_moment moment_of(const struct call *call)
{
    return ht_moment_of(call->step->thread, call->step->call);
}

static bool is_now(const struct call *call, struct ht_moment moment)
{
    return moment.thread == call->step->thread && moment.time_ns == call->step->call->time_ns &&
           moment.class == call->entry->class;
}

static struct ht_object *find(const struct call *call, const struct ht_kind *kind, uint64_t value)
{
    return ht_objects_find(call->objects, call->process, kind, value);
}

/* Memory is released by its first address, and through the API that allocated it. */
static struct ht_object *find_exactly(const struct call *call, const struct ht_kind *kind,
                                      uint64_t value)
{
    struct ht_object *object = find(call, kind, value);

    return object && object->value == value && object->family->kind == kind ? object : NULL;
}

static void for_each(const struct call *call, enum ht_role role,
                     void (*visit)(const struct call *, const struct ht_parameter *, uint64_t))
{
    HT_EACH (parameter, call->roles->of[role]) {
        struct ht_numbers numbers = ht_record_numbers(
            role < HT_ROLE_HANDLES ? call->step->record : call->entry, parameter->field);

        for (size_t i = 0; i < numbers.count; i++) {
            uint64_t value = ht_numbers_at(numbers, i);

            /* A value with a name, such as MPI_GROUP_EMPTY, is nobody's to release. */
            if (value && !(numbers.type->labels.count && ht_type_label(numbers.type, value)))
                visit(call, parameter, value);
        }
    }
}

static void add_use(const struct call *call, struct ht_use use)
{
    const struct ht_object *object = use.object;

    use.is_stale = use.action == HT_ACTION_RELEASE
                       ? !object->references
                       : object->state == HT_OBJECT_RELEASED && !object->is_pinned;
    HT_PUSH(call->objects->uses, use);
}

static void take(const struct call *call, const struct ht_parameter *parameter, uint64_t value)
{
    struct ht_object *object = find_exactly(call, parameter->kind, value);
    const struct ht_field *field = parameter->field;

    if (!object)
        return;

    enum ht_action action = ht_roles_list(call->roles, HT_ROLE_RELEASES, field)  ? HT_ACTION_RELEASE
                            : ht_roles_list(call->roles, HT_ROLE_RETAINS, field) ? HT_ACTION_RETAIN
                                                                                 : HT_ACTION_USE;
    add_use(call, (struct ht_use){object, action, field->name, 0, false});
    object->is_pinned |= ht_roles_list(call->roles, HT_ROLE_PINS, field);
    if (action == HT_ACTION_RELEASE && object->references) {
        object->references--;
        object->released = moment_of(call);
    } else if (action == HT_ACTION_RETAIN && object->state == HT_OBJECT_LIVE) {
        object->references++;
        object->retained = moment_of(call);
        object->is_returned = false;
    } else if (action == HT_ACTION_RETAIN || ht_roles_list(call->roles, HT_ROLE_FORGETS, field)) {
        ht_objects_forget(call->objects, object);
    }
}

/* The program's own allocator may have been given a released address. */
static void take_side(const struct call *call, const struct ht_copy_side *side)
{
    struct ht_object *object = side->parameter && side->parameter->kind->is_memory
                                   ? find(call, side->parameter->kind, side->value)
                                   : NULL;

    if (object &&
        (object->state == HT_OBJECT_LIVE || (side->on_device && object->memory != HT_MEMORY_HOST) ||
         (object->memory == HT_MEMORY_DEVICE && object->value == side->value && !side->on_host)))
        add_use(call,
                (struct ht_use){object, HT_ACTION_USE, side->parameter->field->name, 0, false});
}

/* The object that a call gives a kernel as an argument, by address or as the bytes of a handle. */
static struct ht_object *argument_of(const struct call *call, struct ht_argument *argument)
{
    const struct ht_field *field = call->roles->of[HT_ROLE_KERNEL_SETS].items[2].field;
    size_t size = field->type->size;
    const uint8_t *at = call->entry->fields + field->offset;

    *argument = (struct ht_argument){.is_set = true};
    if (field->shape == HT_SHAPE_SEQUENCE)
        at = ht_record_sequence(call->entry, field, &size);
    if (size != sizeof argument->value)
        return NULL;
    memcpy(&argument->value, at, size);
    HT_EACH (kind, call->roles->argument_kinds) {
        struct ht_object *object = find(call, *kind, argument->value);

        if (object) {
            argument->kind = *kind;
            return object;
        }
    }
    return NULL;
}

static void take_arguments(const struct call *call)
{
    const struct ht_object *kernel =
        ht_objects_in_role(call->objects, call->step, HT_ROLE_KERNEL_LAUNCHES, 0);

    /* An argument that was set again unseen would still seem to be the old one. */
    if (!kernel || kernel->state != HT_OBJECT_LIVE || kernel->family->argument_lack)
        return;
    for (size_t i = 0; i < kernel->arguments.count; i++) {
        const struct ht_argument *argument = &kernel->arguments.items[i];
        struct ht_object *object =
            argument->kind ? find(call, argument->kind, argument->value) : NULL;

        if (object)
            add_use(call, (struct ht_use){object, HT_ACTION_USE, NULL, i, false});
    }
}

static void enter(const struct call *call)
{
    const struct ht_roles *roles = call->roles;
    struct ht_argument argument;
    struct ht_object *object;
    struct ht_copy copy;

    for_each(call, HT_ROLE_HANDLES, take);
    if (ht_copy_of(roles, call->entry, NULL, &copy)) {
        take_side(call, &copy.to);
        take_side(call, &copy.from);
    }
    if (roles->of[HT_ROLE_KERNEL_LAUNCHES].count)
        take_arguments(call);
    if (roles->of[HT_ROLE_KERNEL_SETS].count == 3 && (object = argument_of(call, &argument)))
        add_use(call,
                (struct ht_use){object, HT_ACTION_USE,
                                roles->of[HT_ROLE_KERNEL_SETS].items[2].field->name, 0, false});
}

static void undo(const struct call *call, const struct ht_parameter *parameter, uint64_t value)
{
    struct ht_object *object = find_exactly(call, parameter->kind, value);

    if (object && object->state == HT_OBJECT_LIVE && is_now(call, object->released))
        object->references++;
    else if (object && object->references && is_now(call, object->retained))
        object->references--;
}

/* A handle that one of CUDA's interfaces made may be released through the other. */
static void release(const struct call *call, const struct ht_parameter *parameter, uint64_t value)
{
    struct ht_object *object = find_exactly(call, parameter->kind, value);

    if (object && object->state == HT_OBJECT_LIVE && is_now(call, object->released)) {
        object->is_returned = !object->references;
        ht_objects_let_go(call->objects, object);
    }
    if (ht_step_is_internal(call->objects, call->step))
        return;
    for (object = ht_objects_with_value(call->objects, call->process, value); object;
         object = object->next) {
        if (object->state == HT_OBJECT_LIVE &&
            object->created.time_ns < call->step->call->time_ns &&
            strcmp(object->family->kind->api, parameter->kind->api) != 0) {
            ht_objects_forget(call->objects, object);
            break;
        }
    }
}

static void adopt(const struct call *call, struct ht_object *object)
{
    HT_EACH (parameter, call->roles->of[HT_ROLE_HANDLES]) {
        struct ht_numbers numbers = ht_record_numbers(call->entry, parameter->field);
        struct ht_object *parent =
            numbers.count ? find(call, parameter->kind, ht_numbers_at(numbers, 0)) : NULL;

        if (parent && parent != object && parent->state == HT_OBJECT_LIVE) {
            ht_object_hold(parent);
            parent->children++;
            object->parent = parent;
            object->context = parent->making == HT_MAKING_CONTEXT ? parent : parent->context;
            ht_object_hold(object->context);
            return;
        }
    }
}

static uint64_t size_made(const struct call *call)
{
    const struct ht_record *exit = call->step->record;
    uint64_t offset, size = 0;

    if (call->roles->memory && exit->class->bytes)
        return ht_record_integer(exit, exit->class->bytes);
    ht_part_of(call->roles, call->entry, &offset, &size);
    return size;
}

static void create(const struct call *call, const struct ht_parameter *parameter, uint64_t value)
{
    struct ht_objects *objects = call->objects;

    /* A graph allocates it anew at each launch. */
    if (parameter->kind->is_memory && ht_objects_capturing(objects, call->process) &&
        ht_class_has_role(call->roles->entry, "capture", "allocates")) {
        ht_objects_reuse(objects, call->process, value, size_made(call));
        return;
    }

    struct ht_object *object =
        ht_objects_add(objects, call->process, parameter->kind, value, size_made(call));
    const struct ht_object *original =
        ht_objects_in_role(objects, call->step, HT_ROLE_KERNEL_CLONES, 0);

    object->memory = call->roles->memory;
    object->making = call->roles->making;
    object->created = moment_of(call);
    object->is_internal = ht_step_is_internal(objects, call->step);
    adopt(call, object);
    for (size_t i = 0; original && original != object && i < original->arguments.count; i++)
        HT_PUSH(object->arguments, original->arguments.items[i]);
    ht_object_hold(object);
    HT_PUSH(objects->held, object);
    HT_PUSH(objects->made, object);
}

static void doubt_memory(const struct call *call)
{
    HT_EACH (family, ht_owner_of(call->objects, call->process)->families) {
        if (*family && (*family)->kind->is_memory)
            (*family)->doubted = call->objects->tick;
    }
}

/* The runtime has handed out a handle that it was not asked to create. */
static void show(const struct call *call, const struct ht_parameter *parameter, uint64_t value)
{
    if (ht_roles_list(call->roles, HT_ROLE_CREATES, parameter->field))
        return;

    struct ht_object *object = find(call, parameter->kind, value);
    if (parameter->kind->is_memory && !(object && object->state == HT_OBJECT_LIVE))
        doubt_memory(call);
    else if (!parameter->kind->is_memory && object && object->state == HT_OBJECT_LIVE)
        object->is_shared = true;
    ht_objects_reuse(call->objects, call->process, value, 0);
}

/* A call that fails may still return a handle, as PoCL does for a context with no device. */
static void reuse(const struct call *call, const struct ht_parameter *parameter, uint64_t value)
{
    (void)parameter;
    ht_objects_reuse(call->objects, call->process, value, 0);
}

static void set_argument(const struct call *call)
{
    struct ht_object *kernel =
        ht_objects_in_role(call->objects, call->step, HT_ROLE_KERNEL_SETS, 0);
    struct ht_argument argument;
    uint64_t index;

    if (!kernel || !ht_role_number(call->roles, HT_ROLE_KERNEL_SETS, call->entry, 1, &index) ||
        index >= MAX_ARGUMENTS)
        return;

    const struct ht_object *object = argument_of(call, &argument);
    if (object && object->state != HT_OBJECT_LIVE)
        argument.kind = NULL;
    while (kernel->arguments.count <= index)
        HT_PUSH(kernel->arguments, (struct ht_argument){0});
    kernel->arguments.items[index] = argument;
}

static void count_arguments(const struct call *call)
{
    struct ht_object *kernel =
        ht_objects_in_role(call->objects, call->step, HT_ROLE_KERNEL_DESCRIBES, 0);
    const struct ht_record *exit = call->step->record;
    uint64_t count = 0;

    HT_EACH (field, exit->class->payload->fields)
        ht_record_member(exit, field, "numKernelArgs", &count);
    while (kernel && kernel->arguments.count < HT_MIN(count, MAX_ARGUMENTS))
        HT_PUSH(kernel->arguments, (struct ht_argument){0});
}

/* Which objects went with a context or a device is not known, so all are in doubt. */
static void end_all(const struct call *call)
{
    HT_EACH (each, ht_owner_of(call->objects, call->process)->families) {
        struct ht_family *family = *each;

        if (!family || !ht_class_has_role(call->roles->entry, "ends", family->kind->api))
            continue;
        while (family->live.count)
            ht_objects_forget(call->objects, family->live.items[0]);
    }
}

/* Whether it fails or not: the log of a build is made either way. */
static void doubt_hidden(const struct call *call)
{
    HT_EACH (kind, call->roles->hidden_kinds) {
        struct ht_family *family = ht_family_find(call->objects, call->process, *kind);

        if ((*kind)->is_memory)
            doubt_memory(call);
        else if (family)
            family->doubted = call->objects->tick;
    }
}

static void leave(const struct call *call)
{
    const struct ht_roles *roles = call->roles;
    struct ht_owner *owner = ht_owner_of(call->objects, call->process);

    owner->captures -= roles->ends_capture && owner->captures;
    doubt_hidden(call);
    if (ht_record_failed(call->step->record)) {
        for_each(call, HT_ROLE_RETAINS, undo);
        for_each(call, HT_ROLE_RELEASES, undo);
        for_each(call, HT_ROLE_CREATES, reuse);
        return;
    }
    owner->captures += roles->begins_capture;
    for_each(call, HT_ROLE_RELEASES, release);
    for_each(call, HT_ROLE_CREATES, create);
    for_each(call, HT_ROLE_RETURNS, show);
    if (roles->of[HT_ROLE_KERNEL_SETS].count == 3)
        set_argument(call);
    if (roles->of[HT_ROLE_KERNEL_DESCRIBES].count)
        count_arguments(call);
    if (roles->ends_objects)
        end_all(call);
}

void ht_objects_step(struct ht_objects *objects, const struct ht_step *step)
{
    HT_EACH (object, objects->held)
        ht_object_drop(*object);
    objects->held.count = objects->ended.count = objects->made.count = objects->uses.count = 0;
    objects->roles = step->call ? ht_roles_of(&objects->book, step->call->entry.class) : NULL;
    if (!step->call)
        return;

    struct call call = {objects, step, objects->roles, step->thread->process, &step->call->entry};
    (step->record->class->kind == HT_EVENT_ENTRY ? enter : leave)(&call);
}
