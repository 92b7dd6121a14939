/*
 * Looking up by name, and loading and unloading libraries.
 *
 * We export none of the APIs' names, so the loader binds, leaves null and refuses just what it
 * would without us. Stubs then take the place of its answers, before a new module's code runs.
 */
#include "capture/loader.h"

#include "capture/call.h"
#include "capture/modules.h"
#include "capture/rebind.h"
#include "capture/runtime_uses.h"
#include "capture/scope.h"
#include "capture/unmodelled.h"
#include "session/text.h"

#include <dlfcn.h>

/* Whether imports are rebound: by the first preloaded copy of us, or by one that has caught up. */
static _Atomic bool watching;

/* The loader's count of loads at our last pass over its list. Changed under ht_with_modules. */
static _Atomic uint64_t seen_loaded;

/* This thread's latest dlopen, until its modules have been seen. */
static __thread struct opening {
    bool deep;         /* it had RTLD_DEEPBIND */
    uint64_t unloaded; /* the loader's count when it began; one that fails adds to the count */
} opening __attribute__((tls_model("initial-exec")));

struct query {
    void *handle;
    const char *name, *version;
    uintptr_t caller;
    const struct ht_symbol *symbol; /* NULL if no model has the name */
    uint64_t unmodelled_apis;       /* then, whose runtime has it */
    void *address;
    bool as_is; /* the loader's own answer is right, and needs no stub */
};

/*
 * A program that is not position-independent makes its own linkage table's entry the address of a
 * function, for dlsym too. That entry leads to our stub already.
 */
static bool gives_address(const struct ht_import *import, void *name)
{
    return import->symbol->st_shndx == SHN_UNDEF && import->symbol->st_value &&
           ht_compare(import->name, name) == 0;
}

static void inspect_caller(void *pointer)
{
    struct query *query = pointer;
    const struct link_map *caller = ht_module_at(query->caller, NULL), *program = ht_first_module();
    const char *name = query->name;

    if (!query->symbol)
        query->unmodelled_apis = ht_unmodelled_apis(name, caller);

    /* A loader that asks its driver, or a forwarding library that asks the real one. */
    query->as_is =
        (query->symbol ? ht_runtime_owns(query->symbol, caller) : !query->unmodelled_apis) ||
        (ht_module_is_behind_us(caller) && ht_elf_symbol(caller, name));
    if (query->handle == RTLD_DEFAULT && !program->l_addr && !ht_scope_is_deep(caller))
        query->as_is |= ht_elf_each_import(program, gives_address, (void *)name);
}

/* The parts of the search that dlsym would do for the caller, and cannot do for us. */
static void search_for_caller(void *pointer)
{
    struct query *query = pointer;
    const char *name = query->name;
    const struct link_map *caller = ht_module_at(query->caller, NULL);
    bool plugin = caller && !ht_module_came_with_program(caller);
    void *local = plugin ? ht_find_locally(caller, name, query->version).address : NULL;
    struct ht_definition found = {0};

    if (plugin && (query->handle == RTLD_NEXT || (local && ht_scope_is_deep(caller)))) {
        query->address = local;
    } else if (query->handle == RTLD_NEXT && caller) {
        found = ht_find_at_start(caller->l_next, name, query->version);
        query->address = found.address ? found.address : query->address;
    } else {
        found = ht_find_at_start(ht_first_module(), name, query->version);
        query->address = found.address ? found.address : query->address ? query->address : local;
    }
}

static void *ask(void *handle, const struct query *query)
{
    const char *name = query->name;

    return query->version ? HT_NEXT(dlvsym)(handle, name, query->version)
                          : HT_NEXT(dlsym)(handle, name);
}

static bool depends_on_caller(const void *handle)
{
    return handle == RTLD_DEFAULT || handle == RTLD_NEXT;
}

