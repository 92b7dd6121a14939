/* The loaded modules, in the order of their loading. */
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
void ht_modules_survey(void);

/* Does that if it is not yet done, and makes ht_with_modules safe across fork. Needs libc ready. */
void ht_modules_start(void);

/* Whether we were not preloaded, so that the loader binds nothing to our exports. */
bool ht_modules_came_late(void);

bool ht_modules_under_valgrind(void);

/* How many modules have ever been loaded and unloaded. */
struct ht_module_counts {
    uint64_t loaded, unloaded;
};
struct ht_module_counts ht_modules_count(void);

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

/* Searches the modules that came with the program. `version` is as for ht_elf_entry. */
struct ht_definition ht_find_at_start(const struct link_map *first, const char *name,
                                      const char *version);

#endif
