/* Which class of ours each of libbabeltrace2's becomes, and where each field's value comes from. */
#ifndef HT_BABELTRACE_BINDING_H
#define HT_BABELTRACE_BINDING_H

#include "lttng/layout.h"
#include "reader/builder.h"
#include "reader/fields.h"

#include <babeltrace2/babeltrace.h>

#define HT_NO_MEMBER (-1)
#define HT_THAPI_PREFIX "lttng_ust_"

typedef HT_VECTOR(uint8_t) ht_bytes;

/* One of the payload's members, and the part of a field that it fills. */
struct ht_supply {
    struct ht_leaf leaf;
    int member;
    int sizes;           /* the member with the sizes of joined strings */
    HT_VECTOR(int) path; /* further down, in structs of the payload */
};

enum ht_dialect { HT_DIALECT_OTHER, HT_DIALECT_OWN, HT_DIALECT_THAPI };

struct ht_binding {
    const bt_event_class *theirs;
    const char *name; /* theirs */
    enum ht_dialect dialect;
    const struct ht_event_class *class;   /* NULL if there can be none */
    bool is_derived;                      /* made from theirs, and not one of this build's */
    HT_VECTOR(struct ht_supply) supplies; /* in the order of the fields */
    bool has_marks;

    /* The members that the transport adds. */
    int run, position, time, site;

    int endpoint; /* of an OpenMP callback in THAPI, which is both the entry and the exit */
};

/* Zero is empty. */
struct ht_bindings {
    struct ht_dict by_address, derived;
};

const struct ht_binding *ht_binding_for(struct ht_bindings *bindings, struct ht_classes *classes,
                                        const bt_event_class *theirs);
void ht_bindings_free(struct ht_bindings *bindings);

/* Makes a class with the fields of theirs; of an exit, with its entry. NULL if there is no room. */
const struct ht_event_class *ht_class_derive(struct ht_bindings *bindings,
                                             struct ht_classes *classes,
                                             const struct ht_binding *binding, const char *name);

const char *ht_member_name(const bt_field_class *layout, int index);
int ht_member_named(const bt_field_class *layout, const char *name); /* or HT_NO_MEMBER */
const bt_field_class *ht_member_class(const bt_field_class *layout, int index);
int ht_member_count(const bt_field_class *layout);

/* The class of that name beside `theirs`, or NULL. */
const bt_event_class *ht_sibling_class(const bt_event_class *theirs, const char *name);

/* Lays the event's fields out as its class of ours stores them, with slack behind them. */
struct ht_record ht_binding_store(const struct ht_binding *binding, const bt_field *payload,
                                  ht_bytes *fields);

/* A member of a struct, which may be NULL; or NULL. */
const bt_field *ht_member(const bt_field *parent, const char *name);

/* 0 if the field is NULL, or is no integer. */
uint64_t ht_field_number(const bt_field *field);

/* Appends the bytes of a string or of an array of bytes. `field` may be NULL. */
void ht_field_bytes(const bt_field *field, ht_bytes *to);

#endif
