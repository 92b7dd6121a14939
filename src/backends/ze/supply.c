/* Our own timestamp events, which are made on demand, reused, and destroyed with their context. */
#include "backends/ze/state.h"

#define POOL_SIZE 256

/* Bounds what a program that runs far ahead of its device can cost. */
#define MAX_EVENTS ((size_t)1 << 18)

struct ht_ze_supply *ht_ze_supply(ze_context_handle_t context, ze_device_handle_t device)
{
    struct ht_ze_supply *supply = ht_ze.supplies;

    while (supply && (supply->context != context || supply->device->handle != device))
        supply = supply->next;
    if (supply)
        return supply;

    struct ht_ze_device *known = ht_ze_device(device);
    supply = known ? ht_ze_new(&ht_ze.spare.supplies, sizeof *supply) : NULL;
    if (supply) {
        *supply = (struct ht_ze_supply){ht_ze.supplies, context, .device = known};
        ht_ze.supplies = supply;
    }
    return supply;
}

static ze_result_t create(struct ht_ze_supply *supply, struct ht_ze_event *event)
{
    const struct ze_event_pool_desc_t pool_desc = {
        .stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
        .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE | ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP,
        .count = POOL_SIZE,
    };
    const struct ze_event_desc_t desc = {
        .stype = ZE_STRUCTURE_TYPE_EVENT_DESC,
        .index = supply->made_count % POOL_SIZE,
        .signal = ZE_EVENT_SCOPE_FLAG_HOST,
    };

    if (desc.index == 0) {
        ze_result_t result = ht_ze_real.zeEventPoolCreate(supply->context, &pool_desc, 1,
                                                          &supply->device->handle, &event->pool);
        if (result)
            return result;
        supply->pool = event->pool;
    }

    ze_result_t result = ht_ze_real.zeEventCreate(supply->pool, &desc, &event->handle);
    if (result && event->pool)
        ht_ze_real.zeEventPoolDestroy(event->pool);
    return result;
}

static struct ht_ze_event *make(struct ht_ze_supply *supply)
{
    if (supply->made_count == MAX_EVENTS) {
        HT_ZE_WARN("more than %zu commands are held at once; further ones are not timed",
                   MAX_EVENTS);
        return NULL;
    }

    struct ht_ze_event *event = ht_ze_new(&ht_ze.spare.events, sizeof *event);
    ze_result_t result = event ? create(supply, event) : ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    if (!event || result) {
        HT_ZE_WARN("cannot create an event (error 0x%x); some device work is not timed", result);
        ht_ze_free(&ht_ze.spare.events, event);
        return NULL;
    }
    event->supply = supply;
    event->next_made = supply->made;
    supply->made = event;
    supply->made_count++;
    return event;
}

static struct ht_ze_event *reuse(struct ht_ze_supply *supply)
{
    struct ht_ze_event *event = supply->unused;
    ze_result_t result = ht_ze_real.zeEventHostReset(event->handle);

    if (result) {
        HT_ZE_WARN("cannot reset an event (error 0x%x); some device work is not timed", result);
        return NULL;
    }
    supply->unused = event->next_unused;
    return event;
}

struct ht_ze_event *ht_ze_event_take(struct ht_ze_supply *supply)
{
    struct ht_ze_event *event = supply->unused ? reuse(supply) : make(supply);

    if (event)
        event->taken = true;
    return event;
}

static void offer(struct ht_ze_event *event)
{
    if (!event->taken && !event->replaces) {
        event->next_unused = event->supply->unused;
        event->supply->unused = event;
    }
}

void ht_ze_event_give(struct ht_ze_event *event)
{
    if (event) {
        event->taken = false;
        offer(event);
    }
}

void ht_ze_event_replace(ze_event_handle_t theirs, struct ht_ze_event *own)
{
    struct ht_ze_event *earlier = (struct ht_ze_event *)ht_table_get(&ht_ze.replacements, theirs);

    if ((own || earlier) && !ht_table_put(&ht_ze.replacements, theirs, (uintptr_t)own))
        return;
    if (own)
        own->replaces = theirs;
    if (earlier) {
        earlier->replaces = 0;
        offer(earlier);
    }
}

static void destroy(struct ht_ze_supply *supply)
{
    while (supply->lists) {
        ht_table_put(&ht_ze.lists, supply->lists->handle, 0);
        ht_ze_list_free(supply->lists);
    }

    /* The newest come first, so a pool's owner is the last of its events. */
    for (struct ht_ze_event *event = supply->made, *next; event; event = next) {
        next = event->next_made;
        if (event->replaces)
            ht_table_put(&ht_ze.replacements, event->replaces, 0);
        ht_ze_real.zeEventDestroy(event->handle);
        if (event->pool)
            ht_ze_real.zeEventPoolDestroy(event->pool);
        ht_ze_free(&ht_ze.spare.events, event);
    }
    ht_ze_free(&ht_ze.spare.supplies, supply);
}

void ht_ze_context_destroying(ze_context_handle_t context)
{
    if (!ht_ze_enter())
        return;
    for (struct ht_ze_supply **link = &ht_ze.supplies, *supply; (supply = *link);) {
        if (supply->context == context) {
            *link = supply->next;
            destroy(supply);
        } else {
            link = &supply->next;
        }
    }
    ht_ze_leave();
}
