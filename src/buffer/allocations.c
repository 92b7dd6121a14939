/* Following allocations, in a tree of address ranges. A handle is a range of one byte. */
#include "buffer/allocations.h"

#include "buffer/records.h"

#include <search.h>

struct allocation {
    const char *api;
    bool is_range;
    uint64_t first, last;
    uint64_t references;
    hetrace_agent_t agent;
};

static void *tree; /* under ht_records_lock */

/* Ranges that overlap are equal. */
static int compare(const void *left, const void *right)
{
    const struct allocation *a = left, *b = right;

    if (a->api != b->api)
        return (uintptr_t)a->api < (uintptr_t)b->api ? -1 : 1;
    if (a->is_range != b->is_range)
        return a->is_range ? 1 : -1;
    return a->last < b->first ? -1 : a->first > b->last;
}

static struct allocation *find(const struct allocation *key)
{
    struct allocation *const *node = tfind(key, &tree, compare);

    return node ? *node : NULL;
}

static struct allocation *find_at(const char *api, bool is_range, uint64_t address)
{
    return find(&(struct allocation){api, is_range, .first = address, address});
}

static void forget(struct allocation *allocation)
{
    tdelete(allocation, &tree, compare);
    free(allocation);
}

/* What the new one overlaps has gone with no call of its own, as with a destroyed context. */
static void add(const struct ht_meaning *meaning, const hetrace_memory_record_t *memory)
{
    struct allocation *made = ht_zalloc(sizeof *made);
    uint64_t more = meaning->is_range && memory->bytes ? memory->bytes - 1 : 0;

    *made = (struct allocation){
        .api = memory->api,
        .is_range = meaning->is_range,
        .first = memory->address,
        .last = memory->address + HT_MIN(more, UINT64_MAX - memory->address),
        .references = 1,
        .agent = memory->agent,
    };
    for (struct allocation *gone; (gone = find(made));)
        forget(gone);
    if (!tsearch(made, &tree, compare))
        free(made);
}

/* Returns whether that was the last release of an allocation, and gives `memory` its agent. */
static bool count_reference(const struct ht_meaning *meaning, hetrace_memory_record_t *memory)
{
    struct allocation *found = find_at(memory->api, false, memory->address);

    if (!found)
        found = find_at(memory->api, true, memory->address);
    if (!found || found->first != memory->address)
        return false;
    if (meaning->effect == HT_EFFECT_RETAINS)
        found->references++;
    else
        found->references--;
    if (found->references)
        return false;
    memory->agent = found->agent;
    forget(found);
    return true;
}

bool ht_allocations_wanted(void)
{
    return ht_contexts_wanting(HETRACE_KIND_MEMORY_ALLOCATION, UINT32_MAX) ||
           ht_contexts_wanting(HETRACE_KIND_MEMORY_COPY, UINT32_MAX);
}

void ht_allocations_change(struct ht_cause *cause, const struct ht_meaning *meaning,
                           hetrace_memory_record_t *memory)
{
    bool allocates = meaning->effect == HT_EFFECT_ALLOCATES, frees = false;

    if (!memory->address)
        return;
    pthread_mutex_lock(&ht_records_lock);
    if (allocates)
        add(meaning, memory);
    else
        frees = count_reference(meaning, memory);
    pthread_mutex_unlock(&ht_records_lock);

    memory->record.size = sizeof *memory;
    memory->record.kind = HETRACE_KIND_MEMORY_ALLOCATION;
    memory->record.operation = allocates ? HT_MEMORY_ALLOCATE : HT_MEMORY_FREE;
    if (allocates || frees)
        ht_cause_send(cause, &memory->record, NULL, 0);
}

hetrace_agent_t ht_allocations_owner(const char *api, uint64_t address)
{
    if (!address || !ht_contexts_wanting(HETRACE_KIND_MEMORY_COPY, UINT32_MAX))
        return HETRACE_AGENT_UNKNOWN;
    pthread_mutex_lock(&ht_records_lock);

    const struct allocation *found = find_at(api, true, address);
    hetrace_agent_t agent = found ? found->agent : HETRACE_AGENT_UNKNOWN;
    pthread_mutex_unlock(&ht_records_lock);
    return agent;
}
