/* Which open calls are waits. `explain` and --hang-timeout must agree on it. */
#ifndef HT_ANALYSIS_EXPLAIN_BLOCKING_H
#define HT_ANALYSIS_EXPLAIN_BLOCKING_H

#include "reader/fields.h"

enum ht_blocking {
    HT_BLOCKING_REGION, /* the program's own code runs inside it */
    HT_BLOCKING_NO,     /* it does work of its own, as a compilation does */
    HT_BLOCKING_POLL,
    HT_BLOCKING_JOIN,   /* the end of an OpenMP region, where workers also rest between regions */
    HT_BLOCKING_HOST,   /* it may wait for other ranks or threads */
    HT_BLOCKING_DEVICE, /* it may wait for a device, whose runtime has busy threads of its own */
};

/* `class` is that of an entry. A hot loop keeps the answer for each `serial`. */
enum ht_blocking ht_blocking_of(const struct ht_event_class *class);

/* Whether it is the event that a thread leaves while it does nothing but poll. */
bool ht_class_is_polling(const struct ht_event_class *class);

/* Whether an event that is no entry or exit shows that something awaited has happened. */
bool ht_class_is_news(const struct ht_event_class *class);

#endif
