/* The decoding tables that are compiled out of a trace's own metadata. Read-only once made. */
#ifndef HT_READER_SCHEMA_H
#define HT_READER_SCHEMA_H

#include "schema/catalog.h"
#include "schema/packet.h"
#include "util/map.h"

enum ht_type_kind {
    HT_TYPE_INTEGER,
    HT_TYPE_FLOAT,
    HT_TYPE_STRING, /* ends at a NUL */
    HT_TYPE_STRUCT,
    HT_TYPE_TEXT, /* these two are one byte each, and an array of them is one value */
    HT_TYPE_BYTE,
};

/* How an integer's labels apply. */
enum ht_naming { HT_NAMING_ENUM, HT_NAMING_FLAGS, HT_NAMING_KEYS };

struct ht_label {
    uint64_t value;
    const char *name;
};

enum ht_shape { HT_SHAPE_SINGLE, HT_SHAPE_ARRAY, HT_SHAPE_SEQUENCE };

struct ht_field {
    const char *name;
    const struct ht_type *type;
    enum ht_shape shape;
    uint32_t offset; /* in the fixed part; for a sequence, that of its length */
    uint32_t count;  /* of an array; for a sequence, the size of its length */
    int mark;        /* its place in the event's marks, or -1 */
};

struct ht_type {
    enum ht_type_kind kind;
    uint32_t size; /* of the fixed part; 0 for a string */
    unsigned depth;
    bool is_signed, hex;
    enum ht_naming naming;
    HT_VECTOR(struct ht_label) labels; /* sorted by value */
    /* A sequence stands where its length does. Their contents follow the fixed part in this order.
     */
    HT_VECTOR(struct ht_field) fields;
    size_t first_sequence, after_sequences; /* the run of fields that holds them all */
};

enum ht_event_kind { HT_EVENT_INSTANT, HT_EVENT_ENTRY, HT_EVENT_EXIT, HT_EVENT_DEVICE };

/* A Python call; what a site of such calls is; and the line that the next entry comes from. */
enum ht_python_role { HT_PYTHON_NONE, HT_PYTHON_CALL, HT_PYTHON_FUNCTION, HT_PYTHON_LINE };

#define HT_MAX_CODES 4

struct ht_event_class {
    uint32_t fixed_size; /* with the site */
    uint8_t site_size;
    uint8_t kind;
    uint8_t call_class; /* enum ht_class */
    bool causes_device_work, is_bookkeeping;
    bool is_message;     /* an exit whose `bytes` pass between ranks, in either direction */
    bool is_own;         /* the tracer's, and of no API */
    uint8_t python_role; /* enum ht_python_role */
    uint16_t id;
    uint32_t serial; /* from 0, among all the classes of the trace */
    const char *uri;
    const char *api;
    const char *name;                  /* without _entry or _exit */
    const struct ht_type *payload;     /* a struct */
    const struct ht_event_class *exit; /* an entry's */

    /* Fields with a role, or NULL. */
    const struct ht_field *status, *bytes, *named_by, *marks;
    const struct ht_field *sent; /* of an exit: what it sent to other ranks; may be `bytes` too */
    const struct ht_field *begin, *end, *correlation, *device, *range;
    const struct ht_field *continues; /* see ht_record_continues */
    const struct ht_field *duration;  /* of the named stretch of time that an instant ends */

    /* The values of `status` that mean success; or, if `codes_fail`, failure. */
    uint64_t codes[HT_MAX_CODES];
    uint8_t code_count;
    bool codes_fail;
};

struct ht_schema {
    const struct ht_event_class **by_id; /* HT_EVENT_IDS of them, NULL where there is none */
    HT_VECTOR(struct ht_event_class *) classes;
    HT_VECTOR(struct ht_type *) types;
    struct ht_map strings;
};

/* What the metadata says of its host. */
struct ht_preamble {
    bool is_ours;
    uint64_t format;
    char hostname[256];
    uint64_t frequency;
    struct ht_clock_sample origin;
};

#define HT_METADATA_PROBLEM 160

/*
 * Fills `schema`, which may be NULL, and `preamble`. On bad text it returns false with the reason
 * in `problem`, and both hold what came before.
 */
bool ht_metadata_parse(const char *text, size_t size, struct ht_schema *schema,
                       struct ht_preamble *preamble, char problem[HT_METADATA_PROBLEM]);

/* Adds an event. `uri` gives its roles. Returns what is wrong with it, or NULL. */
const char *ht_schema_add(struct ht_schema *schema, const char *name, uint64_t id, const char *uri,
                          uint32_t site_size, struct ht_type *payload);

/* Pairs entries with exits, once all are added. */
void ht_schema_link(struct ht_schema *schema);

void ht_schema_free(struct ht_schema *schema);

/* The values of a role in "hetrace:exit?status=result&success=0,1", up to the next `&`; or NULL. */
const char *ht_uri_role(const char *uri, const char *key);
const char *ht_uri_next_value(const char *value);

/* The field with a name, which ends at a NUL, a comma or `&`. NULL if either is missing. */
struct ht_field *ht_type_field(const struct ht_type *type, const char *name);

/* The name of a value, or NULL. */
const char *ht_type_label(const struct ht_type *type, uint64_t value);

#endif
