/* Keeping objects, and finding them by handle or by address. */
#include "analysis/objects_store.h"

#include <search.h>

struct key {
    uint64_t process, value;
};

void ht_object_hold(struct ht_object *object)
{
    if (object)
        object->holds++;
}

/* A line of parents may be as long as the trace, so it is not followed by recursion. */
void ht_object_drop(struct ht_object *object)
{
    while (object && !--object->holds) {
        struct ht_object *parent = object->parent;

        ht_object_drop(object->context);
        free(object->arguments.items);
        free(object);
        object = parent;
    }
}

static uint64_t last_address(const struct ht_object *object)
{
    return object->value + HT_MIN(object->size ? object->size - 1 : 0, UINT64_MAX - object->value);
}

/* Ranges that overlap are equal. */
static int compare_ranges(const void *left, const void *right)
{
    const struct ht_object *a = left, *b = right;

    return last_address(a) < b->value ? -1 : a->value > last_address(b);
}

static struct ht_object *overlapping(const struct ht_family *family, uint64_t first, uint64_t size)
{
    const struct ht_object wanted = {.value = first, .size = size};
    struct ht_object **found = tfind(&wanted, &family->ranges, compare_ranges);

    return found ? *found : NULL;
}

struct ht_object *ht_objects_with_value(const struct ht_objects *objects,
                                        const struct ht_traced_process *process, uint64_t value)
{
    struct key key = {process->index, value};
    struct ht_object **first = ht_dict_find(&objects->by_value, &key, sizeof key);

    return first ? *first : NULL;
}

static bool is_believed(const struct ht_object *object)
{
    return object && (object->state == HT_OBJECT_LIVE || object->tick > object->family->doubted);
}

/* One API may use the memory of another, as CUDA's two do. */
static struct ht_object *around(struct ht_objects *objects, const struct ht_traced_process *process,
                                const struct ht_kind *kind, uint64_t address)
{
    const struct ht_family *own = ht_family_find(objects, process, kind);
    struct ht_object *object = own ? overlapping(own, address, 1) : NULL;

    if (is_believed(object))
        return object;
    HT_EACH (family, ht_owner_of(objects, process)->families) {
        object = *family && (*family)->ranges ? overlapping(*family, address, 1) : NULL;
        if (object && object->state == HT_OBJECT_LIVE && !object->is_internal)
            return object;
    }
    return NULL;
}

struct ht_object *ht_objects_find(struct ht_objects *objects,
                                  const struct ht_traced_process *process,
                                  const struct ht_kind *kind, uint64_t value)
{
    if (!value)
        return NULL;
    if (kind->is_memory)
        return around(objects, process, kind, value);

    struct ht_object *object = ht_objects_with_value(objects, process, value);
    while (object && object->family->kind != kind)
        object = object->next;
    return is_believed(object) ? object : NULL;
}

const struct ht_object *ht_objects_near(const struct ht_objects *objects,
                                        const struct ht_traced_process *process, uint64_t address,
                                        uint64_t reach)
{
    const struct ht_object *best = NULL;

    HT_EACH (first, objects->by_value.values) {
        for (const struct ht_object *each = *(struct ht_object **)*first; each; each = each->next) {
            uint64_t away = address < each->value ? each->value - address
                                                  : address - HT_MIN(address, last_address(each));

            if (each->family->process != process || !each->family->kind->is_memory ||
                !is_believed(each) || away > reach)
                continue;
            if (!best || away < reach || each->state < best->state ||
                (each->state == best->state && each->size < best->size)) {
                best = each;
                reach = away;
            }
        }
    }
    return best;
}

static void unlink_object(struct ht_objects *objects, struct ht_object *object)
{
    struct key key = {object->family->process->index, object->value};
    struct ht_object **first = ht_dict_find(&objects->by_value, &key, sizeof key), **link = first;

    while (*link != object)
        link = &(*link)->next;
    *link = object->next;
    if (!*first)
        ht_dict_remove(&objects->by_value, &key, sizeof key);
    if (object->family->kind->is_memory)
        tdelete(object, &object->family->ranges, compare_ranges);
    object->state = HT_OBJECT_FORGOTTEN;
    ht_object_drop(object);
}

static void remember_released(struct ht_objects *objects, struct ht_object *object)
{
    size_t place = objects->releases++ % HT_RELEASED_KEPT;

    if (place == objects->released.count)
        HT_PUSH(objects->released, NULL);

    struct ht_object *oldest = objects->released.items[place];
    if (oldest && oldest->state == HT_OBJECT_RELEASED)
        unlink_object(objects, oldest);
    ht_object_drop(oldest);
    ht_object_hold(object);
    objects->released.items[place] = object;
    object->state = HT_OBJECT_RELEASED;
    object->tick = ++objects->tick;
}

static bool is_kept(const struct ht_object *object)
{
    return object->references || (object->children && object->family->is_counted);
}

