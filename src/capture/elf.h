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

/*
 * The definition that the loader would take for a reference to `version`, or NULL. A reference with
 * no version is "", and gets the oldest. NULL asks for the default, as dlsym does.
 */
const ElfW(Sym) *
    ht_elf_entry(const struct link_map *module, const char *name, const char *version);
void *ht_elf_symbol_in(const struct link_map *module, const char *name, const char *version);

/* The module's soname, or else its file's name. */
const char *ht_elf_name(const struct link_map *module);

/* Whether `module` names `library` as a dependency. */
bool ht_elf_needs(const struct link_map *module, const struct link_map *library);

/* A place that the loader fills from a symbol. */
struct ht_import {
    const char *name;
    const ElfW(Sym) * symbol;
    void **word;
    enum {
        HT_IMPORT_CALL,    /* a slot of the procedure linkage table, which may be bound lazily */
        HT_IMPORT_ADDRESS, /* a slot of the global offset table */
        HT_IMPORT_DATA,    /* a pointer among the module's variables */
        HT_IMPORT_COPY,    /* the program's own copy of a library's variable */
    } kind;
};

/* Calls `visit` for each import, until it says true. */
typedef bool ht_import_visitor(const struct ht_import *import, void *context);
bool ht_elf_each_import(const struct link_map *module, ht_import_visitor *visit, void *context);

/* The version that the import was linked to, or "". */
const char *ht_elf_import_version(const struct link_map *module, const struct ht_import *import);

bool ht_elf_imports(const struct link_map *module, const char *name);

#endif
