/* PATH, and ELF files on disk. */
#include "launch/program.h"

#include "session/text.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int check_executable(const char *path)
{
    struct stat status;

    if (stat(path, &status) < 0)
        return -errno;
    if (S_ISDIR(status.st_mode))
        return -EISDIR;
    return access(path, X_OK) < 0 ? -errno : 0;
}

int ht_program_find(const char *name, char path[PATH_MAX])
{
    const char *folders = getenv("PATH");
    int verdict = -ENOENT;

    if (strchr(name, '/') || !name[0])
        return check_executable(ht_path(path, "%s", name));
    for (const char *folder = folders ? folders : "/bin:/usr/bin";; folder++) {
        int length = (int)strcspn(folder, ":");
        int error = check_executable(
            ht_path(path, "%.*s/%s", length ? length : 1, length ? folder : ".", name));

        if (!error)
            return 0;
        if (error == -EACCES && ht_exists(path))
            verdict = error;
        folder += length;
        if (!*folder)
            return verdict;
    }
}

struct image {
    const char *bytes;
    size_t size;
};

static const void *part(struct image image, uint64_t offset, uint64_t size)
{
    return offset <= image.size && size <= image.size - offset ? image.bytes + offset : NULL;
}

static bool is_static(struct image image, const Elf64_Ehdr *header)
{
    const Elf64_Phdr *segments = part(image, header->e_phoff, header->e_phnum * sizeof *segments);

    for (size_t i = 0; segments && i < header->e_phnum; i++) {
        if (segments[i].p_type == PT_INTERP)
            return false;
    }
    return segments;
}

/* Calls to a runtime that is linked into the program never go through the loader. */
static const char *linked_in(struct image image, const Elf64_Shdr *table, const Elf64_Shdr *names)
{
    static const char *const signs[][2] = {
        {"PMPI_Init", "has MPI linked in statically, so its MPI calls are"},
        {"GOMP_parallel", "has OpenMP linked in statically, so OpenMP is"},
        {"ompt_start_tool", "has an OpenMP tool of its own, so OpenMP is"},
    };
    const Elf64_Sym *symbols = part(image, table->sh_offset, table->sh_size);
    const char *strings = part(image, names->sh_offset, names->sh_size);

    for (size_t i = 0; symbols && strings && i < table->sh_size / sizeof *symbols; i++) {
        uint32_t name = symbols[i].st_name;

        if (symbols[i].st_shndx == SHN_UNDEF || ELF64_ST_BIND(symbols[i].st_info) == STB_LOCAL ||
            name >= names->sh_size)
            continue;
        for (size_t s = 0; s < HT_COUNT(signs); s++) {
            if (strncmp(strings + name, signs[s][0], names->sh_size - name) == 0)
                return signs[s][1];
        }
    }
    return NULL;
}

static const char *obstacle(struct image image)
{
    const Elf64_Ehdr *header = part(image, 0, sizeof *header);
    const char *found = NULL;

    if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    if (header->e_ident[EI_CLASS] != ELFCLASS64)
        return "is a 32-bit program, so its own calls are";
    if (is_static(image, header))
        return "is statically linked, so its own calls are";

    const Elf64_Shdr *sections = part(image, header->e_shoff, header->e_shnum * sizeof *sections);
    for (size_t i = 0; sections && i < header->e_shnum && !found; i++) {
        if ((sections[i].sh_type == SHT_SYMTAB || sections[i].sh_type == SHT_DYNSYM) &&
            sections[i].sh_link < header->e_shnum)
            found = linked_in(image, &sections[i], &sections[sections[i].sh_link]);
    }
    return found;
}

void ht_program_inspect(const char *path, char *warning, size_t size)
{
    int fd = ht_open(path, O_RDONLY);
    struct stat status = {0};
    const char *found = NULL;

    if (stat(path, &status) == 0 && ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
                                     (status.st_mode & S_ISGID && status.st_gid != getgid())))
        found = "is setuid or setgid, so its calls are";

    struct image image = {fd < 0 ? NULL : ht_map_file(fd, (size_t)status.st_size, false),
                          (size_t)status.st_size};
    if (image.bytes) {
        /* The loader has no loader, but is not static. */
        if (!found && !ht_list_matches("ld-* ld.so*", ht_base_name(path)))
            found = obstacle(image);
        ht_unmap((void *)image.bytes, image.size);
    }
    if (fd >= 0)
        ht_close(fd);
    warning[0] = '\0';
    if (found)
        snprintf(warning, size, "%.100s %s not traced", ht_base_name(path), found);
}
