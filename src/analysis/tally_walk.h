/* The state of a tally's walk through one stream, and the counters that become its rows. */
#ifndef HT_ANALYSIS_TALLY_WALK_H
#define HT_ANALYSIS_TALLY_WALK_H

#include "analysis/tally.h"
#include "reader/python.h"

#define HT_NO_COUNTER UINT32_MAX

/* A row of the current thread. A call's times are in ticks until it is handed over. */
struct ht_walk_counter {
    struct ht_totals totals;
    const struct ht_event_class *class;
    const char *name;
    int64_t device;
    const char *range;
    const struct ht_python_function *function;
    bool is_open; /* set only while names are handed over */
};

struct ht_walk_frame {
    const struct ht_event_class *exit;
    uint64_t start, inner;
    uint64_t counted; /* its counter's total when it began */
    uint32_t counter;
};

struct ht_walk {
    struct ht_tally *tally;
    struct ht_cursor cursor;
    struct ht_packet thread;      /* the latest header of the thread whose calls these are */
    bool took_part;               /* it did more than end its process */
    const struct ht_stops *stops; /* of its process, or NULL */
    HT_VECTOR(struct ht_walk_frame) frames;
    HT_VECTOR(struct ht_walk_counter) counters;
    uint32_t *by_class; /* one more than the counter of each event id, or 0 */
    struct ht_map names;
    ht_numbers by_name;
    ht_numbers unused; /* counters that have been handed over, and have no class */
    HT_VECTOR(char) key;
    struct ht_python python;
    ht_python_sites sites;
    HT_VECTOR(uint32_t)
    by_function; /* as `by_class`, by function index + 1; 0 is for unknown ones */
};

/* Each of these three returns a counter's place in `counters`, which may have moved. */
uint32_t ht_walk_add_counter(struct ht_walk *walk, const struct ht_event_class *class,
                             const char *name, int64_t device);

/* For an event whose row is named by one of its fields. */
uint32_t ht_walk_named_counter(struct ht_walk *walk, const struct ht_record *record,
                               int64_t device);

/* For the first call of a function, and every call of a Python function. */
uint32_t ht_walk_first_counter(struct ht_walk *walk, const struct ht_record *record);

/* These add counters to the tally's rows: those of names, or all, with the thread itself. */
void ht_walk_hand_over_names(struct ht_walk *walk);
void ht_walk_end_thread(struct ht_walk *walk);

#endif
