/*
 * Which definition the loader would give a library that was opened by dlopen. It searches the
 * global scope, and then the local one: what was opened, and all that this needs. RTLD_DEEPBIND
 * turns that order round. `version` is as for ht_elf_entry.
 */
#ifndef HT_CAPTURE_SCOPE_H
#define HT_CAPTURE_SCOPE_H

#include "capture/modules.h"

/* What a lazy slot would be bound to now, or NULL. Must not be called inside ht_with_modules. */
void *ht_scope_bind(const struct link_map *importer, const char *name, const char *version);

/* Everything below needs ht_with_modules. */

/* Searches a module and its dependencies, breadth first. */
struct ht_definition ht_find_among_needed(const struct link_map *module, const char *name,
                                          const char *version);

/* Searches the local scopes that a module is in. */
struct ht_definition ht_find_locally(const struct link_map *module, const char *name,
                                     const char *version);

void ht_scope_mark_deep(const struct link_map *module);
bool ht_scope_is_deep(const struct link_map *module);

/* Drops what is known of modules that have been unloaded. */
void ht_scope_forget(void);

#endif
