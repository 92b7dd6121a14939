/* Interning places, and asking libdw about them. */
#include "reader/origins.h"

#include "session/sys.h"
#include "session/text.h"
#include "util/demangle.h"
#include "util/escape.h"
#include "util/report.h"

#ifdef HT_HAVE_LIBDW
#include "util/debuginfo.h"
#include "util/regular_file.h"

#include <dwarf.h>

static bool is_what_ran(const struct ht_binary *binary, Dwfl_Module *module)
{
    const unsigned char *id;
    GElf_Addr where;
    int size = dwfl_module_build_id(module, &id, &where);

    return !binary->build_id_size || (size >= (int)binary->build_id_size &&
                                      memcmp(id, binary->build_id, binary->build_id_size) == 0);
}

static void *open_symbols(const struct ht_binary *binary)
{
    int fd = ht_open_regular(binary->path);
    Dwfl *dwfl = NULL;
    Dwfl_Module *module = fd < 0 ? NULL : ht_debuginfo_open(&dwfl, fd, "", binary->path);

    if (module && is_what_ran(binary, module))
        return dwfl;
    if (module)
        ht_report("%s has changed since the run, so its source lines are not shown", binary->path);
    dwfl_end(dwfl);
    return NULL;
}

/* The look-up by address needs .debug_aranges, which clang does not write. */
static Dwarf_Die *unit_at(Dwfl_Module *module, Dwarf_Addr address, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);

    if (unit && dwarf_haspc(unit, address - *bias) > 0)
        return unit;
    for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias));) {
        if (dwarf_haspc(unit, address - *bias) > 0)
            break;
    }
    return unit;
}

/* A compiler names a source as it was given, which may be from the folder that it ran in. */
static char *whole_path(Dwarf_Die *unit, const char *file)
{
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));

    if (file[0] == '/' || !folder || folder[0] != '/')
        return ht_format("%s", file);

    size_t length = strlen(folder);
    for (; ht_starts_with(file, "../") && length > 1; file += strlen("../"))
        length = (size_t)((const char *)memrchr(folder, '/', length - 1) - folder);
    return ht_format("%.*s/%s", (int)length, folder, file + 2 * ht_starts_with(file, "./"));
}

static void look_up(struct ht_origin *origin)
{
    /* The instruction after a call may belong to the next line. */
    Dwarf_Addr address = origin->address - 1, bias;
    Dwfl_Module *module = dwfl_addrmodule(origin->binary->symbols, address);
    const char *name = module ? dwfl_module_addrname(module, address) : NULL;
    Dwarf_Die *unit = module ? unit_at(module, address, &bias) : NULL;
    Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, address - bias) : NULL;
    const char *file = line ? dwarf_linesrc(line, NULL, NULL) : NULL;

    if (name)
        origin->function = ht_function_name(name);
    if (file && dwarf_lineno(line, &origin->line) == 0 && origin->line > 0)
        origin->file = whole_path(unit, file);
}

static void close_symbols(void *symbols)
{
    dwfl_end(symbols);
}
#else
#define open_symbols(binary) NULL
#define look_up(origin) (void)0
#define close_symbols(symbols) (void)0
#endif

struct ht_binary *ht_origins_binary(struct ht_origins *all, const char *path, size_t length,
                                    const uint8_t *build_id, size_t build_id_size)
{
    struct ht_binary fresh = {.build_id_size = HT_MIN(build_id_size, sizeof fresh.build_id)};
    char key[PATH_MAX + sizeof fresh.build_id];

    length = strnlen(path, HT_MIN(length, PATH_MAX - 1));
    if (build_id_size)
        memcpy(fresh.build_id, build_id, fresh.build_id_size);
    *(char *)mempcpy(key, path, length) = '\0';
    memcpy(key + length + 1, fresh.build_id, fresh.build_id_size);

    size_t number = ht_map_add(&all->binary_keys, key, length + 1 + fresh.build_id_size);
    if (number == all->binaries.count) {
        fresh.path = all->binary_keys.keys.items[number].bytes;
        HT_PUSH(all->binaries, memcpy(ht_zalloc(sizeof fresh), &fresh, sizeof fresh));
    }
    return all->binaries.items[number];
}

struct ht_origin *ht_origins_at(struct ht_origins *all, struct ht_binary *binary, uint64_t address)
{
    uint64_t key[] = {(uintptr_t)binary, address};
    size_t number = ht_map_add(&all->origin_keys, key, sizeof key);

    if (number == all->origins.count) {
        HT_PUSH(all->origins, ht_zalloc(sizeof(struct ht_origin)));
        *all->origins.items[number] = (struct ht_origin){.binary = binary, .address = address};
    }
    return all->origins.items[number];
}

void ht_origins_free(struct ht_origins *all)
{
    HT_EACH (binary, all->binaries) {
        close_symbols((*binary)->symbols);
        free(*binary);
    }
    HT_EACH (origin, all->origins) {
        free((*origin)->function);
        free((*origin)->file);
        free(*origin);
    }
    free(all->binaries.items);
    free(all->origins.items);
    ht_map_free(&all->binary_keys);
    ht_map_free(&all->origin_keys);
}

const struct ht_origin *ht_origin_resolve(struct ht_origin *origin)
{
    if (!origin || origin->resolved || !origin->binary)
        return origin;
    origin->resolved = true;
    if (!origin->binary->opened)
        origin->binary->symbols = open_symbols(origin->binary);
    origin->binary->opened = true;
    if (origin->binary->symbols)
        look_up(origin);
    return origin;
}

char *ht_origin_place(const struct ht_origin *origin)
{
    const char *name = origin->binary ? ht_base_name(origin->binary->path) : "";

    if (origin->file)
        return ht_format("%s", origin->file);
    return ht_format("%s%s0x%llx", name, name[0] ? "+" : "", (unsigned long long)origin->address);
}

void ht_out_origin(struct ht_out *out, struct ht_origin *origin)
{
    if (ht_origin_resolve(origin)->file) {
        ht_out_visible(out, origin->file, strlen(origin->file));
        if (origin->line)
            ht_out_format(out, ":%d", origin->line);
    } else {
        char *place = ht_origin_place(origin);

        ht_out_visible(out, place, strlen(place));
        free(place);
    }
    if (origin->function) {
        ht_out_text(out, " (");
        ht_out_visible(out, origin->function, strlen(origin->function));
        ht_out_char(out, ')');
    }
}
