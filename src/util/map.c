/* Open addressing over a vector of keys. */
#include "util/map.h"

#include "session/text.h"

#include <string.h>

static size_t *slot_for(const struct ht_map *map, const void *key, size_t size, uint64_t hash)
{
    for (size_t at = hash ^ hash >> 32;; at++) {
        size_t *slot = &map->slots[at & (map->slot_count - 1)];
        const struct ht_map_key *there = *slot ? &map->keys.items[*slot - 1] : NULL;

        if (!there ||
            (there->hash == hash && there->size == size && memcmp(there->bytes, key, size) == 0))
            return slot;
    }
}

size_t ht_map_find(const struct ht_map *map, const void *key, size_t size)
{
    return map->slots ? *slot_for(map, key, size, ht_hash(HT_HASH_SEED, key, size)) - 1
                      : HT_MAP_MISSING;
}

size_t ht_map_add(struct ht_map *map, const void *key, size_t size)
{
    uint64_t hash = ht_hash(HT_HASH_SEED, key, size);

    if (map->keys.count >= map->slot_count / 2) {
        free(map->slots);
        map->slot_count = HT_MAX(map->slot_count * 2, 16U);
        map->slots = ht_zalloc(map->slot_count * sizeof *map->slots);
        HT_EACH (old, map->keys)
            *slot_for(map, old->bytes, old->size, old->hash) = (size_t)(old - map->keys.items) + 1;
    }

    size_t *slot = slot_for(map, key, size, hash);
    if (!*slot) {
        HT_PUSH(map->keys, (struct ht_map_key){ht_copy_text(key, size), size, hash});
        *slot = map->keys.count;
    }
    return *slot - 1;
}

const char *ht_map_intern(struct ht_map *map, const char *text, size_t length)
{
    size_t number = ht_map_add(map, text, length);

    return map->keys.items[number].bytes;
}

void ht_map_free(struct ht_map *map)
{
    HT_EACH (key, map->keys)
        free(key->bytes);
    free(map->keys.items);
    free(map->slots);
    *map = (struct ht_map){0};
}
