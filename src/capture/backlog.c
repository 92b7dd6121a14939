/* A list under a short lock. Taking a record shows that no signal handler has interrupted its
 * holder. */
#include "capture/backlog.h"

#define BATCH 64

static void put_unused(struct ht_backlog *backlog, struct ht_pending *record)
{
    record->next = backlog->unused;
    backlog->unused = record;
}

void *ht_backlog_take(struct ht_backlog *backlog, size_t size)
{
    if (!ht_lock(&backlog->lock))
        return NULL;

    struct ht_pending *record = backlog->unused;
    if (record)
        backlog->unused = record->next;
    ht_unlock(&backlog->lock);
    return record ? record : ht_keep(size);
}

void ht_backlog_give_back(struct ht_backlog *backlog, void *record)
{
    ht_lock(&backlog->lock);
    put_unused(backlog, record);
    ht_unlock(&backlog->lock);
}

bool ht_backlog_add(struct ht_backlog *backlog, void *record)
{
    ht_lock(&backlog->lock);
    ((struct ht_pending *)record)->next = NULL;
    *(backlog->last ? &backlog->last->next : &backlog->first) = record;
    backlog->last = record;

    bool due = ++backlog->added % BATCH == 0;
    ht_unlock(&backlog->lock);
    return due;
}

static void poll_once(struct ht_backlog *backlog, size_t patience,
                      bool (*settle)(void *record, void *context), void *context)
{
    struct ht_pending *_Atomic *link = &backlog->first;
    struct ht_pending *before = NULL;

    for (size_t misses = 0; *link && misses < patience;) {
        struct ht_pending *record = *link;

        if (settle(record, context)) {
            ht_lock(&backlog->lock);
            *link = record->next;
            if (backlog->last == record)
                backlog->last = before;
            put_unused(backlog, record);
            ht_unlock(&backlog->lock);
            misses = 0;
        } else {
            before = record;
            link = &record->next;
            misses++;
        }
    }
}

void ht_backlog_poll(struct ht_backlog *backlog, size_t patience,
                     bool (*settle)(void *record, void *context), void *context)
{
    if (!backlog->first || !ht_lock(&backlog->lock))
        return;
    ht_unlock(&backlog->lock);
    if (atomic_fetch_add(&backlog->polls_asked, 1) > 0)
        return;
    for (uint32_t asked = 1; asked;) {
        poll_once(backlog, patience, settle, context);
        asked = atomic_fetch_sub(&backlog->polls_asked, asked) - asked;
    }
}
