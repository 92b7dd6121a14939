/* Symbol tables and relocations of loaded modules. Calls nothing that a sanitizer intercepts. */
#include "capture/elf.h"

#include "session/text.h"

#include <sys/auxv.h>

#define VERSION_HIDDEN 0x8000
#define OLDEST_VERSION (VER_NDX_GLOBAL + 1)

#if defined(__x86_64__)
#define RELOCATION(kind) R_X86_64_##kind
#define RELOCATION_WORD R_X86_64_64
#elif defined(__aarch64__)
#define RELOCATION(kind) R_AARCH64_##kind
#define RELOCATION_WORD R_AARCH64_ABS64
#endif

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

/* The name of the version that a module defines or needs under a number, or "". */
static const char *version_name(const struct link_map *module, unsigned number)
{
    const char *strings = table(module, DT_STRTAB);

    if (number < OLDEST_VERSION)
        return "";

    /* Unlike the other tables' addresses, glibc leaves these two as they are in the file. */
    const ElfW(Dyn) *defined = entry(module, DT_VERDEF), *needed = entry(module, DT_VERNEED);
    for (uintptr_t at = defined ? module->l_addr + defined->d_un.d_ptr : 0; at;) {
        const ElfW(Verdef) *version = (const void *)at;

        if (version->vd_ndx == number)
            return strings + ((const ElfW(Verdaux) *)(at + version->vd_aux))->vda_name;
        at = version->vd_next ? at + version->vd_next : 0;
    }
    for (uintptr_t at = needed ? module->l_addr + needed->d_un.d_ptr : 0; at;) {
        const ElfW(Verneed) *file = (const void *)at;
        uintptr_t item = at + file->vn_aux;

        for (unsigned i = 0; i < file->vn_cnt; i++) {
            const ElfW(Vernaux) *version = (const void *)item;

            if ((version->vna_other & ~VERSION_HIDDEN) == number)
                return strings + version->vna_name;
            item += version->vna_next;
        }
        at = file->vn_next ? at + file->vn_next : 0;
    }
    return "";
}

struct search {
    const struct link_map *module;
    const char *name, *version;
    const ElfW(Sym) * found;
};

/* Returns true once no better match can follow. The rules are those of glibc's check_match. */
static bool consider(struct search *search, uint32_t index)
{
    const struct link_map *module = search->module;
    const ElfW(Sym) *symbol = (const ElfW(Sym) *)table(module, DT_SYMTAB) + index;
    const ElfW(Half) *versions = table(module, DT_VERSYM);
    const char *strings = table(module, DT_STRTAB);

    if (symbol->st_shndx == SHN_UNDEF || ht_compare(strings + symbol->st_name, search->name) != 0)
        return false;

    unsigned number = versions ? versions[index] & ~VERSION_HIDDEN : VER_NDX_GLOBAL;
    bool is_default = !versions || !(versions[index] & VERSION_HIDDEN), best;
    if (search->version && !search->version[0])
        best = number <= OLDEST_VERSION;
    else if (!search->version || number < OLDEST_VERSION)
        best = is_default;
    else
        best = ht_compare(version_name(module, number), search->version) == 0;
    if (best || (is_default && search->version && !search->version[0]))
        search->found = symbol;
    return best;
}

static void find_by_gnu_hash(struct search *search, const uint32_t *header)
{
    const uint32_t *buckets = header + 4 + header[2] * (sizeof(ElfW(Addr)) / sizeof *header);
    const uint32_t *chain = buckets + header[0];
    uint32_t first = header[1];
    uint32_t hash = 5381;

    for (const char *c = search->name; *c; c++)
        hash = hash * 33 + (uint8_t)*c;
    for (uint32_t i = header[0] ? buckets[hash % header[0]] : 0; i && i >= first; i++) {
        if (((chain[i - first] | 1) == (hash | 1) && consider(search, i)) || chain[i - first] & 1)
            break;
    }
}

