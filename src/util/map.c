/* Open addressing over a vector of keys. */
#include "util/map.h"

#include "session/text.h"

#include <string.h>

static size_t home_of(uint64_t hash)
{
    return hash ^ hash >> 32;
}

static size_t *slot_for(const struct ht_map *map, const void *key, size_t size, uint64_t hash)
{
    for (size_t at = home_of(hash);; at++) {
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

static size_t *slot_of(const struct ht_map *map, size_t number)
{
    const struct ht_map_key *key = &map->keys.items[number];

    return slot_for(map, key->bytes, key->size, key->hash);
}

/* The last key takes the number of the one removed. */
static void remove_key(struct ht_map *map, size_t number)
{
    size_t mask = map->slot_count - 1, last = map->keys.count - 1;
    size_t hole = (size_t)(slot_of(map, number) - map->slots);

    /* Keys that were pushed past the hole move back, so that a search still finds them. */
    for (size_t at = (hole + 1) & mask; map->slots[at]; at = (at + 1) & mask) {
        if (((at - home_of(map->keys.items[map->slots[at] - 1].hash)) & mask) >=
            ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole] = 0;
    if (number != last)
        *slot_of(map, last) = number + 1;
    free(map->keys.items[number].bytes);
    map->keys.items[number] = map->keys.items[last];
    map->keys.count--;
}

void ht_map_free(struct ht_map *map)
{
    HT_EACH (key, map->keys)
        free(key->bytes);
    free(map->keys.items);
    free(map->slots);
    *map = (struct ht_map){0};
}

void *ht_dict_find(const struct ht_dict *dict, const void *key, size_t size)
{
    size_t number = ht_map_find(&dict->map, key, size);

    return number == HT_MAP_MISSING ? NULL : dict->values.items[number];
}

void *ht_dict_add(struct ht_dict *dict, const void *key, size_t size, size_t value_size)
{
    size_t number = ht_map_add(&dict->map, key, size);

    if (number == dict->values.count)
        HT_PUSH(dict->values, ht_zalloc(value_size));
    return dict->values.items[number];
}

void ht_dict_remove(struct ht_dict *dict, const void *key, size_t size)
{
    size_t number = ht_map_find(&dict->map, key, size);

    if (number == HT_MAP_MISSING)
        return;
    remove_key(&dict->map, number);
    free(dict->values.items[number]);
    dict->values.items[number] = dict->values.items[--dict->values.count];
}

void ht_dict_free(struct ht_dict *dict)
{
    HT_EACH (value, dict->values)
        free(*value);
    free(dict->values.items);
    ht_map_free(&dict->map);
    *dict = (struct ht_dict){0};
}
