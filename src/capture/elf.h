/*
 * Reading a loaded module's dynamic section. Unlike dlsym this takes no lock, allocates nothing and
 * leaves dlerror() alone. The caller keeps the module from being unloaded.
 */
#ifndef HT_CAPTURE_ELF_H
#define HT_CAPTURE_ELF_H

#include "schema/base.h"

#include <link.h>

/* The default version of a symbol that the module defines, or NULL. */
void *ht_elf_symbol(const struct link_map *module, const char *name);

/* The module's soname, or else its file's name. */
const char *ht_elf_name(const struct link_map *module);

/* Whether `module` names `library` as a dependency. */
bool ht_elf_needs(const struct link_map *module, const struct link_map *library);

/* Calls `visit` for each word that the loader fills with a symbol's address, until it says true. */
typedef bool ht_import_visitor(const char *name, void **word, void *context);
bool ht_elf_each_import(const struct link_map *module, ht_import_visitor *visit, void *context);

/* Calls `visit` with each name that the module refers to weakly and does not define. */
void ht_elf_each_weak(const struct link_map *module,
                      void (*visit)(const struct link_map *module, const char *name));

bool ht_elf_imports(const struct link_map *module, const char *name);

#endif
