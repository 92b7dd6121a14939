/* Places in the traced program's code, and the function, file and line of each. For one thread. */
#ifndef HT_READER_ORIGINS_H
#define HT_READER_ORIGINS_H

#include "util/map.h"
#include "util/out.h"

/* A program or library, the same object in every process that loaded it. */
struct ht_binary {
    const char *path;
    uint8_t build_id[32];
    uint32_t build_id_size;
    bool opened;
    void *symbols; /* NULL if the file is gone, or is not the one that ran */
};

/* An address in a binary. Equal places are the same object, so a pointer serves as a key. */
struct ht_origin {
    struct ht_binary *binary; /* NULL if the address lay in none */
    uint64_t address;         /* in the file; for a call, where it returns to */

    /* Set by ht_origin_resolve, or left NULL and 0 where the file does not say. */
    bool resolved;
    char *function, *file;
    int line;
};

/* Zero is empty. It owns what it hands out. */
struct ht_origins {
    struct ht_map binary_keys, origin_keys;
    HT_VECTOR(struct ht_binary *) binaries;
    HT_VECTOR(struct ht_origin *) origins;
};

struct ht_binary *ht_origins_binary(struct ht_origins *all, const char *path, size_t length,
                                    const uint8_t *build_id, size_t build_id_size);
struct ht_origin *ht_origins_at(struct ht_origins *all, struct ht_binary *binary, uint64_t address);
void ht_origins_free(struct ht_origins *all);

/* Reads the binary's symbols and debug information, once. Returns `origin`, which may be NULL. */
const struct ht_origin *ht_origin_resolve(struct ht_origin *origin);

/* The source file of a resolved origin, or with none "app+0x11f4". The caller frees it. */
char *ht_origin_place(const struct ht_origin *origin);

/* The best that is known: "solver.c:12 (step)", "app+0x11f4 (step)" or "app+0x11f4". */
void ht_out_origin(struct ht_out *out, struct ht_origin *origin);

#endif