/* RTLD_DEFAULT would keep what it finds loaded for as long as we are, which is for good. */
static void *find(struct query *query)
{
    if (!depends_on_caller(query->handle))
        return ask(query->handle, query);
    query->address = ask(RTLD_NEXT, query);

    bool failed = !query->address;
    ht_with_modules(search_for_caller, query);
    if (failed && query->address)
        dlerror();
    return query->address;
}

static void *look_up(void *handle, const char *name, const char *version, const void *caller)
{
    struct query query = {handle, name, version, (uintptr_t)caller, .symbol = ht_symbol_find(name)};

    ht_process_start();
    if (query.symbol)
        return ht_route_wrap(name, find(&query));
    ht_with_modules(inspect_caller, &query);
    return ht_unmodelled_wrap(name, query.unmodelled_apis, find(&query));
}

static void *traced_dlsym(void *handle, const char *name)
{
    return look_up(handle, name, NULL, __builtin_return_address(0));
}

static void *traced_dlvsym(void *handle, const char *name, const char *version)
{
    return look_up(handle, name, version, __builtin_return_address(0));
}

/* The loader answers what needs no stub, and a failure too, as its text names the caller. */
static bool is_ours_to_answer(const uintptr_t *arguments, const char *version)
{
    const char *name = (const char *)arguments[1];
    struct query query = {.handle = (void *)arguments[0],
                          .name = name,
                          .symbol = name ? ht_symbol_find(name) : NULL,
                          .version = version,
                          .caller = arguments[HT_SAVED_RETURN]};

    ht_loader_settle();
    if (query.symbol ? query.symbol->kind == HT_SYMBOL_TOOL : !name || !ht_unmodelled_may_be(name))
        return false;
    ht_with_modules(inspect_caller, &query);
    return !query.as_is && (!depends_on_caller(query.handle) || find(&query));
}

void *ht_divert_dlsym(const uintptr_t *arguments)
{
    return is_ours_to_answer(arguments, NULL) ? (void *)traced_dlsym : (void *)HT_NEXT(dlsym);
}

void *ht_divert_dlvsym(const uintptr_t *arguments)
{
    return is_ours_to_answer(arguments, (const char *)arguments[2]) ? (void *)traced_dlvsym
                                                                    : (void *)HT_NEXT(dlvsym);
}

static void begin_opening(bool deep)
{
    ht_loader_settle();
    opening = (struct opening){deep, deep ? ht_modules_count().unloaded : 0};
}

void *ht_divert_dlopen(const uintptr_t *arguments)
{
    begin_opening(arguments[1] & RTLD_DEEPBIND);
    return (void *)HT_NEXT(dlopen);
}

void *ht_divert_dlmopen(const uintptr_t *arguments)
{
    bool in_ours = (Lmid_t)arguments[0] == LM_ID_BASE;

    begin_opening(in_ours && arguments[2] & RTLD_DEEPBIND);
    if (!in_ours && arguments[1] && ht_process.session.page)
        ht_warn("%.150s was loaded with dlmopen; calls made in its namespace are not traced",
                (const char *)arguments[1]);
    return (void *)HT_NEXT(dlmopen);
}

/* Programs find the folder of a runtime by asking where one of its functions lies. */
HT_EXPORT int dladdr(const void *address, Dl_info *info)
{
    return HT_NEXT(dladdr)(ht_unmodelled_unwrap(ht_route_unwrap(address)), info);
}

HT_EXPORT int dladdr1(const void *address, Dl_info *info, void **extra, int flags)
{
    return HT_NEXT(dladdr1)(ht_unmodelled_unwrap(ht_route_unwrap(address)), info, extra, flags);
}

struct round {
    uint64_t loaded; /* every module up to this count is relocated */
    bool in_time;    /* none of the new modules has run yet */
};

