/* Opening binaries with libdw, and naming their addresses. */
#include "inspect/image.h"

#include "session/sys.h"
#include "session/text.h"
#include "util/debuginfo.h"
#include "util/demangle.h"
#include "util/regular_file.h"

#include <dwarf.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define WRAPPER "wrap_"
#define PLUMBING                                                                                   \
    "_PyEval_* PyEval_Eval* _TAIL_CALL_* *[Vv]ectorcall* *PyObject_*Call* _PyRun_* PyRun_* "       \
    "Py_*Main pymain_* pyrun_* run_mod* run_eval_code_obj* cfunction_* slot_* call_function* "     \
    "do_call_core* gen_send_ex* gen_iternext* builtin_exec* type_call* object_vacall* "            \
    "PyImport_Import* import_find_and_load* thread_run* pythread_wrapper* context_run*"

/* Every process of one kernel has the same. */
static int open_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    int fd = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;

    if (fd >= 0)
        ht_write_at(fd, header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize, 0);
    return fd;
}

/* The first way needs privilege, and finds deleted files too. Their names find nothing. */
static int open_mapped(int pid, const char *range, const char *name)
{
    char path[PATH_MAX];
    int fd = strcmp(name, "[vdso]") == 0
                 ? open_vdso()
                 : ht_open_regular(ht_path(path, "/proc/%d/map_files/%s", pid, range));

    if (fd < 0 && name[0] == '/')
        fd = ht_open_regular(ht_path(path, "/proc/%d/root%s", pid, name));
    return fd < 0 && name[0] == '/' ? ht_open_regular(name) : fd;
}

/*
 * Going by sections, libdw misses the index of frames where gold put it after them, and then reads
 * them all. So it gets a private view of the file that has segments alone.
 */
static void open_frames(struct ht_image *image, int fd)
{
    struct stat status;
    size_t size = fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
    Elf64_Ehdr *header = size < sizeof *header ? MAP_FAILED
                                               : mmap(NULL, size, PROT_READ | PROT_WRITE,
                                                      MAP_PRIVATE | MAP_NORESERVE, fd, 0);

    if (header == MAP_FAILED)
        return;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    image->view = header;
    image->view_size = size;
    image->segments = elf_memory(image->view, size);
    image->frames = image->segments ? dwarf_getcfi_elf(image->segments) : NULL;
}

/* The build id, or else the file's head, if the loader and debuggers have no cause to change it. */
static void choose_mark(struct ht_images *all, struct ht_image *image)
{
    size_t size = 0;
    GElf_Phdr first = {0};

    if (image->build_id_size && image->mark_address) {
        image->mark = image->build_id;
        image->mark_size = HT_MIN(image->build_id_size, HT_IMAGE_MARK);
        return;
    }
    for (int i = 0; first.p_type != PT_LOAD; i++) {
        if (!gelf_getphdr(image->elf, i, &first))
            return;
    }

    const char *bytes = elf_rawfile(image->elf, &size);
    if (!bytes || first.p_offset || first.p_flags != PF_R)
        return;

    /* A copy, since the file may be written over. */
    image->mark_size = HT_MIN(HT_MIN(first.p_filesz, size), HT_IMAGE_MARK);
    image->mark = ht_map_intern(&all->texts, bytes, image->mark_size);
    image->mark_address = first.p_vaddr;
}

static void load(struct ht_images *all, struct ht_image *image, int fd, int pid)
{
    char root[PATH_MAX];
    GElf_Addr unused;

    open_frames(image, fd);
    image->module = ht_debuginfo_open(&image->dwfl, fd,
                                      pid ? ht_path(root, "/proc/%d/root", pid) : "", image->path);
    if (!image->module)
        return;
    image->elf = dwfl_module_getelf(image->module, &unused);

    int size = dwfl_module_build_id(image->module, &image->build_id, &image->mark_address);
    image->build_id_size = (uint32_t)HT_MAX(size, 0);
    choose_mark(all, image);
}

struct ht_image *ht_images_open(struct ht_images *all, int pid, const char *range, uint64_t inode,
                                const char *path)
{
    int fd = open_mapped(pid, range, path);
    struct stat file = {0};

    /* A plugin that is built again may get the name and the inode that it had before. */
    if (path[0] == '/')
        fstat(fd, &file);

    char *key = ht_format("%llu %lld.%ld %s", (unsigned long long)inode,
                          (long long)file.st_mtim.tv_sec, file.st_mtim.tv_nsec, path);
    struct ht_image *image = ht_dict_add(&all->images, key, strlen(key), sizeof *image);
    bool is_new = !image->path;

    free(key);
    image->path = ht_map_intern(&all->texts, path, strlen(path));
    if (fd >= 0 && is_new)
        load(all, image, fd, pid);
    else if (fd >= 0)
        close(fd);
    return image;
}

static struct ht_routine *intern(struct ht_images *all, struct ht_routine wanted)
{
    uintptr_t key[] = {(uintptr_t)wanted.name, (uintptr_t)wanted.file, (uintptr_t)wanted.image,
                       wanted.is_python};
    struct ht_routine *routine = ht_dict_add(&all->routines, key, sizeof key, sizeof *routine);

    if (!routine->name) {
        *routine = wanted;
        routine->is_plumbing =
            wanted.image && (!wanted.has_symbol || ht_list_matches(PLUMBING, wanted.name));
    }
    return routine;
}

struct ht_routine *ht_images_routine(struct ht_images *all, const char *name, const char *file,
                                     bool is_python)
{
    return intern(all, (struct ht_routine){.name = ht_map_intern(&all->texts, name, strlen(name)),
                                           .file = ht_map_intern(&all->texts, file, strlen(file)),
                                           .is_python = is_python});
}

