/* The programs and libraries that inspected processes have mapped, and the functions in them. */
#ifndef HT_INSPECT_IMAGE_H
#define HT_INSPECT_IMAGE_H

#include "util/map.h"

#include <elfutils/libdwfl.h>

/* Equal functions are the same object, which lasts as long as its `ht_images`. */
struct ht_routine {
    const char *name; /* such as "[libm.so.6+0x4a30]" for native code that has no symbol */
    const char *file; /* a Python source or a binary; "" for a note such as "[in the kernel]" */
    struct ht_image *image; /* NULL unless it is native */
    bool is_python, has_symbol;
    bool is_plumbing; /* in an interpreter, it does no more than run Python frames */
    uint32_t number;  /* for whoever stores stacks; 0 until then */
};

struct ht_image_symbol {
    uint64_t start, size;
    const char *name;
};

#define HT_IMAGE_MARK 4096U

/* Addresses here are the file's own. */
struct ht_image {
    const char *path;
    const uint8_t *build_id;
    uint32_t build_id_size;
    Dwfl *dwfl;
    Dwfl_Module *module; /* NULL if the file cannot be read */
    Elf *elf;

    /* Bytes that tell this file from others once it is loaded, and where they then lie; or none. */
    const void *mark;
    uint64_t mark_address;
    size_t mark_size;

    /* The call frame information, if the file has an index of it, and what that is read from. */
    Dwarf_CFI *frames;
    Elf *segments;
    void *view;
    size_t view_size;

    bool sorted;
    HT_VECTOR(struct ht_image_symbol) symbols;
    struct ht_dict rules; /* cfi.c's, by address */
};

/* Zero is empty. Any number of processes share one, on one thread. */
struct ht_images {
    struct ht_dict images, routines;
    struct ht_map texts;
};

/* The file that a process has mapped at `range`, as /proc/PID/maps gives them. Never NULL. */
struct ht_image *ht_images_open(struct ht_images *all, int pid, const char *range, uint64_t inode,
                                const char *path);

struct ht_routine *ht_images_routine(struct ht_images *all, const char *name, const char *file,
                                     bool is_python);

void ht_images_free(struct ht_images *all);

/* What to take from an address in a mapping of `offset` at `start`, to get the file's own. */
uint64_t ht_image_bias(const struct ht_image *image, uint64_t start, uint64_t offset);

/* The address of what the file defines under that name, or 0. */
uint64_t ht_image_find(const struct ht_image *image, const char *name);

/* Where the function around an address begins, even in a stripped file; or 0. */
uint64_t ht_image_function_start(const struct ht_image *image, uint64_t address);

struct ht_routine *ht_image_routine(struct ht_images *all, struct ht_image *image,
                                    uint64_t address);

#endif