/* New modules are at the list's end. If some have gone again, old ones are rebound to no effect. */
static void rebind_new_modules(void *pointer)
{
    const struct round *round = pointer;
    struct ht_module_counts counts = ht_modules_count();
    const struct link_map *first = ht_first_module();

    if (counts.loaded != round->loaded || counts.loaded == seen_loaded)
        return;
    while (first->l_next)
        first = first->l_next;
    for (uint64_t count = seen_loaded + 1; count < counts.loaded && first->l_prev; count++)
        first = first->l_prev;

    HT_EACH_MODULE (module, first) {
        if (opening.deep && counts.unloaded == opening.unloaded)
            ht_scope_mark_deep(module);
        if (ht_rebind(module) && !round->in_time && !ht_modules_came_late())
            ht_warn("%.120s was linked without the C start files; calls that it made before the "
                    "program's next dlsym are not traced",
                    ht_elf_name(module));
    }
    opening.deep = false;
    seen_loaded = counts.loaded;
}

/* A libc function that we call may start a sanitizer, which looks up names, and so comes here. */
static void rebind_all_new(bool in_time)
{
    static __thread bool busy __attribute__((tls_model("initial-exec")));

    if (busy)
        return;
    busy = true;
    for (uint64_t loaded; (loaded = ht_modules_count().loaded) != seen_loaded;) {
        /* dladdr waits for another thread's dlopen, whose modules may not be relocated yet. */
        HT_NEXT(dladdr)(&loaded, &(Dl_info){0});
        ht_with_modules(rebind_new_modules, &(struct round){loaded, in_time});
    }
    busy = false;
}

static void start_watching(void *unused)
{
    const struct link_map *first = ht_first_module();

    (void)unused;
    ht_modules_survey();
    while (!ht_module_is_ours(first))
        first = first->l_next;

    /* Our own samplers have this code in their executables, and trace nothing. */
    watching = first->l_ld == _DYNAMIC && first != ht_first_module() && !ht_modules_came_late();
    if (watching)
        ht_rebind_hide(ht_first_module(), "__gmon_start__");
}

/*
 * The C start files have each module call this weak name, gprof's, before its constructors. By
 * then the loader has relocated the module and all that came with it. libc may not have started.
 * A program built for gprof defines the name too, but does not need libraries to call it.
 */
HT_EXPORT void __gmon_start__(void); /* NOLINT(bugprone-reserved-identifier) */
void __gmon_start__(void)            /* NOLINT(bugprone-reserved-identifier) */
{
    static bool started;
    int saved = errno;

    if (!started) {
        started = true;
#ifdef HT_ADDRESS_SANITIZER
        void __asan_init(void); /* NOLINT(bugprone-reserved-identifier) */
        __asan_init();          /* our own checked code is about to run, before any constructor */
#endif
        ht_with_modules(start_watching, NULL);
    }
    if (watching)
        rebind_all_new(true);
    errno = saved;
}

void (*_Atomic ht_loader_watcher)(void);

void ht_loader_settle(void)
{
    void (*watcher)(void) = ht_loader_watcher;

    if (watcher)
        watcher();
    if (watching)
        HT_KEEPING_ERRNO(rebind_all_new(false));
}

void ht_loader_catch_up(void)
{
    ht_process.session.page->loaded_late = 1;
    watching = true;
    rebind_all_new(false);
}

static void forget_addresses(void *unused)
{
    (void)unused;
    ht_process_notice_fork();
    ht_scope_forget();
    ht_units_rebind();
    ht_runtime_uses_forget();
    ht_routes_unbind();
    ht_unmodelled_forget();
    ht_sites_forget();
}

HT_EXPORT int dlclose(void *handle)
{
    ht_process_start();
    ht_loader_settle();
    HT_KEEPING_ERRNO(ht_process_drain());

    uint64_t unloaded = ht_modules_count().unloaded;
    int result = HT_NEXT(dlclose)(handle);
    if (ht_modules_count().unloaded != unloaded)
        ht_with_modules(forget_addresses, NULL);
    return result;
}
