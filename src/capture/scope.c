/* The loader's scopes, worked out from each module's list of what it needs. */
#include "capture/scope.h"

#include <dlfcn.h>

struct module_set {
    const struct link_map *members[256];
    size_t count;
};

static struct module_set deep;

/* The loader has said which copy of a runtime each of these importers gets. */
static struct {
    const struct link_map *importer, *runtime;
} settled[64];
static size_t settled_count;

static bool has(const struct module_set *set, const struct link_map *module)
{
    for (size_t i = 0; i < set->count; i++) {
        if (set->members[i] == module)
            return true;
    }
    return false;
}

static void add(struct module_set *set, const struct link_map *module)
{
    if (set->count < HT_COUNT(set->members) && !has(set, module))
        set->members[set->count++] = module;
}

struct ht_definition ht_find_among_needed(const struct link_map *module, const char *name,
                                          const char *version)
{
    struct module_set queue = {{module}, module ? 1 : 0};

    for (size_t i = 0; i < queue.count; i++) {
        void *address = ht_elf_symbol_in(queue.members[i], name, version);

        if (address && !ht_module_is_ours(queue.members[i]))
            return (struct ht_definition){address, queue.members[i]};
        HT_EACH_MODULE (library, ht_first_module()) {
            if (ht_elf_needs(queue.members[i], library))
                add(&queue, library);
        }
    }
    return (struct ht_definition){0};
}

/* dlopen was asked for the earliest module that needs `module`, directly or not. */
struct ht_definition ht_find_locally(const struct link_map *module, const char *name,
                                     const char *version)
{
    struct module_set users = {{module}, 1};
    struct ht_definition found = {0};

    for (size_t i = 0; i < users.count; i++) {
        HT_EACH_MODULE (user, ht_first_module()) {
            if (ht_elf_needs(user, users.members[i]))
                add(&users, user);
        }
    }
    HT_EACH_MODULE (user, ht_first_module()) {
        if (!found.address && has(&users, user))
            found = ht_find_among_needed(user, name, version);
    }
    return found;
}

struct binding {
    const struct link_map *importer;
    const char *name, *version;
    void *address;
    bool unsure; /* only the loader knows whether some definition is in the global scope */
};

static bool is_bound_into(const struct ht_import *import, void *runtime)
{
    void *address = ht_elf_symbol(runtime, import->name);

    return address && address == *import->word;
}

/* Whether the importer is known to use this copy of the runtime for something else. */
static bool uses(const struct link_map *importer, const struct link_map *runtime)
{
    for (size_t i = 0; i < settled_count; i++) {
        if (settled[i].importer == importer && settled[i].runtime == runtime)
            return true;
    }
    return ht_elf_each_import(importer, is_bound_into, (void *)runtime);
}

static void bind_unasked(void *pointer)
{
    struct binding *binding = pointer;
    const struct link_map *importer = binding->importer, *runtime = NULL;
    size_t copies = 0;

    HT_EACH_MODULE (module, ht_first_module()) {
        if (ht_elf_entry(module, binding->name, binding->version)) {
            runtime = module;
            copies++;
        }
    }
    if (copies == 1 && (runtime == importer || ht_elf_needs(importer, runtime))) {
        binding->address = ht_elf_symbol_in(runtime, binding->name, binding->version);
        return;
    }

    /* Python wheels each bring their own libgomp, and mixing two in one region would break it. */
    HT_EACH_MODULE (module, ht_first_module()) {
        void *address = ht_elf_symbol_in(module, binding->name, binding->version);

        if (address && module != importer && uses(importer, module)) {
            binding->address = address;
            return;
        }
    }
    binding->address = ht_find_locally(importer, binding->name, binding->version).address;
    binding->unsure = copies > (binding->address ? 1U : 0U);
}

static void settle(void *pointer)
{
    const struct binding *binding = pointer;

    if (settled_count < HT_COUNT(settled)) {
        settled[settled_count].importer = binding->importer;
        settled[settled_count++].runtime = ht_module_at((uintptr_t)binding->address, NULL);
    }
}

/*
 * dlsym is the last resort. It clears a pending dlerror(), and would deadlock the workers of a
 * parallel region in a constructor; by the time that they call, their master has settled the
 * matter.
 */
void *ht_scope_bind(const struct link_map *importer, const char *name, const char *version)
{
    struct binding binding = {importer, name, version, NULL, false};

    ht_with_modules(bind_unasked, &binding);
    if (binding.unsure) {
        /* This keeps a global runtime loaded, as the loader's own binding would have. */
        void *global = version[0] ? HT_NEXT(dlvsym)(RTLD_DEFAULT, name, version)
                                  : HT_NEXT(dlsym)(RTLD_DEFAULT, name);

        if (global)
            binding.address = global;
        else
            dlerror();
        ht_with_modules(settle, &binding);
    }
    return binding.address;
}

void ht_scope_mark_deep(const struct link_map *module)
{
    add(&deep, module);
}

bool ht_scope_is_deep(const struct link_map *module)
{
    return has(&deep, module);
}

void ht_scope_forget(void)
{
    struct module_set before = deep;

    deep.count = settled_count = 0;
    HT_EACH_MODULE (module, ht_first_module()) {
        if (has(&before, module))
            add(&deep, module);
    }
}
