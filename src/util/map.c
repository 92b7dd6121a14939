/* Open addressing over a vector of keys. */
#include "util/map.h"

#include <string.h>

#define KEY_ALIGNMENT 8U
#define SMALLEST_BLOCK 64U
#define LARGEST_BLOCK (1U << 20)

/* Keys lie side by side in blocks, as a short key would cost more to allocate than to hold. */
struct ht_map_block {
    struct ht_map_block *older;
    size_t used, size;
    char bytes[];
};

static uint64_t mix(uint64_t hash, uint64_t word)
{
    unsigned __int128 product = (unsigned __int128)(hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);

    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static uint32_t hash_of(const void *key, size_t size)
{
    const uint8_t *bytes = key;
    uint64_t hash = mix(size, 1), word;

    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = mix(hash, word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | bytes[size - 1];
    hash = mix(hash, word);
    return (uint32_t)(hash ^ hash >> 32);
}

static uint32_t *slot_for(const struct ht_map *map, const void *key, size_t size, uint32_t hash)
{
    for (size_t at = hash;; at++) {
        uint32_t *slot = &map->slots[at & (map->slot_count - 1)];
        const struct ht_map_key *there = *slot ? &map->keys.items[*slot - 1] : NULL;

        if (!there || (there->hash == hash && there->size == size &&
                       (!size || memcmp(there->bytes, key, size) == 0)))
            return slot;
    }
}

size_t ht_map_find(const struct ht_map *map, const void *key, size_t size)
{
    return map->slots ? (size_t)*slot_for(map, key, size, hash_of(key, size)) - 1 : HT_MAP_MISSING;
}

static void double_slots(struct ht_map *map)
{
    free(map->slots);
    map->slot_count = HT_MAX(map->slot_count * 2, 16U);
    map->slots = ht_zalloc(map->slot_count * sizeof *map->slots);
    for (size_t number = 0; number < map->keys.count; number++) {
        size_t at = map->keys.items[number].hash;

        while (map->slots[at & (map->slot_count - 1)])
            at++;
        map->slots[at & (map->slot_count - 1)] = (uint32_t)number + 1;
    }
}

/* The key's entry. A new one has no `bytes` yet, and the caller must give it some. */
static struct ht_map_key *find_or_append(struct ht_map *map, const void *key, size_t size)
{
    uint32_t hash = hash_of(key, size);

    if (map->keys.count >= map->slot_count / 2)
        double_slots(map);

    uint32_t *slot = slot_for(map, key, size, hash);
    if (!*slot) {
        if (size > UINT32_MAX || map->keys.count >= INT32_MAX)
            ht_out_of_memory();
        HT_PUSH(map->keys, (struct ht_map_key){NULL, (uint32_t)size, hash});
        *slot = (uint32_t)map->keys.count;
    }
    return &map->keys.items[*slot - 1];
}

/* `room` is zeroed, and has a byte to spare for the NUL. */
static void store_key(struct ht_map_key *entry, char *room, const void *key)
{
    entry->bytes = entry->size ? memcpy(room, key, entry->size) : room;
}

static size_t aligned(size_t size)
{
    return (size + KEY_ALIGNMENT - 1) / KEY_ALIGNMENT * KEY_ALIGNMENT;
}

static char *take_room(struct ht_map *map, size_t size)
{
    struct ht_map_block *block = map->block;

    if (!block || block->size - block->used < size) {
        size_t usual = block ? HT_MIN(2 * block->size, LARGEST_BLOCK) : SMALLEST_BLOCK;

        block = ht_zalloc(sizeof *block + HT_MAX(size, usual));
        block->older = map->block;
        block->size = HT_MAX(size, usual);
        map->block = block;
    }
    block->used += size;
    return block->bytes + block->used - size;
}

size_t ht_map_add(struct ht_map *map, const void *key, size_t size)
{
    struct ht_map_key *entry = find_or_append(map, key, size);

    if (!entry->bytes)
        store_key(entry, take_room(map, aligned(size + 1)), key);
    return (size_t)(entry - map->keys.items);
}

const char *ht_map_intern(struct ht_map *map, const char *text, size_t length)
{
    size_t number = ht_map_add(map, text, length);

    return map->keys.items[number].bytes;
}

static uint32_t *slot_of(const struct ht_map *map, size_t number)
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
        if (((at - map->keys.items[map->slots[at] - 1].hash) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole] = 0;
    if (number != last)
        *slot_of(map, last) = (uint32_t)number + 1;
    map->keys.items[number] = map->keys.items[last];
    map->keys.count--;
}

void ht_map_free(struct ht_map *map)
{
    for (struct ht_map_block *older; map->block; map->block = older) {
        older = map->block->older;
        free(map->block);
    }
    free(map->keys.items);
    free(map->slots);
    *map = (struct ht_map){0};
}

void *ht_dict_find(const struct ht_dict *dict, const void *key, size_t size)
{
    size_t number = ht_map_find(&dict->map, key, size);

    return number == HT_MAP_MISSING ? NULL : dict->values.items[number];
}

/* A key lies behind its value, so that removing the value frees both. */
void *ht_dict_add(struct ht_dict *dict, const void *key, size_t size, size_t value_size)
{
    struct ht_map_key *entry = find_or_append(&dict->map, key, size);

    if (!entry->bytes) {
        char *value = ht_zalloc(aligned(value_size) + size + 1);

        store_key(entry, value + aligned(value_size), key);
        HT_PUSH(dict->values, value);
    }
    return dict->values.items[entry - dict->map.keys.items];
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
