/*
 * Finding separate debug files where gdb and addr2line do. libdw's standard search is not used,
 * because it goes on to download from the servers in DEBUGINFOD_URLS.
 */
#include "session/sys.h"
#include "session/text.h"

#ifdef HT_HAVE_LIBDW
#include "util/debuginfo.h"
#include "util/regular_file.h"

#include <elfutils/libdwelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEBUG_FOLDER "/usr/lib/debug"

/* What a binary says of its debug file. */
struct wanted {
    const unsigned char *build_id;
    int build_id_size;
    const char *link; /* the name in .gnu_debuglink, or NULL */
    uint32_t crc;
    struct stat binary;
};

/* The CRC-32 of zlib and Ethernet, which .gnu_debuglink holds. */
static uint32_t crc_of(const char *bytes, size_t size)
{
    uint32_t table[256], crc = UINT32_MAX;

    for (uint32_t i = 0; i < HT_COUNT(table); i++) {
        table[i] = i;
        for (int bit = 0; bit < 8; bit++)
            table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xEDB88320 : 0);
    }
    for (size_t i = 0; i < size; i++)
        crc = crc >> 8 ^ table[(uint8_t)(crc ^ (uint8_t)bytes[i])];
    return ~crc;
}

/* Another build's debug file would give lines that look right and are not. */
static bool is_wanted(Elf *elf, const struct wanted *wanted)
{
    const void *id;
    size_t size;

    if (wanted->build_id_size > 0)
        return dwelf_elf_gnu_build_id(elf, &id) == wanted->build_id_size &&
               memcmp(id, wanted->build_id, (size_t)wanted->build_id_size) == 0;

    const char *bytes = elf_rawfile(elf, &size);
    return bytes && crc_of(bytes, size) == wanted->crc;
}

static int open_if_wanted(const char *path, const struct wanted *wanted)
{
    struct stat status;
    int fd = ht_open_regular(path);

    if (fd < 0)
        return -1;

    /* A debug file in another folder may have the binary's own name. */
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    bool right =
        elf && fstat(fd, &status) == 0 &&
        (status.st_ino != wanted->binary.st_ino || status.st_dev != wanted->binary.st_dev) &&
        is_wanted(elf, wanted);
    elf_end(elf);
    if (!right)
        close(fd);
    return right ? fd : -1;
}

static int find_by_build_id(const char *root, const struct wanted *wanted, char found[PATH_MAX])
{
    char hex[2 * 64 + 1];

    if (wanted->build_id_size < 2 || 2 * (size_t)wanted->build_id_size >= sizeof hex)
        return -1;
    for (size_t i = 0; i < (size_t)wanted->build_id_size; i++)
        sprintf(hex + 2 * i, "%02x", wanted->build_id[i]);
    ht_path(found, "%s" DEBUG_FOLDER "/.build-id/%.2s/%s.debug", root, hex, hex + 2);
    return open_if_wanted(found, wanted);
}

static int find_by_link(const char *root, const char *binary, const struct wanted *wanted,
                        char found[PATH_MAX])
{
    static const struct {
        const char *before, *after; /* the binary's folder */
    } places[] = {{"", ""}, {"", ".debug/"}, {DEBUG_FOLDER, ""}};
    int folder = (int)(ht_base_name(binary) - binary), fd = -1;

    for (size_t i = 0; wanted->link && fd < 0 && i < HT_COUNT(places); i++)
        fd = open_if_wanted(ht_path(found, "%s%s%.*s%s%s", root, places[i].before, folder, binary,
                                    places[i].after, wanted->link),
                            wanted);
    return fd;
}

static int find_under(const char *root, const char *binary, struct wanted *wanted,
                      char found[PATH_MAX])
{
    char real[PATH_MAX];

    stat(ht_path(found, "%s%s", root, binary), &wanted->binary);

    int fd = find_by_build_id(root, wanted, found);
    if (fd < 0)
        fd = find_by_link(root, binary, wanted, found);

    /* The loader names a library by the symbolic link that led to it. */
    if (fd < 0 && !root[0] && realpath(binary, real))
        fd = find_by_link(root, real, wanted, found);
    return fd;
}

/* libdw's callback. It gives back the name that the module was reported with, which is `root`. */
static int find_debug_file(Dwfl_Module *module, void **data, const char *root, Dwarf_Addr base,
                           const char *binary, const char *link, GElf_Word crc, char **name)
{
    struct wanted wanted = {.link = link, .crc = crc};
    char found[PATH_MAX];
    Dwarf_Addr bias;

    (void)data, (void)base;

    /* Asked again, it is for the file that dwz shares among binaries, which libdw then finds. */
    dwfl_module_info(module, NULL, NULL, NULL, &bias, NULL, NULL, NULL);
    if (bias != (Dwarf_Addr)-1 || !binary)
        return -1;
    wanted.build_id_size = dwfl_module_build_id(module, &wanted.build_id, &bias);

    int fd = find_under(root, binary, &wanted, found);
    if (fd < 0 && root[0])
        fd = find_under("", binary, &wanted, found);
    if (fd >= 0)
        *name = strdup(found);
    return fd;
}

Dwfl_Module *ht_debuginfo_open(Dwfl **dwfl, int fd, const char *root, const char *path)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_debug_file};
    Dwfl_Module *module = NULL;

    *dwfl = dwfl_begin(&callbacks);
    if (*dwfl)
        module = dwfl_report_elf(*dwfl, root, path, fd, 0, true);
    if (module)
        dwfl_report_end(*dwfl, NULL, NULL);
    else
        close(fd);
    return module;
}
#endif