void ht_images_free(struct ht_images *all)
{
    HT_EACH (each, all->images.values) {
        struct ht_image *image = *each;

        ht_dict_free(&image->rules);
        free(image->symbols.items);
        dwarf_cfi_end(image->frames);
        elf_end(image->segments);
        if (image->view)
            munmap(image->view, image->view_size);
        dwfl_end(image->dwfl);
    }
    ht_dict_free(&all->images);
    ht_dict_free(&all->routines);
    ht_map_free(&all->texts);
}

uint64_t ht_image_bias(const struct ht_image *image, uint64_t start, uint64_t offset)
{
    GElf_Phdr segment;

    for (int i = 0; image->elf && gelf_getphdr(image->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
            offset < segment.p_offset + segment.p_filesz)
            return start - offset + segment.p_offset - segment.p_vaddr;
    }
    return start - offset;
}

uint64_t ht_image_find(const struct ht_image *image, const char *name)
{
    for (int i = image->module ? dwfl_module_getsymtab(image->module) : 0; --i > 0;) {
        GElf_Sym symbol;
        GElf_Addr address;
        const char *found =
            dwfl_module_getsym_info(image->module, i, &symbol, &address, NULL, NULL, NULL);

        if (found && symbol.st_shndx != SHN_UNDEF && strcmp(found, name) == 0)
            return address;
    }
    return 0;
}

/* .eh_frame_hdr lists where functions begin, in order, as offsets from itself. */
static uint64_t listed_start(const struct ht_image *image, uint64_t address)
{
    static const char usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                 DW_EH_PE_datarel | DW_EH_PE_sdata4};
    GElf_Phdr segment = {0};
    size_t size = 0, words = sizeof(int32_t);
    const char *file = image->elf ? elf_rawfile(image->elf, &size) : NULL;

    for (int i = 0; file && segment.p_type != PT_GNU_EH_FRAME; i++) {
        if (!gelf_getphdr(image->elf, i, &segment))
            return 0;
    }
    if (!file || segment.p_offset > size || segment.p_offset % words ||
        segment.p_filesz > size - segment.p_offset || segment.p_filesz < 3 * words ||
        memcmp(file + segment.p_offset, usual, sizeof usual) != 0)
        return 0;

    const int32_t *table = (const int32_t *)(file + segment.p_offset) + 3;
    size_t low = 0, high = HT_MIN((uint32_t)table[-1], (segment.p_filesz / words - 3) / 2);
    while (low < high) {
        size_t middle = (low + high) / 2;

        if (segment.p_vaddr + (uint64_t)table[2 * middle] <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? segment.p_vaddr + (uint64_t)table[2 * (low - 1)] : 0;
}

/* Of several names for one address, the one that people write comes last. */
static int compare_symbols(const void *left, const void *right)
{
    const struct ht_image_symbol *a = left, *b = right;

    if (a->start != b->start)
        return HT_ORDER(a->start, b->start);

    int order = HT_ORDER(strspn(b->name, "_"), strspn(a->name, "_"));
    if (!order)
        order = HT_ORDER(strcspn(b->name, "@"), strcspn(a->name, "@"));
    return order ? order : strcmp(b->name, a->name);
}

/* libdw's own look-up reads the whole table each time. */
static void sort_symbols(struct ht_image *image)
{
    for (int i = image->module ? dwfl_module_getsymtab(image->module) : 0; --i > 0;) {
        GElf_Sym symbol;
        GElf_Addr address;
        const char *name =
            dwfl_module_getsym_info(image->module, i, &symbol, &address, NULL, NULL, NULL);

        if (name && symbol.st_shndx != SHN_UNDEF && symbol.st_size &&
            GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
            HT_PUSH(image->symbols, (struct ht_image_symbol){address, symbol.st_size, name});
    }
    HT_SORT(image->symbols, compare_symbols);
    image->sorted = true;
}

static const struct ht_image_symbol *symbol_at(const struct ht_image *image, uint64_t address)
{
    size_t low = 0, high = image->symbols.count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (image->symbols.items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }

    const struct ht_image_symbol *symbol = low ? &image->symbols.items[low - 1] : NULL;
    return symbol && address - symbol->start < symbol->size ? symbol : NULL;
}

uint64_t ht_image_function_start(const struct ht_image *image, uint64_t address)
{
    const struct ht_image_symbol *symbol = symbol_at(image, address);

    return symbol ? symbol->start : listed_start(image, address);
}

/* Code with no symbol goes by where its function begins, which addr2line can look up. */
static char *name_by_offset(const struct ht_image *image, uint64_t address)
{
    const char *file = ht_base_name(image->path);
    uint64_t start = listed_start(image, address);

    if (file[0] == '[')
        return ht_format("%s", file);
    return start ? ht_format("[%s+0x%llx]", file, (unsigned long long)start)
                 : ht_format("[%s]", file);
}

struct ht_routine *ht_image_routine(struct ht_images *all, struct ht_image *image, uint64_t address)
{
    if (!image->sorted)
        sort_symbols(image);

    const struct ht_image_symbol *found = symbol_at(image, address);
    const char *symbol = found ? found->name : "";

    /* Our wrapper stands for the API's function, which a loader often leaves by a tail call. */
    if (ht_starts_with(symbol, WRAPPER) && ht_starts_with(ht_base_name(image->path), "libhetrace"))
        symbol += strlen(WRAPPER);

    char *text = found ? ht_function_name(symbol) : name_by_offset(image, address);
    const char *name = ht_map_intern(&all->texts, text, strlen(text));
    free(text);
    return intern(all, (struct ht_routine){
                           .name = name, .file = image->path, .image = image, .has_symbol = found});
}
