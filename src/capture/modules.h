/* The loaded modules, and which definition of a symbol a caller would have reached without us. */
#ifndef HT_CAPTURE_MODULES_H
#define HT_CAPTURE_MODULES_H

#include "capture/elf.h"

#define HT_EACH_MODULE(module, first)                                                              \
    for (const struct link_map *module = (first); module; module = module->l_next) /* NOLINT */

struct ht_definition {
    void *address; /* NULL when there is none */
    const struct link_map *module;
};

struct ht_extent {
    uintptr_t start, end;
    const ElfW(Phdr) * headers;
    size_t header_count;
};

/* The next definition of a libc function that we interpose, kept in `cache`. Callable at any time.
 */
void *ht_next(const char *name, void *_Atomic *cache);
#define HT_NEXT(name)                                                                              \
    ({                                                                                             \
        static void *_Atomic cache;                                                                \
        (__typeof__(&(name)))ht_next(#name, &cache);                                               \
    })

/* Notes which modules came with the program: they are in the global scope, and stay. */
void ht_modules_start(void);

/* Whether we were not preloaded, so that the loader binds nothing to our exports. */
bool ht_modules_came_late(void);

/* How many modules have ever been unloaded. */
uint64_t ht_modules_unloaded(void);

/* Calls `work` with signals blocked while no module can be added or removed. */
void ht_with_modules(void (*work)(void *context), void *context);

/* Everything below needs ht_with_modules. */

const struct link_map *ht_first_module(void);
const struct link_map *ht_module_at(uintptr_t address, struct ht_extent *extent);
bool ht_module_is_ours(const struct link_map *module);
bool ht_module_came_with_program(const struct link_map *module);

/* Whether the loader searches `module` after our exports, as it does all but the program. */
bool ht_module_is_behind_us(const struct link_map *module);

struct ht_definition ht_find_from(const struct link_map *first, const char *name);
struct ht_definition ht_find_next(const char *name);

/* Searches a module and its dependencies, breadth first. */
struct ht_definition ht_find_in_scope(const struct link_map *module, const char *name);

/*
 * The definition that `caller` would have been bound to. When several copies of a runtime are
 * loaded and only the loader knows which is global, sets `unsure`: the caller should leave
 * ht_with_modules, ask dlsym, and tell ht_modules_settle.
 */
struct ht_definition ht_find_for(const struct link_map *caller, const char *name, bool *unsure);
void ht_modules_settle(const struct link_map *caller, const struct link_map *runtime);
void ht_modules_unsettle(void);

#endif
