/*
 * AddressSanitizer's shared runtime refuses to start unless dl_iterate_phdr lists it before any
 * other library. Where that runtime is loaded, ours are listed last, so that the check comes out as
 * it would without us. The runtime's options are no way round: they are the program's to set.
 */
#include "capture/modules.h"

typedef int visitor(struct dl_phdr_info *info, size_t size, void *context);

struct pass {
    visitor *visit;
    void *context;
    bool ours; /* whether this pass lists our libraries, or all others */
};

static int visit_some(struct dl_phdr_info *info, size_t size, void *pointer)
{
    const struct pass *pass = pointer;
    const struct link_map *module = ht_first_module();

    while (module && module->l_name != info->dlpi_name)
        module = module->l_next;
    return ht_module_is_ours(module) == pass->ours ? pass->visit(info, size, pass->context) : 0;
}

/* No lock: a runtime that starts at all lies before libc, and nothing there is ever unloaded. */
static bool has_address_sanitizer(void)
{
    static _Atomic int known; /* 1 if so, -1 if not */

    if (!known) {
        const struct link_map *module = ht_first_module()->l_next;

        while (module && !ht_elf_entry(module, "gnu_get_libc_version", NULL) &&
               !ht_elf_entry(module, "__asan_init", NULL))
            module = module->l_next;
        known = module && ht_elf_entry(module, "__asan_init", NULL) ? 1 : -1;
    }
    return known > 0;
}

HT_EXPORT int dl_iterate_phdr(visitor *visit, void *context)
{
    if (!has_address_sanitizer())
        return HT_NEXT(dl_iterate_phdr)(visit, context);

    int result = HT_NEXT(dl_iterate_phdr)(visit_some, &(struct pass){visit, context, false});
    return result ? result
                  : HT_NEXT(dl_iterate_phdr)(visit_some, &(struct pass){visit, context, true});
}
