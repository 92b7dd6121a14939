/*
 * What a function's notes say of its arguments, worked out once for each function.
 * docs/adding-an-api.md gives the meaning of each role. For one thread.
 */
#ifndef HT_ANALYSIS_ROLES_H
#define HT_ANALYSIS_ROLES_H

#include "reader/fields.h"

enum ht_role {
    /* Fields of the exit. */
    HT_ROLE_CREATES,
    HT_ROLE_RETURNS, /* handles and addresses that it hands out, created or not */

    /* Fields of the entry. */
    HT_ROLE_HANDLES,
    HT_ROLE_RETAINS,
    HT_ROLE_RELEASES,
    HT_ROLE_FORGETS,
    HT_ROLE_PINS,
    HT_ROLE_PART,
    HT_ROLE_COPY_TO,
    HT_ROLE_COPY_TO_OFFSET,
    HT_ROLE_COPY_TO_PITCH,
    HT_ROLE_COPY_FROM,
    HT_ROLE_COPY_FROM_OFFSET,
    HT_ROLE_COPY_FROM_PITCH,
    HT_ROLE_COPY_SIZE,
    HT_ROLE_COPY_KIND,
    HT_ROLE_WORK_QUEUE,
    HT_ROLE_WORK_BLOCKING,
    HT_ROLE_WORK_AWAITS,
    HT_ROLE_WORK_SIGNALS,
    HT_ROLE_WORK_LISTS,
    HT_ROLE_WAITS_QUEUE,
    HT_ROLE_WAITS_EVENT,
    HT_ROLE_KERNEL_LAUNCHES,
    HT_ROLE_KERNEL_SETS,
    HT_ROLE_KERNEL_CLONES,
    HT_ROLE_KERNEL_DESCRIBES,
    HT_ROLE_LIST_CLOSES,
    HT_ROLE_LIST_RESETS,
    HT_ROLE_DESCRIPTION,
    HT_ROLE_EVENT_SETS,
    HT_ROLE_EVENT_RESETS,
    HT_ROLE_TYPED,
    HT_ROLE_COUNT
};

enum ht_memory { HT_MEMORY_NONE, HT_MEMORY_DEVICE, HT_MEMORY_HOST, HT_MEMORY_SHARED };

enum ht_direction {
    HT_DIRECTION_UNKNOWN,
    HT_DIRECTION_TO_DEVICE,
    HT_DIRECTION_TO_HOST,
    HT_DIRECTION_ON_DEVICE,
    HT_DIRECTION_ON_HOST,
};

/* What a creating call makes, where a rule cares. */
enum ht_making {
    HT_MAKING_OTHER,
    HT_MAKING_CONTEXT,
    HT_MAKING_LIST,       /* work that is appended to it runs only when it is submitted */
    HT_MAKING_EVENT_POOL, /* its events stay signalled until they are reset */
};

/* One type of handle of one API, or that API's allocations. The same object wherever it is met. */
struct ht_kind {
    size_t index; /* from 0 */
    const char *api, *name;
    bool is_memory; /* its values are addresses */
};

struct ht_parameter {
    const struct ht_field *field;
    const struct ht_kind *kind; /* the API's memory, unless the field holds handles */
};

struct ht_roles {
    const struct ht_event_class *entry;
    HT_VECTOR(struct ht_parameter) of[HT_ROLE_COUNT];
    const struct ht_kind *memory_kind;
    HT_VECTOR(const struct ht_kind *) argument_kinds; /* what a kernel's argument may be */
    HT_VECTOR(const struct ht_kind *) hidden_kinds;   /* of objects that it may make unseen */

    enum ht_memory memory; /* where what it creates lies */
    enum ht_making making;
    enum ht_direction direction;
    uint64_t element_size; /* of a copy */
    bool blocks, stages, waits_for_all, releases_at_once, crosses_contexts;
    bool sized_at_exit, begins_capture, ends_capture, ends_objects;
};

/* Zero is empty. It owns what it hands out. */
struct ht_role_book {
    HT_VECTOR(struct ht_roles *) by_serial;
    struct ht_dict kinds;
};

/* `entry` is the class of an entry. */
const struct ht_roles *ht_roles_of(struct ht_role_book *book, const struct ht_event_class *entry);

void ht_role_book_free(struct ht_role_book *book);

bool ht_roles_list(const struct ht_roles *roles, enum ht_role role, const struct ht_field *field);

/* The integers that a field holds: one, or an array, bare or each in a struct. None if it was
 * absent. */
struct ht_numbers {
    const uint8_t *at;
    size_t count;
    const struct ht_type *type;
};

struct ht_numbers ht_record_numbers(const struct ht_record *record, const struct ht_field *field);

static inline uint64_t ht_numbers_at(struct ht_numbers numbers, size_t n)
{
    return ht_read_integer(numbers.at + n * numbers.type->size, numbers.type);
}

/* The integer numbered `n` among all those that a role's fields hold. Returns false past them. */
bool ht_role_number(const struct ht_roles *roles, enum ht_role role, const struct ht_record *record,
                    size_t n, uint64_t *number);

/* An integer member of the struct that a field holds, whose type is returned; or NULL. */
const struct ht_type *ht_record_member(const struct ht_record *record, const struct ht_field *field,
                                       const char *name, uint64_t *number);

#endif
