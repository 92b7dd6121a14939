/* An open-addressed table, and a bump allocator, over anonymous mappings. */
#include "capture/table.h"

#include "capture/readable.h"
#include "capture/stub.h"
#include "session/sys.h"
#include "session/text.h"

#include <string.h>

#define FIRST_CAPACITY 256
#define MOST_LABELS 100000
#define CHUNK ((size_t)64 << 10)

struct ht_pair {
    uintptr_t handle, value;
};

static struct keeper {
    struct ht_lock lock;
    char *free;
    size_t left;
    struct ht_table strings; /* by hash; a collision takes the next hash */
} keeper;

bool ht_lock(struct ht_lock *lock)
{
    uintptr_t self = (uintptr_t)__builtin_thread_pointer();

    for (unsigned tries = 0;; tries++) {
        uintptr_t owner = 0;

        if (atomic_compare_exchange_weak(&lock->owner, &owner, self))
            return true;
        if (owner == self)
            return false;
        if (tries > 200)
            ht_sleep(1000);
    }
}

void ht_unlock(struct ht_lock *lock)
{
    atomic_store_explicit(&lock->owner, 0, memory_order_release);
}

static size_t home(const struct ht_table *table, uintptr_t handle)
{
    return (handle * HT_SPREAD >> 32) & (table->capacity - 1);
}

static struct ht_pair *find(const struct ht_table *table, uintptr_t handle)
{
    size_t at = home(table, handle);

    while (table->pairs[at].handle && table->pairs[at].handle != handle)
        at = (at + 1) & (table->capacity - 1);
    return &table->pairs[at];
}

static bool grow(struct ht_table *table)
{
    struct ht_pair *old = table->pairs;
    size_t old_capacity = table->capacity;
    size_t capacity = old ? old_capacity * 2 : FIRST_CAPACITY;
    struct ht_pair *pairs = ht_map_memory(capacity * sizeof *pairs);

    if (!pairs)
        return false;
    table->pairs = pairs;
    table->capacity = capacity;
    for (size_t i = 0; old && i < old_capacity; i++) {
        if (old[i].handle)
            *find(table, old[i].handle) = old[i];
    }
    if (old)
        ht_unmap(old, old_capacity * sizeof *old);
    return true;
}

/* Puts the rest of the run back, so that no search stops early at the hole. */
static void remove_pair(struct ht_table *table, struct ht_pair *pair)
{
    size_t mask = table->capacity - 1;

    *pair = (struct ht_pair){0};
    table->count--;
    for (size_t at = (size_t)(pair - table->pairs + 1) & mask; table->pairs[at].handle;
         at = (at + 1) & mask) {
        struct ht_pair moved = table->pairs[at];

        table->pairs[at] = (struct ht_pair){0};
        *find(table, moved.handle) = moved;
    }
}

uintptr_t ht_table_get(struct ht_table *table, uintptr_t handle)
{
    if (!ht_lock(&table->lock))
        return 0;

    uintptr_t value = table->count ? find(table, handle)->value : 0;
    ht_unlock(&table->lock);
    return value;
}

bool ht_table_put(struct ht_table *table, uintptr_t handle, uintptr_t value)
{
    if (!handle || !ht_lock(&table->lock))
        return false;

    bool room = table->count < table->capacity / 2 || grow(table);
    struct ht_pair *pair = room ? find(table, handle) : NULL;
    if (pair && value) {
        table->count += !pair->handle;
        *pair = (struct ht_pair){handle, value};
    } else if (pair && pair->handle) {
        remove_pair(table, pair);
    }
    ht_unlock(&table->lock);
    return room;
}

void *ht_keep(size_t size)
{
    void *memory = NULL;

    size = (size + 15) & ~(size_t)15;
    if (size > CHUNK / 4)
        return ht_map_memory(size);
    if (!ht_lock(&keeper.lock))
        return NULL;
    if (keeper.left < size) {
        keeper.free = ht_map_memory(CHUNK);
        keeper.left = keeper.free ? CHUNK : 0;
        ht_readable_for_good(keeper.free, keeper.left);
    }
    if (keeper.left >= size) {
        memory = keeper.free;
        keeper.free += size;
        keeper.left -= size;
    }
    ht_unlock(&keeper.lock);
    return memory;
}

static const char *keep_string(const char *text, size_t most)
{
    size_t size = strlen(text) + 1;
    uintptr_t key = ht_hash(HT_HASH_SEED, text, size) | 1;
    char *kept;

    for (; (kept = (char *)ht_table_get(&keeper.strings, key)); key += 2) {
        if (strcmp(kept, text) == 0)
            return kept;
    }
    if (keeper.strings.count >= most)
        return "(one of too many names)";
    kept = ht_keep(size);
    if (kept)
        ht_table_put(&keeper.strings, key, (uintptr_t)memcpy(kept, text, size));
    return kept;
}

const char *ht_keep_string(const char *text)
{
    return keep_string(text, SIZE_MAX);
}

const char *ht_keep_label(const char *text)
{
    return keep_string(text, MOST_LABELS);
}

void ht_keep_forked(void)
{
    keeper = (struct keeper){0};
}
