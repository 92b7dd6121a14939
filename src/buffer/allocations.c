/* Following allocations, in a tree of address ranges. A handle is a range of one byte. */
#include "buffer/allocations.h"

#include "buffer/records.h"

#include <search.h>

struct allocation {
    const char *api;
    bool is_range;
    uint64_t first, last;
    uint64_t serial, references;
    hetrace_agent_t agent;
};

/* Under ht_records_lock. */
static void *tree;
static uint64_t last_serial;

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

static struct allocation *find_named(const char *api, uint64_t address)
{
    struct allocation *found = find_at(api, false, address);

    if (!found)
        found = find_at(api, true, address);
    return found && found->first == address ? found : NULL;
}

static void forget(struct allocation *allocation)
{
    tdelete(allocation, &tree, compare);
    free(allocation);
}

/* What the new one overlaps has gone: with its context, or by a free that has yet to return. */
static void add(const struct ht_meaning *meaning, const hetrace_memory_record_t *memory)
{
    struct allocation *made = ht_zalloc(sizeof *made);
    uint64_t more = meaning->is_range && memory->bytes ? memory->bytes - 1 : 0;

    *made = (struct allocation){
        .api = memory->api,
        .is_range = meaning->is_range,
        .first = memory->address,
        .last = memory->address + HT_MIN(more, UINT64_MAX - memory->address),
        .serial = ++last_serial,
        .references = 1,
        .agent = memory->agent,
    };
    for (struct allocation *gone; (gone = find(made));)
        forget(gone);
    if (!tsearch(made, &tree, compare))
        free(made);
}

/* Returns whether that was the last release of an allocation. */
static bool count_reference(const struct ht_meaning *meaning, const hetrace_memory_record_t *memory,
                            uint64_t serial)
{
    struct allocation *found = find_named(memory->api, memory->address);

    if (!found || found->serial != serial)
        return meaning->effect == HT_EFFECT_RELEASES;
    if (meaning->effect == HT_EFFECT_RETAINS)
        found->references++;
    else
        found->references--;
    if (found->references)
        return false;
    forget(found);
    return true;
}

bool ht_allocations_wanted(void)
{
    return ht_contexts_wanting(HETRACE_KIND_MEMORY_ALLOCATION, UINT32_MAX) ||
           ht_contexts_wanting(HETRACE_KIND_MEMORY_COPY, UINT32_MAX);
}

uint64_t ht_allocations_identify(const char *api, uint64_t address, hetrace_agent_t *agent)
{
    if (!address || !ht_allocations_wanted())
        return 0;
    pthread_mutex_lock(&ht_records_lock);

    const struct allocation *found = find_named(api, address);
    uint64_t serial = found ? found->serial : 0;
    if (found)
        *agent = found->agent;
    pthread_mutex_unlock(&ht_records_lock);
    return serial;
}

void ht_allocations_change(struct ht_cause *cause, const struct ht_meaning *meaning,
                           hetrace_memory_record_t *memory, uint64_t serial)
{
    bool allocates = meaning->effect == HT_EFFECT_ALLOCATES, frees = false;

    if (!(allocates ? memory->address : serial))
        return;
    pthread_mutex_lock(&ht_records_lock);
    if (allocates)
        add(meaning, memory);
    else
        frees = count_reference(meaning, memory, serial);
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
