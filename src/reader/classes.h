/* The event classes of a trace that is being built: this build's own, and others described here. */
#ifndef HT_READER_CLASSES_H
#define HT_READER_CLASSES_H

#include "reader/schema.h"
#include "util/out.h"

/* A unit's metadata, as a traced process writes it. The generator makes the table. */
struct ht_block {
    const char *unit, *api, *text;
};

extern const struct ht_block ht_blocks[];
extern const size_t ht_block_count;

/* Below this are the ids of the build's own classes. */
#define HT_LOWEST_DESCRIBED_ID 0x5000U

/* Zero is empty. It owns the classes that it hands out. */
struct ht_classes {
    HT_VECTOR(char *) texts;
    HT_VECTOR(struct ht_schema *) schemas;
    struct ht_dict by_name, by_id;
    struct ht_map units;
    uint32_t described; /* pairs of ids taken so far, from the top down */
};

/*
 * One of this build's classes, such as "hip:hipMalloc_entry", "hip:kernel" or "hetrace:process",
 * or one described earlier; else NULL.
 */
const struct ht_event_class *ht_classes_find(struct ht_classes *classes, const char *name);

/* All of this build's classes with that name, of any unit. The caller frees the items. */
typedef HT_VECTOR(const struct ht_event_class *) ht_class_list;
ht_class_list ht_classes_named(struct ht_classes *classes, const char *name);

/* The class that has this id in this build's traces, if it has that name; else NULL. */
const struct ht_event_class *ht_classes_by_id(struct ht_classes *classes, const char *name,
                                              uint64_t id);

/* Takes an API's classes from this unit, such as "openmpi". Returns whether there is one. */
bool ht_classes_use(struct ht_classes *classes, const char *unit);

/* Characters that a name cannot have become underscores. */
struct ht_field_sketch {
    /* u8 to u64, i8 to i64, f32, f64, address, or a type in CTF's words. A sequence may also be
     * of text (which makes a string), byte or string. */
    const char *type;
    const char *name;
    bool is_sequence;
};

struct ht_class_sketch {
    const char *roles; /* such as "class=launch&device=1" (docs/trace-format.md), or NULL */
    const struct ht_field_sketch *fields;
    size_t field_count;
    const char *aliases; /* CTF declarations that the fields' types need, or NULL */
};

/*
 * Describes a function, and returns the class of its entry; `->exit` is that of its exit. There is
 * room for some 6,000 functions and events; past that, use one class with a `name` role. Both
 * report why not, and return NULL.
 */
const struct ht_event_class *ht_classes_add_call(struct ht_classes *classes, const char *api,
                                                 const char *name,
                                                 const struct ht_class_sketch *entry,
                                                 const struct ht_class_sketch *exit);

/* The same for an instant or a device event. */
const struct ht_event_class *ht_classes_add(struct ht_classes *classes, const char *api,
                                            const char *name, enum ht_event_kind kind,
                                            const struct ht_class_sketch *sketch);

/* The name in the metadata, for the caller to free. */
char *ht_class_full_name(const struct ht_event_class *class);

/* Parses blocks that have no preamble. Reports why not, and returns NULL. */
struct ht_schema *ht_schema_from_block(const char *text);

void ht_classes_free(struct ht_classes *classes);

#endif