/* Returns the parent, if that is now due to end too. */
static struct ht_object *end(struct ht_objects *objects, struct ht_object *object, bool remember)
{
    struct ht_family *family = object->family;
    struct ht_object *parent = object->parent;

    family->live.items[object->slot] = family->live.items[--family->live.count];
    family->live.items[object->slot]->slot = object->slot;
    ht_object_hold(object);
    HT_PUSH(objects->held, object);
    HT_PUSH(objects->ended, object);
    if (remember)
        remember_released(objects, object);
    else
        unlink_object(objects, object);
    if (!parent)
        return NULL;

    /* The step holds the parent from here on, so that a chain of copies does not stay in memory. */
    object->parent = NULL;
    parent->children--;
    HT_PUSH(objects->held, parent);
    return parent->state == HT_OBJECT_LIVE && parent->is_returned ? parent : NULL;
}

void ht_objects_let_go(struct ht_objects *objects, struct ht_object *object)
{
    while (object && !is_kept(object))
        object = end(objects, object, !object->is_shared);
}

void ht_objects_forget(struct ht_objects *objects, struct ht_object *object)
{
    if (object->state == HT_OBJECT_LIVE) {
        ht_objects_let_go(objects, end(objects, object, false));
    } else if (object->state == HT_OBJECT_RELEASED) {
        ht_object_hold(object);
        HT_PUSH(objects->held, object);
        unlink_object(objects, object);
    }
}

void ht_objects_reuse(struct ht_objects *objects, const struct ht_traced_process *process,
                      uint64_t value, uint64_t size)
{
    struct ht_object *object = ht_objects_with_value(objects, process, value), *next;

    for (; object; object = next) {
        next = object->next;
        if (object->state == HT_OBJECT_RELEASED)
            ht_objects_forget(objects, object);
    }
    HT_EACH (family, ht_owner_of(objects, process)->families) {
        while (size && *family && (object = overlapping(*family, value, size))) {
            /* A live one belongs to a runtime below this one, and may hide released ones. */
            if (object->state == HT_OBJECT_LIVE) {
                if (object->value > value || last_address(object) - value < size - 1)
                    (*family)->doubted = objects->tick;
                break;
            }
            ht_objects_forget(objects, object);
        }
    }
}

struct ht_object *ht_objects_add(struct ht_objects *objects,
                                 const struct ht_traced_process *process,
                                 const struct ht_kind *kind, uint64_t value, uint64_t size)
{
    struct ht_family *family = ht_family_of(objects, process, kind);
    struct ht_object *object = ht_zalloc(sizeof *object), *old;
    struct key key = {process->index, value};
    uint64_t shared_key[] = {(uintptr_t)family, value};

    *object = (struct ht_object){family, value, size, .references = 1, .holds = 1};
    while (kind->is_memory && (old = overlapping(family, value, size))) {
        /* Another process's memory, which has no size here, may be opened many times. */
        object->is_shared |= !size && old->references;
        ht_objects_forget(objects, old);
    }
    ht_objects_reuse(objects, process, value, kind->is_memory ? size : 0);
    if (!kind->is_memory && (old = ht_objects_find(objects, process, kind, value))) {
        /* Either its release was not seen, or the runtime gives out one object many times. */
        if (old->references)
            ht_dict_add(&objects->shared, shared_key, sizeof shared_key, 1);
        ht_objects_forget(objects, old);
    }

    /* The earlier reference may outlast any number of later ones, as with MPI_Comm_group. */
    object->is_shared |= ht_dict_find(&objects->shared, shared_key, sizeof shared_key) != NULL;

    struct ht_object **first = ht_dict_add(&objects->by_value, &key, sizeof key, sizeof(void *));
    object->next = *first;
    *first = object;
    object->slot = family->live.count;
    HT_PUSH(family->live, object);
    if (kind->is_memory && !tsearch(object, &family->ranges, compare_ranges))
        abort();
    return object;
}

void ht_objects_free(struct ht_objects *objects)
{
    while (objects->by_value.values.count) {
        void *last = objects->by_value.values.items[objects->by_value.values.count - 1];

        unlink_object(objects, *(struct ht_object **)last);
    }
    HT_EACH (object, objects->released)
        ht_object_drop(*object);
    HT_EACH (object, objects->held)
        ht_object_drop(*object);
    HT_EACH (family, objects->families) {
        free((*family)->live.items);
        free(*family);
    }
    HT_EACH (owner, objects->owners) {
        free((*owner)->families.items);
        free(*owner);
    }
    free(objects->released.items);
    free(objects->ended.items);
    free(objects->held.items);
    free(objects->uses.items);
    free(objects->made.items);
    free(objects->families.items);
    free(objects->owners.items);
    ht_dict_free(&objects->by_value);
    ht_dict_free(&objects->shared);
    ht_role_book_free(&objects->book);
}
