/* Rewriting a module's imports. */
#include "capture/rebind.h"

#include "capture/process.h"
#include "capture/route.h"
#include "capture/scope.h"
#include "capture/unmodelled.h"
#include "session/sys.h"
#include "session/text.h"

#include <sys/auxv.h>
#include <sys/mman.h>

struct patcher {
    const struct link_map *module;
    struct ht_extent extent;
    uintptr_t start, end; /* the read-only pages that are writable for now */
    int protection;       /* what those get back */
    bool deep, changed;
    bool misses_us; /* the loader does not show it our exports */
};

static struct patcher patcher_for(const struct link_map *module)
{
    struct patcher patcher = {.module = module, .deep = ht_scope_is_deep(module)};

    patcher.misses_us = patcher.deep || ht_modules_came_late();
    ht_module_at((uintptr_t)module->l_ld, &patcher.extent);
    return patcher;
}

static void protect_again(struct patcher *patcher)
{
    if (patcher->end)
        HT_SYS(mprotect, patcher->start, patcher->end - patcher->start, patcher->protection);
    patcher->start = patcher->end = 0;
}

static bool make_writable(struct patcher *patcher, uintptr_t address)
{
    const ElfW(Phdr) *headers = patcher->extent.headers;
    uintptr_t page = getauxval(AT_PAGESZ);

    for (const ElfW(Phdr) *h = headers; h < headers + patcher->extent.header_count; h++) {
        /* The loader rounds the end of the RELRO segment down. */
        bool relro = h->p_type == PT_GNU_RELRO;
        uintptr_t first = patcher->module->l_addr + h->p_vaddr, start = first & -page;
        uintptr_t end = (first + h->p_memsz + (relro ? 0 : page - 1)) & -page;

        if (!(relro || (h->p_type == PT_LOAD && !(h->p_flags & PF_W))) || address < start ||
            address >= end || start == patcher->start)
            continue;
        protect_again(patcher);
        patcher->protection = PROT_READ | (!relro && h->p_flags & PF_X ? PROT_EXEC : 0);
        if (HT_SYS(mprotect, start, end - start, patcher->protection | PROT_WRITE) < 0) {
            ht_warn("%.120s cannot be written to in memory; some of its calls are not traced",
                    ht_elf_name(patcher->module));
            return false;
        }
        patcher->start = start;
        patcher->end = end;
    }
    return true;
}

static void store(struct patcher *patcher, void *word, void *value)
{
    if (make_writable(patcher, (uintptr_t)word))
        __builtin_memcpy(word, &value, sizeof value);
}

/* A slot that is bound lazily points into its own module's procedure linkage table until then. */
static bool is_unbound(const struct patcher *patcher, const struct ht_import *import)
{
    uintptr_t value = (uintptr_t)*import->word;

    return import->kind == HT_IMPORT_CALL && value >= patcher->extent.start &&
           value < patcher->extent.end &&
           (import->symbol->st_shndx == SHN_UNDEF ||
            value != patcher->module->l_addr + import->symbol->st_value);
}

/* What the import is or will be bound to. NULL for a lazy slot whose target is still open. */
static void *target_of(const struct patcher *patcher, const struct ht_import *import)
{
    const struct link_map *module = patcher->module;

    if (!is_unbound(patcher, import))
        return *import->word;

    const char *version = ht_elf_import_version(module, import);
    void *local = patcher->deep ? ht_find_locally(module, import->name, version).address : NULL;
    return local ? local : ht_find_at_start(ht_first_module(), import->name, version).address;
}

/* The loader does not show our exports to a deep-bound module, nor to any if we came late. */
static void bind_to_us(struct patcher *patcher, const struct ht_import *import, bool is_tool)
{
    if (!is_tool && ht_modules_came_late() &&
        !ht_list_matches("dlsym dlvsym dlopen dlclose dladdr dladdr1", import->name))
        return;

    void *ours = ht_route_export(import->name);
    if (!ours || *import->word == ours)
        return;

    /* A function of the module's own that is named like one of libc's stays. */
    const struct link_map *definer = ht_module_at((uintptr_t)target_of(patcher, import), NULL);
    if (is_tool || ht_module_came_with_program(definer))
        store(patcher, import->word, ours);
}

struct copying {
    const struct link_map *library;
    void **word, *stub;
};

