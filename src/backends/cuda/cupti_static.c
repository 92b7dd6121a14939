/* Noticing a statically linked CUPTI, which would be refused the driver if we had it. */
#include "backends/cuda/cupti_parts.h"
#include "capture/modules.h"
#include "session/text.h"

#include <sys/stat.h>

/* Whoever traces with CUPTI calls one of these. */
#define SUBSCRIBE "cuptiSubscribe"
#define ENABLE "cuptiActivityEnable"

static void find_exported(void *found)
{
    HT_EACH_MODULE (module, ht_first_module()) {
        /* A library that only forwards to a shared CUPTI lacks CUPTI's entry point for NVTX. */
        if (!ht_starts_with(ht_elf_name(module), "libcupti") && !ht_module_is_ours(module) &&
            ht_elf_symbol(module, SUBSCRIBE) && ht_elf_symbol(module, "InitializeInjectionNvtx2"))
            *(bool *)found = true;
    }
}

static bool is_within(const ElfW(Shdr) * section, size_t size)
{
    return section->sh_offset <= size && section->sh_size <= size - section->sh_offset;
}

static bool is_named(const char *names, size_t size, size_t offset, const char *name)
{
    return offset < size && size - offset > strlen(name) &&
           memcmp(names + offset, name, strlen(name) + 1) == 0;
}

static bool table_defines_cupti(const char *file, const ElfW(Shdr) * table,
                                const ElfW(Shdr) * strings)
{
    const ElfW(Sym) *symbols = (const ElfW(Sym) *)(file + table->sh_offset);
    const char *names = file + strings->sh_offset;

    for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++) {
        if (symbols[i].st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC &&
            (is_named(names, strings->sh_size, symbols[i].st_name, SUBSCRIBE) ||
             is_named(names, strings->sh_size, symbols[i].st_name, ENABLE)))
            return true;
    }
    return false;
}

static bool file_defines_cupti(const char *file, size_t size)
{
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)file;

    if (size < sizeof *header || header->e_shoff > size ||
        header->e_shnum > (size - header->e_shoff) / sizeof(ElfW(Shdr)))
        return false;

    const ElfW(Shdr) *sections = (const ElfW(Shdr) *)(file + header->e_shoff);
    for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
        if (table->sh_type == SHT_SYMTAB && table->sh_link < header->e_shnum &&
            is_within(table, size) && is_within(&sections[table->sh_link], size))
            return table_defines_cupti(file, table, &sections[table->sh_link]);
    }
    return false;
}

/* An executable exports nothing, but has a table of its symbols unless it has been stripped. */
static bool executable_defines_cupti(void)
{
    int fd = ht_open("/proc/self/exe", O_RDONLY);
    struct stat status = {0};

    if (fd < 0)
        return false;
    HT_SYS(fstat, fd, &status);

    char *file = ht_map_file(fd, (size_t)status.st_size, false);
    bool found = file && file_defines_cupti(file, (size_t)status.st_size);
    ht_close(fd);
    if (file)
        ht_unmap(file, (size_t)status.st_size);
    return found;
}

bool ht_cupti_is_linked_in(void)
{
    bool found = false;

    ht_with_modules(find_exported, &found);
    return found || executable_defines_cupti();
}