static void find_by_sysv_hash(struct search *search, const uint32_t *header)
{
    const uint32_t *buckets = header + 2;
    const uint32_t *chain = buckets + header[0];
    uint32_t hash = 0;

    for (const char *c = search->name; *c; c++) {
        hash = (hash << 4) + (uint8_t)*c;
        hash = (hash ^ (hash >> 24 & 0xF0)) & 0x0FFFFFFF;
    }
    for (uint32_t i = header[0] ? buckets[hash % header[0]] : 0; i && !consider(search, i);)
        i = chain[i];
}

const ElfW(Sym) * ht_elf_entry(const struct link_map *module, const char *name, const char *version)
{
    struct search search = {module, name, version, NULL};
    const uint32_t *header = table(module, DT_GNU_HASH);

    if (header)
        find_by_gnu_hash(&search, header);
    else if ((header = table(module, DT_HASH)))
        find_by_sysv_hash(&search, header);
    return search.found;
}

void *ht_elf_symbol_in(const struct link_map *module, const char *name, const char *version)
{
    const ElfW(Sym) *symbol = ht_elf_entry(module, name, version);
    void *address = symbol ? (void *)(module->l_addr + symbol->st_value) : NULL;

    if (symbol && ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        return ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP));
    return address;
}

void *ht_elf_symbol(const struct link_map *module, const char *name)
{
    return ht_elf_symbol_in(module, name, NULL);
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

static bool classify(const ElfW(Rela) * relocation, struct ht_import *import)
{
    switch (ELF64_R_TYPE(relocation->r_info)) {
    case RELOCATION(JUMP_SLOT):
        import->kind = HT_IMPORT_CALL;
        return true;
    case RELOCATION(GLOB_DAT):
        import->kind = HT_IMPORT_ADDRESS;
        return true;
    case RELOCATION(COPY):
        import->kind = HT_IMPORT_COPY;
        return true;
    case RELOCATION_WORD:
        import->kind = HT_IMPORT_DATA;
        return !relocation->r_addend;
    default:
        return false;
    }
}

bool ht_elf_each_import(const struct link_map *module, ht_import_visitor *visit, void *context)
{
    static const ElfW(Sxword) tables[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    const ElfW(Sym) *symbols = table(module, DT_SYMTAB);
    const char *strings = table(module, DT_STRTAB);

    for (size_t t = 0; t < HT_COUNT(tables); t++) {
        const ElfW(Rela) *relocations = table(module, tables[t][0]);
        const ElfW(Dyn) *size = entry(module, tables[t][1]);
        size_t count = relocations && size ? size->d_un.d_val / sizeof *relocations : 0;

        /* Most relocations have no symbol. The linker puts those first, and counts them. */
        const ElfW(Dyn) *plain = tables[t][0] == DT_RELA ? entry(module, DT_RELACOUNT) : NULL;
        for (size_t i = plain ? plain->d_un.d_val : 0; i < count; i++) {
            struct ht_import import = {
                .symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)],
                .word = (void **)(module->l_addr + relocations[i].r_offset),
            };

            if (import.symbol == symbols || !classify(&relocations[i], &import))
                continue;
            import.name = strings + import.symbol->st_name;
            if (visit(&import, context))
                return true;
        }
    }
    return false;
}

const char *ht_elf_import_version(const struct link_map *module, const struct ht_import *import)
{
    const ElfW(Half) *versions = table(module, DT_VERSYM);
    size_t index = (size_t)(import->symbol - (const ElfW(Sym) *)table(module, DT_SYMTAB));

    return versions ? version_name(module, versions[index] & ~VERSION_HIDDEN) : "";
}

static bool is_named(const struct ht_import *import, void *wanted)
{
    return ht_compare(import->name, wanted) == 0;
}

bool ht_elf_imports(const struct link_map *module, const char *name)
{
    return ht_elf_each_import(module, is_named, (void *)name);
}