/* A program has its own copy of each library variable that it names, made before we came. */
static bool update_copy(const struct ht_import *import, void *pointer)
{
    const struct copying *copying = pointer;
    void *original =
        import->kind == HT_IMPORT_COPY ? ht_elf_symbol(copying->library, import->name) : NULL;
    uintptr_t offset = (uintptr_t)copying->word - (uintptr_t)original;

    if (!original || offset >= import->symbol->st_size)
        return false;

    struct patcher patcher = patcher_for(ht_first_module());
    void **copy = (void **)((char *)import->word + offset);
    if (*copy == *copying->word)
        store(&patcher, copy, copying->stub);
    protect_again(&patcher);
    return true;
}

/* A runtime's calls to itself are not recorded, except those of its Fortran bindings. */
static bool is_wanted(const struct ht_symbol *symbol, const struct link_map *module)
{
    if (ht_process_leaves_out(symbol->apis))
        return false;
    for (unsigned unit = 0; unit < ht_unit_count; unit++) {
        if (symbol->apis >> ht_unit_infos[unit].api & 1 && ht_units[unit]->fortran_entry)
            return true;
    }
    return !ht_runtime_owns(symbol, module);
}

/* A module that has been running may have put another value in a variable. */
static bool is_as_bound(const struct patcher *patcher, const struct ht_import *import)
{
    const struct link_map *definer = ht_module_at((uintptr_t)*import->word, NULL);
    const char *version = ht_elf_import_version(patcher->module, import);

    return definer && ht_elf_symbol_in(definer, import->name, version) == *import->word;
}

/* What to put in the place of an import that a model has. It may be what is there. */
static void *traced_stub(const struct patcher *patcher, const struct ht_import *import,
                         const struct ht_symbol *symbol)
{
    void *real = target_of(patcher, import);
    void *stub = real ? ht_route_import(symbol, real)
                      : ht_route_import_lazily(symbol, patcher->module, import);

    return stub == real ? *import->word : stub;
}

/* The same for one that no model has. */
static void *unmodelled_stub(const struct patcher *patcher, const struct ht_import *import)
{
    uint64_t apis = ht_unmodelled_apis(import->name, patcher->module);

    if (!apis)
        return *import->word;
    return is_unbound(patcher, import)
               ? ht_unmodelled_import_lazily(import->name, apis, import->word)
               : ht_unmodelled_import(import->name, apis, *import->word);
}

static bool rebind_import(const struct ht_import *import, void *pointer)
{
    struct patcher *patcher = pointer;
    const struct ht_symbol *symbol = ht_symbol_find(import->name);
    bool is_tool = symbol && symbol->kind == HT_SYMBOL_TOOL;

    if (import->kind == HT_IMPORT_COPY)
        return false;
    if (is_tool || (!symbol && !ht_unmodelled_may_be(import->name))) {
        if (patcher->misses_us)
            bind_to_us(patcher, import, is_tool);
        return false;
    }
    if (!*import->word || (symbol && !is_wanted(symbol, patcher->module)) ||
        (import->kind == HT_IMPORT_DATA && !is_as_bound(patcher, import)))
        return false;

    void *stub = symbol ? traced_stub(patcher, import, symbol) : unmodelled_stub(patcher, import);
    if (stub == *import->word)
        return false;
    if (import->kind == HT_IMPORT_DATA && patcher->module != ht_first_module())
        ht_elf_each_import(ht_first_module(), update_copy,
                           &(struct copying){patcher->module, import->word, stub});
    store(patcher, import->word, stub);
    patcher->changed = true;
    return false;
}

bool ht_rebind(const struct link_map *module)
{
    if (ht_module_is_ours(module))
        return false;

    struct patcher patcher = patcher_for(module);
    ht_elf_each_import(module, rebind_import, &patcher);
    protect_again(&patcher);
    return patcher.changed;
}

void *ht_rebind_target(const struct link_map *module, const struct ht_import *import)
{
    struct patcher patcher = patcher_for(module);
    void *target = target_of(&patcher, import);

    return target ? target
                  : ht_find_locally(module, import->name, ht_elf_import_version(module, import))
                        .address;
}

void ht_rebind_import(const struct link_map *module, const struct ht_import *import, void *ours)
{
    struct patcher patcher = patcher_for(module);

    store(&patcher, import->word, ours);
    protect_again(&patcher);
}

/* The loader takes a symbol with no value for no definition. */
void ht_rebind_hide(const struct link_map *module, const char *name)
{
    const ElfW(Sym) *symbol = ht_elf_entry(module, name, NULL);

    if (symbol) {
        struct patcher patcher = patcher_for(module);

        store(&patcher, (void *)&symbol->st_value, NULL);
        protect_again(&patcher);
    }
}
