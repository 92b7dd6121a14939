/* Rewriting a module's global offset table. */
#include "capture/rebind.h"

#include "capture/modules.h"
#include "capture/route.h"
#include "session/sys.h"
#include "session/text.h"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/mman.h>

struct rebinding {
    const struct link_map *module;
    bool changed;
};

/* Whether the loader has made the page read-only. It rounds the end of the segment down. */
static bool is_protected(const struct link_map *module, uintptr_t page, uintptr_t page_size)
{
    struct ht_extent extent = {0};

    ht_module_at(page, &extent);
    for (const ElfW(Phdr) *h = extent.headers; h < extent.headers + extent.header_count; h++) {
        uintptr_t start = module->l_addr + h->p_vaddr;

        if (h->p_type == PT_GNU_RELRO && page + page_size > start &&
            page + page_size <= start + h->p_memsz)
            return true;
    }
    return false;
}

static void store(const struct link_map *module, void **word, void *value)
{
    uintptr_t size = getauxval(AT_PAGESZ);
    uintptr_t page = (uintptr_t)word & ~(size - 1);
    bool protected = is_protected(module, page, size);

    if (protected && HT_SYS(mprotect, page, size, PROT_READ | PROT_WRITE) < 0)
        return;
    *word = value;
    if (protected)
        HT_SYS(mprotect, page, size, PROT_READ);
}

static const struct {
    const char *name;
    void *ours;
} loader_functions[] = {
    {"dlsym", dlsym}, {"dlvsym", dlvsym}, {"dlopen", dlopen}, {"dlclose", dlclose}};

static bool rebind_word(const char *name, void **word, void *pointer)
{
    struct rebinding *rebinding = pointer;
    const struct link_map *module = rebinding->module;
    const struct ht_symbol *symbol = ht_symbol_find(name);

    for (size_t i = 0; i < (ht_modules_came_late() ? HT_COUNT(loader_functions) : 1); i++) {
        if (ht_compare(name, loader_functions[i].name) == 0 && *word != loader_functions[i].ours)
            store(module, word, loader_functions[i].ours);
    }
    if (symbol && symbol->kind == HT_SYMBOL_TOOL && ht_route_export(name)) {
        store(module, word, ht_route_export(name));
        return false;
    }
    if (!symbol || !*word || ht_runtime_owns(symbol, module))
        return false;

    /* A word that is bound lazily still points into its own module. */
    bool unbound = ht_module_at((uintptr_t)*word, NULL) == module;
    void *real = !unbound                 ? *word
                 : ht_modules_came_late() ? ht_find_for(module, name, &(bool){false}).address
                                          : ht_find_in_scope(module, name).address;
    void *stub = ht_route_wrap(name, real);
    if (stub != real) {
        store(module, word, stub);
        rebinding->changed = true;
    }
    return false;
}

bool ht_rebind(const struct link_map *module)
{
    struct rebinding rebinding = {module, false};

    if (!ht_module_is_ours(module))
        ht_elf_each_import(module, rebind_word, &rebinding);
    return rebinding.changed;
}

struct weak {
    const struct link_map *module;
    const char *name;
};

static bool unbind_word(const char *name, void **word, void *pointer)
{
    const struct weak *weak = pointer;

    if (name == weak->name && ht_module_is_ours(ht_module_at((uintptr_t)*word, NULL)))
        store(weak->module, word, NULL);
    return false;
}

static void unbind_if_absent(const struct link_map *module, const char *name)
{
    const struct ht_symbol *symbol = ht_symbol_find(name);

    if (symbol && symbol->kind != HT_SYMBOL_TOOL && !ht_find_from(ht_first_module(), name).address)
        ht_elf_each_import(module, unbind_word, &(struct weak){module, name});
}

void ht_unbind_weak(void *unused)
{
    (void)unused;
    HT_EACH_MODULE (module, ht_first_module())
        ht_elf_each_weak(module, unbind_if_absent);
}
