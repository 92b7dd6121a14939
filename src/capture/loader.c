/* Looking up by name, and loading and unloading libraries. */
#include "capture/loader.h"

#include "capture/call.h"
#include "capture/modules.h"
#include "capture/rebind.h"

#include <dlfcn.h>

/* How many modules there were before a dlopen that the loader does not bind to us, or 0. */
static _Atomic size_t before_unbound;

struct query {
    void *handle;
    const struct ht_symbol *symbol;
    uintptr_t caller;
    void *address;
    bool as_is; /* the answer is not the program's to call, and stays unwrapped */
};

static void inspect_answer(void *pointer)
{
    struct query *query = pointer;
    const char *name = ht_symbol_name(query->symbol);
    const struct link_map *caller = ht_module_at(query->caller, NULL);

    /* A loader that asks its driver, or a forwarding library that asks the real one. */
    query->as_is = ht_runtime_owns(query->symbol, caller) ||
                   (ht_module_is_behind_us(caller) && ht_elf_symbol(caller, name));
    if (ht_module_is_ours(ht_module_at((uintptr_t)query->address, NULL)))
        query->handle = RTLD_DEFAULT;
}

/* The parts of the search that dlsym would do for the caller, and cannot do for us. */
static void search_for_caller(void *pointer)
{
    struct query *query = pointer;
    const char *name = ht_symbol_name(query->symbol);
    const struct link_map *caller = ht_module_at(query->caller, NULL);
    bool plugin = caller && !ht_module_came_with_program(caller);
    struct ht_definition found = {0};

    /* A second copy of us, such as librpd_tracer.so, would trace the call again. */
    if (ht_module_is_ours(ht_module_at((uintptr_t)query->address, NULL)))
        query->address = ht_find_next(name).address;
    if (query->handle == RTLD_NEXT && caller && !plugin) {
        found = ht_find_from(caller->l_next, name);
        query->address = ht_module_came_with_program(found.module) ? found.address : query->address;
    } else if (query->handle == RTLD_NEXT && plugin) {
        query->address = ht_find_in_scope(caller, name).address;
    } else {
        found = ht_find_from(ht_first_module(), name);
        if (found.address && !ht_module_is_behind_us(found.module))
            query->address = found.address;
        else if (!query->address && plugin)
            query->address = ht_find_in_scope(caller, name).address;
    }
}

static void *ask(void *handle, const char *name, const char *version)
{
    return version ? HT_NEXT(dlvsym)(handle, name, version) : HT_NEXT(dlsym)(handle, name);
}

static void *look_up(void *handle, const char *name, const char *version, const void *caller)
{
    struct query query = {handle, ht_symbol_find(name), (uintptr_t)caller, NULL, false};

    ht_process_start();
    if (handle != RTLD_DEFAULT && handle != RTLD_NEXT)
        query.address = ask(handle, name, version);
    ht_with_modules(inspect_answer, &query);

    /* Our export must not be the answer unless a runtime stands behind it. */
    if (query.handle == RTLD_DEFAULT || query.handle == RTLD_NEXT) {
        query.address = ask(RTLD_NEXT, name, version);

        bool failed = !query.address;
        ht_with_modules(search_for_caller, &query);
        if (failed && query.address)
            dlerror();
    }
    return query.as_is ? query.address : ht_route_wrap(name, query.address);
}

static void *traced_dlsym(void *handle, const char *name)
{
    return look_up(handle, name, NULL, __builtin_return_address(0));
}

static void *traced_dlvsym(void *handle, const char *name, const char *version)
{
    return look_up(handle, name, version, __builtin_return_address(0));
}

static void defines_it_too(void *pointer)
{
    struct query *query = pointer;
    const struct link_map *caller = ht_module_at(query->caller, NULL);

    query->as_is =
        ht_module_is_behind_us(caller) && ht_elf_symbol(caller, ht_symbol_name(query->symbol));
}

/* An interposer behind us that asks for the next definition gets the loader's own answer. */
static bool is_ours_to_answer(const uintptr_t *arguments, uintptr_t caller)
{
    const char *name = (const char *)arguments[1];
    struct query query = {.symbol = name ? ht_symbol_find(name) : NULL, .caller = caller};

    ht_loader_settle();
    if (!query.symbol || query.symbol->kind == HT_SYMBOL_TOOL)
        return false;
    if ((void *)arguments[0] == RTLD_NEXT)
        ht_with_modules(defines_it_too, &query);
    return !query.as_is;
}

void *ht_divert_dlsym(const uintptr_t *arguments)
{
    return is_ours_to_answer(arguments, arguments[HT_SAVED_RETURN]) ? (void *)traced_dlsym
                                                                    : (void *)HT_NEXT(dlsym);
}

void *ht_divert_dlvsym(const uintptr_t *arguments)
{
    return is_ours_to_answer(arguments, arguments[HT_SAVED_RETURN]) ? (void *)traced_dlvsym
                                                                    : (void *)HT_NEXT(dlvsym);
}

static void count_modules(void *unused)
{
    size_t count = 0;

    (void)unused;
    HT_EACH_MODULE (module, ht_first_module())
        count++;
    before_unbound = count;
}

void *ht_divert_dlopen(const uintptr_t *arguments)
{
    ht_loader_settle();
    if ((arguments[1] & RTLD_DEEPBIND || ht_modules_came_late()) && ht_process.session.page)
        ht_with_modules(count_modules, NULL);
    return (void *)HT_NEXT(dlopen);
}

void *ht_divert_dlmopen(const uintptr_t *arguments)
{
    if ((Lmid_t)arguments[0] != LM_ID_BASE && arguments[1] && ht_process.session.page)
        ht_warn("%.150s was loaded with dlmopen; calls made in its namespace are not traced",
                (const char *)arguments[1]);
    return (void *)HT_NEXT(dlmopen);
}

static void hook_new_modules(void *unused)
{
    size_t skip = atomic_exchange(&before_unbound, 0);

    (void)unused;
    HT_EACH_MODULE (module, skip ? ht_first_module() : NULL) {
        if (skip)
            skip--;
        else if (ht_rebind(module) && !ht_modules_came_late())
            ht_warn("%.120s was loaded with RTLD_DEEPBIND; calls that it made before the "
                    "program's next dlsym are not traced",
                    ht_elf_name(module));
    }
}

void (*_Atomic ht_loader_watcher)(void);

void ht_loader_settle(void)
{
    void (*watcher)(void) = ht_loader_watcher;

    if (watcher)
        watcher();
    if (before_unbound)
        ht_with_modules(hook_new_modules, NULL);
}

static void hook_all_modules(void *unused)
{
    (void)unused;
    HT_EACH_MODULE (module, ht_first_module())
        ht_rebind(module);
}

void ht_loader_catch_up(void)
{
    ht_process.session.page->loaded_late = 1;
    ht_with_modules(hook_all_modules, NULL);
}

static void forget_addresses(void *unused)
{
    (void)unused;
    ht_process_notice_fork();
    ht_modules_unsettle();
    ht_units_rebind();
    ht_routes_unbind();
    ht_sites_forget();
}

HT_EXPORT int dlclose(void *handle)
{
    ht_process_start();
    ht_loader_settle();
    HT_KEEPING_ERRNO(ht_process_drain());

    uint64_t unloaded = ht_modules_unloaded();
    int result = HT_NEXT(dlclose)(handle);
    if (ht_modules_unloaded() != unloaded)
        ht_with_modules(forget_addresses, NULL);
    return result;
}
