/*
 * An LTTng-UST tracepoint and its provider, made at run time from an event's class. They are the
 * structures of LTTng's provider interface, which its macros would fill in at compile time.
 */
#ifndef HT_LTTNG_PROBE_H
#define HT_LTTNG_PROBE_H

#include "lttng/layout.h"
#include "reader/cursor.h"

#include <lttng/tracepoint-types.h>
#include <lttng/ust-events.h>

/* What follows an event's own fields. Only an entry has the site. */
struct ht_trailer {
    uint32_t run;
    uint64_t position, time_ns;
    uint16_t site;
} HT_PACKED;

/* Never freed, as LTTng keeps pointers into it. Read-only once registered. */
struct ht_probe {
    const struct ht_event_class *class;
    ht_leaves leaves;
    size_t trailer_size;

    HT_VECTOR(const struct lttng_ust_event_field *) fields;
    struct lttng_ust_tracepoint tracepoint, *tracepoints[1];
    struct lttng_ust_tracepoint_class layout;
    struct lttng_ust_event_desc event;
    const struct lttng_ust_event_desc *events[1];
    struct lttng_ust_probe_desc provider;
    const char *uri;
};

/* Talks to the session daemon. One thread at a time may call it. NULL if LTTng refuses. */
struct ht_probe *ht_probe_register(const struct ht_event_class *class);

/* Whether a filter can name the leaf. It cannot if the leaf's bytes are not in one piece. */
static inline bool ht_leaf_is_filtered(const struct ht_leaf *leaf)
{
    return leaf->field->shape != HT_SHAPE_SEQUENCE ||
           (leaf->field->type->kind != HT_TYPE_STRUCT && leaf->type->kind != HT_TYPE_STRING);
}

/* Offers an event to every session. Returns whether any took it. */
bool ht_probe_fire(const struct ht_probe *probe, const struct ht_record *record,
                   const struct ht_trailer *trailer);

/* What LTTng calls for each session; see write.c. */
struct ht_firing;
void ht_probe_callback(void *data, struct ht_firing *firing);

#endif
