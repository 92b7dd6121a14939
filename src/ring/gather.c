/* Picking out of old segments the few events that later ones may depend on. */
#include "ring/requests.h"
#include "schema/nesting.h"

enum { KNOWN = 1, MATTERS = 2, BEARS_ON_REQUESTS = 4 };

struct open_entry {
    struct ht_record record; /* in the current packet, unless it has been copied */
    uint64_t index;
    struct ht_survivor *copied;
};

struct gathering {
    struct ht_cursor cursor;
    HT_VECTOR(struct open_entry) open;
    uint8_t *interests; /* by serial */
    ht_survivors *candidates;
    struct ht_old_requests requests;
};

static unsigned interest_of(struct gathering *gathering, const struct ht_event_class *class)
{
    static const char *const roles[] = {"creates", "retains", "releases", "describes"};
    uint8_t *interest = &gathering->interests[class->serial];

    if (HT_UNLIKELY(!*interest)) {
        bool any = class->is_bookkeeping ||
                   (class->is_own && !class->correlation && strcmp(class->name, "counter") != 0 &&
                    strcmp(class->name, "sample") != 0 && strcmp(class->name, "compared") != 0);

        for (size_t i = 0; i < HT_COUNT(roles); i++)
            any |= ht_class_has_role(class, roles[i], NULL);
        any |= ht_class_has_role(class, "mpi", "world") ||
               ht_class_has_role(class, "mpi", "status_layout");
        *interest =
            KNOWN | (any ? MATTERS : 0) | (ht_bears_on_requests(class) ? BEARS_ON_REQUESTS : 0);
    }
    return *interest;
}

static struct ht_old_event copy(const struct gathering *gathering, struct ht_record record,
                                uint64_t index)
{
    size_t site = record.class->site_size, size = (size_t)(record.end - record.fields) + site;
    uint8_t *bytes = memcpy(ht_zalloc(size + HT_READ_SLACK), record.fields - site, size);

    record.fields = bytes + site;
    record.end = bytes + size;
    return (struct ht_old_event){*gathering->cursor.packet, index, record};
}

static struct ht_survivor *copied(const struct gathering *gathering, struct open_entry *entry)
{
    if (!entry->copied) {
        entry->copied = ht_zalloc(sizeof *entry->copied);
        entry->copied->first = copy(gathering, entry->record, entry->index);
    }
    return entry->copied;
}

void ht_survivor_free(struct ht_survivor *survivor)
{
    const struct ht_record *first = &survivor->first.record;

    free((void *)(first->fields - first->class->site_size));
    free((void *)survivor->exit.record.fields);
    free(survivor);
}

static void close_down_to(struct gathering *gathering, size_t depth)
{
    while (gathering->open.count > depth) {
        struct ht_survivor *left = gathering->open.items[--gathering->open.count].copied;

        if (HT_UNLIKELY(left))
            ht_survivor_free(left);
    }
}

struct whole_call {
    const struct gathering *gathering;
    struct open_entry *entry;
    const struct ht_record *exit;
};

static struct ht_survivor *take_call(void *context)
{
    const struct whole_call *call = context;
    struct ht_survivor *survivor = copied(call->gathering, call->entry);

    survivor->exit = copy(call->gathering, *call->exit, call->gathering->cursor.index - 1);
    call->entry->copied = NULL;
    return survivor;
}

static void leave(struct gathering *gathering, const struct ht_record *exit)
{
    size_t depth = gathering->open.count;

    while (depth && gathering->open.items[depth - 1].record.class->exit != exit->class)
        depth--;
    if (!depth)
        return;

    struct open_entry *entry = &gathering->open.items[depth - 1];
    unsigned interest = interest_of(gathering, entry->record.class);
    if (HT_UNLIKELY(interest != KNOWN) && !ht_record_failed(exit)) {
        struct whole_call call = {gathering, entry, exit};

        if (interest & MATTERS)
            HT_PUSH(*gathering->candidates, take_call(&call));
        else
            ht_old_requests_follow(&gathering->requests,
                                   entry->copied ? &entry->copied->first.record : &entry->record,
                                   exit, take_call, &call);
    }
    close_down_to(gathering, depth - 1);
}

static void gather_packet(struct gathering *gathering)
{
    struct ht_record record;

    while (ht_cursor_next_in_packet(&gathering->cursor, &record)) {
        struct open_entry event = {record, gathering->cursor.index - 1, NULL};

        if (HT_UNLIKELY(gathering->open.count == HT_MAX_OPEN_CALLS))
            close_down_to(gathering, 0);
        if (record.class->kind == HT_EVENT_ENTRY)
            HT_PUSH(gathering->open, event);
        else if (record.class->kind == HT_EVENT_EXIT)
            leave(gathering, &record);
        else if (interest_of(gathering, record.class) & MATTERS)
            HT_PUSH(*gathering->candidates, copied(gathering, &event));
        else if (interest_of(gathering, record.class) & BEARS_ON_REQUESTS)
            ht_old_requests_follow(&gathering->requests, &record, &record, NULL, NULL);
    }
    HT_EACH (entry, gathering->open)
        copied(gathering, entry);
}

void ht_survivors_gather(struct ht_trace *trace, const struct ht_stream *stream,
                         ht_survivors *candidates)
{
    struct gathering gathering = {.interests = ht_zalloc(trace->class_count),
                                  .candidates = candidates};

    ht_cursor_open(&gathering.cursor, trace, stream);
    for (int32_t tid = 0; ht_cursor_next_packet(&gathering.cursor);
         tid = gathering.cursor.packet->tid) {
        if (gathering.cursor.packet->tid != tid || gathering.cursor.after_gap)
            close_down_to(&gathering, 0);
        gather_packet(&gathering);
    }
    HT_EACH (entry, gathering.open)
        HT_PUSH(*candidates, entry->copied);
    ht_old_requests_finish(&gathering.requests, candidates);
    ht_cursor_close(&gathering.cursor);
    free(gathering.open.items);
    free(gathering.interests);
}

void ht_survivors_free(ht_survivors *survivors)
{
    HT_EACH (survivor, *survivors)
        ht_survivor_free(*survivor);
    free(survivors->items);
}
