/* What back ends keep their state with: a lock, a table by handle, and a pool. None uses malloc. */
#ifndef HT_CAPTURE_TABLE_H
#define HT_CAPTURE_TABLE_H

#include "schema/base.h"

/* Held for a few instructions, and never across a call into a runtime. Zero is unlocked. */
struct ht_lock {
    _Atomic uintptr_t owner;
};

/* Returns false, rather than wait for ever, in a signal handler that interrupted the holder. */
bool ht_lock(struct ht_lock *lock);
void ht_unlock(struct ht_lock *lock);

/* From a handle, which is not 0, to a word. Zero is an empty table. Any thread may call. */
struct ht_table {
    struct ht_lock lock;
    struct ht_pair *pairs;
    size_t capacity, count;
};

/* Returns 0 for a handle that is not there. */
uintptr_t ht_table_get(struct ht_table *table, uintptr_t handle);

/* A value of 0 removes the handle. Returns false if memory has run out. */
bool ht_table_put(struct ht_table *table, uintptr_t handle, uintptr_t value);

/* Zeroed memory that is never given back, for what lasts as long as the process. */
void *ht_keep(size_t size);

/* One lasting copy of each distinct string. NULL if memory has run out. */
const char *ht_keep_string(const char *text);

/* The same for names that a program may make up without end: past a limit, new ones share one. */
const char *ht_keep_label(const char *text);

/* In a forked child: drops a lock that a thread of the parent held. */
void ht_keep_forked(void);

#endif
