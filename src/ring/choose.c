/* Which old events still matter: open calls, descriptions, and what made the live objects. */
#include "analysis/explain/blocking.h"
#include "ring/survivors.h"
#include "session/text.h"

/* Of a stream's expendable survivors, this many of the oldest stay, and as many of the newest. */
#define EXPENDABLE_KEPT 1024

enum change { CREATES, RETAINS, RELEASES, DESCRIBES };

static const char *const change_roles[] = {"creates", "retains", "releases", "describes"};

struct use {
    uint64_t key[3]; /* process, API and handle */
    uint64_t ticks;
    size_t order;
    enum change change;
    struct ht_survivor *by;
};

typedef HT_VECTOR(struct use) uses;

static void add_handles(uses *all, struct ht_survivor *survivor, enum change change,
                        const struct ht_record *record, const struct ht_field *field)
{
    const uint8_t *at = record->fields + field->offset;
    size_t count = field->shape == HT_SHAPE_ARRAY ? field->count : 1, size = field->type->size;

    if (field->shape == HT_SHAPE_SEQUENCE)
        at = ht_record_sequence(record, field, &count);
    for (; size && size <= sizeof(uint64_t) && count--; at += size) {
        uint64_t handle = ht_read_unsigned(at, size);

        if (handle)
            HT_PUSH(*all, (struct use){{survivor->first.packet.process,
                                        (uintptr_t)record->class->api, handle},
                                       record->ticks,
                                       all->count,
                                       change,
                                       survivor});
    }
}

/* Returns whether it is of a kind that has to do with handles. */
static bool add_uses(uses *all, struct ht_survivor *survivor)
{
    const struct ht_record *first = &survivor->first.record, *exit = &survivor->exit.record;
    bool any = false;

    for (enum change change = CREATES; change <= DESCRIBES; change++) {
        const char *name = ht_uri_role(first->class->uri, change_roles[change]);
        const struct ht_record *record = change == CREATES && exit->class ? exit : first;

        /* `describes=yes` names no handle: such an event is kept as any other description is. */
        any |= name && (change != DESCRIBES || ht_type_field(record->class->payload, name));
        for (; name; name = ht_uri_next_value(name)) {
            const struct ht_field *field = ht_type_field(record->class->payload, name);

            if (field)
                add_handles(all, survivor, change, record, field);
        }
    }
    return any;
}

static int compare_uses(const void *left, const void *right)
{
    const struct use *a = left, *b = right;
    int order = memcmp(a->key, b->key, sizeof a->key);

    order = order ? order : HT_ORDER(a->ticks, b->ticks);
    return order ? order : HT_ORDER(a->order, b->order);
}

/*
 * Follows one handle. A release with nothing to undo stays, since the creation may lie in the part
 * of another thread's stream that has not been dropped yet.
 */
static void hold_what_stands(struct use *uses_of_handle, size_t count)
{
    struct ht_survivor *unmatched = NULL, *description = NULL;
    size_t standing = 0;

    for (size_t i = 0; i < count; i++) {
        struct use use = uses_of_handle[i];

        if (use.change == CREATES)
            standing = 0;
        if (use.change == CREATES || (use.change == RELEASES && standing <= 1))
            description = NULL;
        if (use.change == DESCRIBES)
            description = use.by;
        else if (use.change != RELEASES)
            uses_of_handle[standing++] = use;
        else if (standing)
            standing--;
        else
            unmatched = use.by;
    }
    for (size_t i = 0; i < standing; i++)
        uses_of_handle[i].by->holds++;
    if (description)
        description->holds++;
    if (unmatched) {
        unmatched->holds++;
        unmatched->expendable = true;
    }
}

struct twins {
    struct ht_survivor *first, *latest;
};

/*
 * A description is the same if all of it is; a call, if its function and first argument are. Signs
 * of polling are all the same, since only the latest says anything.
 */
static void hold_first_and_latest(struct ht_dict *seen, struct ht_survivor *survivor)
{
    const struct ht_record *record = &survivor->first.record;
    size_t size = (size_t)(record->end - record->fields);

    if (survivor->exit.record.class)
        size = HT_MIN(size, sizeof(uint64_t));
    else if (ht_class_is_polling(record->class))
        size = 0;

    uint64_t key[] = {record->class->id, ht_hash(HT_HASH_SEED, record->fields, size)};
    struct twins *twins = ht_dict_add(seen, key, sizeof key, sizeof *twins);

    if (twins->latest)
        twins->latest->holds--;
    *(twins->first ? &twins->latest : &twins->first) = survivor;
    survivor->holds++;
}

static void thin_out(const ht_survivors *stream)
{
    size_t count = 0, at = 0;

    HT_EACH (each, *stream)
        count += (*each)->holds && (*each)->expendable;
    HT_EACH (each, *stream) {
        if ((*each)->holds && (*each)->expendable && ++at > EXPENDABLE_KEPT &&
            at + EXPENDABLE_KEPT <= count)
            (*each)->holds = 0;
    }
}

static void sort_out(const ht_survivors *stream, uses *all)
{
    struct ht_dict seen = {0};

    HT_EACH (each, *stream) {
        struct ht_survivor *survivor = *each;
        const struct ht_event_class *class = survivor->first.record.class;

        if (survivor->is_request) {
            survivor->expendable = true;
        } else if (class->kind == HT_EVENT_ENTRY && !survivor->exit.record.class) {
            survivor->holds++;
        } else if (add_uses(all, survivor)) {
            survivor->expendable = class->kind == HT_EVENT_ENTRY && !class->is_bookkeeping;
        } else {
            survivor->expendable = class->kind == HT_EVENT_ENTRY;
            hold_first_and_latest(&seen, survivor);
        }
    }
    ht_dict_free(&seen);
}

void ht_survivors_choose(const ht_survivors *streams, size_t count)
{
    uses all = {0};

    for (size_t i = 0; i < count; i++)
        sort_out(&streams[i], &all);
    HT_SORT(all, compare_uses);
    for (size_t start = 0, end = 0; start < all.count; start = end) {
        while (end < all.count &&
               memcmp(all.items[end].key, all.items[start].key, sizeof all.items->key) == 0)
            end++;
        hold_what_stands(all.items + start, end - start);
    }
    for (size_t i = 0; i < count; i++)
        thin_out(&streams[i]);
    free(all.items);
}
