/* The one hash map: it interns byte strings, numbering them from 0 in the order first seen. */
#ifndef HT_UTIL_MAP_H
#define HT_UTIL_MAP_H

#include "util/memory.h"

#define HT_MAP_MISSING SIZE_MAX

struct ht_map_key {
    char *bytes; /* owned by the map, aligned to 8, with a NUL after them, and never moved */
    uint32_t size, hash;
};

/*
 * Zero is an empty map. Values live in a vector beside it, under the same numbers, which fit in 32
 * bits. A key takes some 26 bytes besides its own, so that millions of names can be held.
 */
struct ht_map {
    HT_VECTOR(struct ht_map_key) keys;
    uint32_t *slots;
    size_t slot_count;
    struct ht_map_block *block; /* the newest of those that hold the keys' bytes */
};

size_t ht_map_find(const struct ht_map *map, const void *key, size_t size);

/* The key's number. It is new if that equals the count before the call. */
size_t ht_map_add(struct ht_map *map, const void *key, size_t size);

/* The map's own copy of a string. */
const char *ht_map_intern(struct ht_map *map, const char *text, size_t length);

/* Leaves it empty. */
void ht_map_free(struct ht_map *map);

/* A map that owns its values, which never move. Zero is an empty one. */
struct ht_dict {
    struct ht_map map;
    HT_VECTOR(void *) values;
};

/* NULL if it is missing. */
void *ht_dict_find(const struct ht_dict *dict, const void *key, size_t size);

/* The key's value, which is `value_size` zero bytes if the key is new. */
void *ht_dict_add(struct ht_dict *dict, const void *key, size_t size, size_t value_size);

/* Frees the value, if there is one. The last of `values` takes its place. */
void ht_dict_remove(struct ht_dict *dict, const void *key, size_t size);

/* Leaves it empty. */
void ht_dict_free(struct ht_dict *dict);

#endif
