/* Following the calls that give a kernel a handle. */
#include "analysis/explain/kernels.h"

#include "util/demangle.h"

/* CUDA's and HIP's kernels are no objects, so no role says which parameter is which. */
static const struct {
    const char *handle, *name;
} lookups[] = {
    {"hfunc", "name"}, {"pKernel", "name"}, {"function", "kname"}, {"hostFunction", "deviceName"}};

/* NULL if the call has no such parameter. */
static const char *name_in(struct ht_kernels *kernels, const struct ht_record *entry,
                           const char *field)
{
    size_t length;
    const char *name = ht_record_text(entry, field, &length);

    if (!length)
        return NULL;
    name = ht_map_intern(&kernels->texts, name, length);

    char *demangled = ht_demangle(name);
    if (demangled)
        name = ht_map_intern(&kernels->texts, demangled, strlen(demangled));
    free(demangled);
    return name;
}

static const char *name_of(const struct ht_kernels *kernels, const struct ht_step *step,
                           uint64_t handle)
{
    uint64_t key[] = {step->thread->process->index, handle};
    const char **name = ht_dict_find(&kernels->names, key, sizeof key);

    return name ? *name : NULL;
}

static void set_name(struct ht_kernels *kernels, const struct ht_step *step, uint64_t handle,
                     const char *name)
{
    uint64_t key[] = {step->thread->process->index, handle};

    if (name)
        *(const char **)ht_dict_add(&kernels->names, key, sizeof key, sizeof name) = name;
    else
        ht_dict_remove(&kernels->names, key, sizeof key);
}

static void take_lookup(struct ht_kernels *kernels, const struct ht_step *step)
{
    const struct ht_record *entry = &step->call->entry;
    uint64_t function = ht_record_number(step->record, "pFunc");

    /* cuKernelGetFunction gives a second handle. */
    if (function)
        set_name(kernels, step, function,
                 name_of(kernels, step, ht_record_number(entry, "kernel")));
    for (size_t i = 0; i < HT_COUNT(lookups); i++) {
        uint64_t given = ht_record_number(step->record, lookups[i].handle);
        uint64_t handle = given ? given : ht_record_number(entry, lookups[i].handle);

        if (handle)
            set_name(kernels, step, handle, name_in(kernels, entry, lookups[i].name));
    }
}

void ht_kernels_step(struct ht_kernels *kernels, const struct ht_objects *objects,
                     const struct ht_step *step)
{
    HT_EACH (object, objects->ended)
        set_name(kernels, step, (*object)->value, NULL);
    HT_EACH (object, objects->made)
        set_name(kernels, step, (*object)->value,
                 name_in(kernels, &step->call->entry, "kernel_name"));
    if (step->call && step->record->class->kind == HT_EVENT_EXIT &&
        step->call->entry.class->is_bookkeeping && !ht_record_failed(step->record))
        take_lookup(kernels, step);
}

const char *ht_kernel_launched(const struct ht_kernels *kernels, const struct ht_objects *objects,
                               const struct ht_step *step)
{
    if (!objects->roles || step->record->class->call_class != HT_CLASS_LAUNCH)
        return NULL;

    uint64_t handle = ht_record_number(step->record, "f") |
                      ht_record_number(step->record, "function_address") |
                      ht_record_number(step->record, "fPtr");
    ht_role_number(objects->roles, HT_ROLE_KERNEL_LAUNCHES, step->record, 0, &handle);
    return name_of(kernels, step, handle);
}

void ht_kernels_free(struct ht_kernels *kernels)
{
    ht_dict_free(&kernels->names);
    ht_map_free(&kernels->texts);
}
