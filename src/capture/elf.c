/* Symbol tables and relocations of loaded modules. Calls nothing that a sanitizer intercepts. */
#include "capture/elf.h"

#include "session/text.h"

#include <sys/auxv.h>

#define VERSION_HIDDEN 0x8000

static const ElfW(Dyn) * entry(const struct link_map *module, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *at = module->l_ld; at && at->d_tag != DT_NULL; at++) {
        if (at->d_tag == tag)
            return at;
    }
    return NULL;
}

static const void *table(const struct link_map *module, ElfW(Sxword) tag)
{
    const ElfW(Dyn) *found = entry(module, tag);

    if (!found)
        return NULL;

    /* glibc relocates these in place, unless the section is read-only as the vDSO's is. */
    uintptr_t address = found->d_un.d_ptr;
    return (const void *)(address < module->l_addr ? address + module->l_addr : address);
}

static void *definition(const struct link_map *module, uint32_t index, const char *name)
{
    const ElfW(Sym) *symbol = (const ElfW(Sym) *)table(module, DT_SYMTAB) + index;
    const ElfW(Half) *versions = table(module, DT_VERSYM);
    const char *strings = table(module, DT_STRTAB);

    if (symbol->st_shndx == SHN_UNDEF || (versions && versions[index] & VERSION_HIDDEN) ||
        ht_compare(strings + symbol->st_name, name) != 0)
        return NULL;

    void *address = (void *)(module->l_addr + symbol->st_value);
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        return ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP));
    return address;
}

static void *find_by_gnu_hash(const struct link_map *module, const uint32_t *header,
                              const char *name)
{
    const uint32_t *buckets = header + 4 + header[2] * (sizeof(ElfW(Addr)) / sizeof *header);
    const uint32_t *chain = buckets + header[0];
    uint32_t first = header[1];
    uint32_t hash = 5381;
    void *found = NULL;

    for (const char *c = name; *c; c++)
        hash = hash * 33 + (uint8_t)*c;
    for (uint32_t i = header[0] ? buckets[hash % header[0]] : 0; i && i >= first && !found; i++) {
        if ((chain[i - first] | 1) == (hash | 1))
            found = definition(module, i, name);
        if (chain[i - first] & 1)
            break;
    }
    return found;
}

static void *find_by_sysv_hash(const struct link_map *module, const uint32_t *header,
                               const char *name)
{
    const uint32_t *buckets = header + 2;
    const uint32_t *chain = buckets + header[0];
    uint32_t hash = 0;
    void *found = NULL;

    for (const char *c = name; *c; c++) {
        hash = (hash << 4) + (uint8_t)*c;
        hash = (hash ^ (hash >> 24 & 0xF0)) & 0x0FFFFFFF;
    }
    for (uint32_t i = header[0] ? buckets[hash % header[0]] : 0; i && !found; i = chain[i])
        found = definition(module, i, name);
    return found;
}

void *ht_elf_symbol(const struct link_map *module, const char *name)
{
    const uint32_t *header = table(module, DT_GNU_HASH);

    if (header)
        return find_by_gnu_hash(module, header, name);
    header = table(module, DT_HASH);
    return header ? find_by_sysv_hash(module, header, name) : NULL;
}

const char *ht_elf_name(const struct link_map *module)
{
    const ElfW(Dyn) *soname = entry(module, DT_SONAME);

    return soname ? (const char *)table(module, DT_STRTAB) + soname->d_un.d_val
                  : ht_base_name(module->l_name);
}

bool ht_elf_needs(const struct link_map *module, const struct link_map *library)
{
    const char *strings = table(module, DT_STRTAB);
    const char *name = ht_elf_name(library);

    for (const ElfW(Dyn) *at = module->l_ld; at && at->d_tag != DT_NULL; at++) {
        if (at->d_tag == DT_NEEDED && ht_compare(ht_base_name(strings + at->d_un.d_val), name) == 0)
            return true;
    }
    return false;
}

bool ht_elf_each_import(const struct link_map *module, ht_import_visitor *visit, void *context)
{
    static const ElfW(Sxword) tables[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    const ElfW(Sym) *symbols = table(module, DT_SYMTAB);
    const char *strings = table(module, DT_STRTAB);

    for (size_t t = 0; t < HT_COUNT(tables); t++) {
        const ElfW(Rela) *relocations = table(module, tables[t][0]);
        const ElfW(Dyn) *size = entry(module, tables[t][1]);

        for (size_t i = 0; relocations && size && i < size->d_un.d_val / sizeof *relocations; i++) {
            const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
            void **word = (void **)(module->l_addr + relocations[i].r_offset);

            if (symbol != symbols && !relocations[i].r_addend &&
                visit(strings + symbol->st_name, word, context))
                return true;
        }
    }
    return false;
}

void ht_elf_each_weak(const struct link_map *module,
                      void (*visit)(const struct link_map *module, const char *name))
{
    const ElfW(Sym) *symbols = table(module, DT_SYMTAB);
    const uint32_t *gnu = table(module, DT_GNU_HASH), *sysv = table(module, DT_HASH);

    /* The second word of either counts symbols: those that are not hashed, or all. */
    for (uint32_t i = 1; (gnu || sysv) && i < (gnu ? gnu : sysv)[1]; i++) {
        if (symbols[i].st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbols[i].st_info) == STB_WEAK)
            visit(module, (const char *)table(module, DT_STRTAB) + symbols[i].st_name);
    }
}

static bool is_named(const char *name, void **word, void *wanted)
{
    (void)word;
    return ht_compare(name, wanted) == 0;
}

bool ht_elf_imports(const struct link_map *module, const char *name)
{
    return ht_elf_each_import(module, is_named, (void *)name);
}
