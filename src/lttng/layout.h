/* How our events look in LTTng, which the transport writes and the importer reads back. */
#ifndef HT_LTTNG_LAYOUT_H
#define HT_LTTNG_LAYOUT_H

#include "reader/schema.h"

/* In a host's folder, what hetrace's own session wrote. HOST.lttng, beside it, is a link to it. */
#define HT_LTTNG_FOLDER ".lttng"

/* Set by a launcher that has a session: an event that no session takes is then lost. */
#define HT_LTTNG_VARIABLE "HETRACE_LTTNG_SESSION"

/* Every event ends with these, and an entry then with its site. */
#define HT_LTTNG_RUN "_run"      /* the low half of the job's id */
#define HT_LTTNG_POSITION "_id"  /* the stream and the index; of an entry, its correlation id */
#define HT_LTTNG_TIME "_time_ns" /* some calls are reported long after they were made */
#define HT_LTTNG_SITE "_site"

/* Says whose the stream in its `_id` is from here on, and takes no place in that stream. */
#define HT_LTTNG_STREAM_EVENT "hetrace:stream"

/* The roles in an event's URI, which LTTng cuts at 255 bytes, start with its id in our metadata. */
#define HT_LTTNG_ID_ROLE "id"

/* The strings of a list are joined, and their sizes are in a field with this name. */
#define HT_LTTNG_SIZES "_%s_sizes"

/*
 * LTTng has no structs, so each member is a field, such as `desc__width`. A sequence of structs
 * is a sequence for each member.
 */
struct ht_leaf {
    char *name;
    const struct ht_field *field; /* of the event */
    const struct ht_type *type;   /* never a struct: an array of them in a struct is bytes */
    uint32_t offset, count;       /* in the field's value, or in each item of it */
    bool is_array;
};

typedef HT_VECTOR(struct ht_leaf) ht_leaves;

void ht_leaves_add(ht_leaves *leaves, const struct ht_field *field);
void ht_leaves_free(ht_leaves *leaves);

#endif
