/* Device work that has been launched and not yet reported, oldest first. Zero is an empty one. */
#ifndef HT_CAPTURE_BACKLOG_H
#define HT_CAPTURE_BACKLOG_H

#include "capture/table.h"

/* The first member of a back end's own record. */
struct ht_pending {
    struct ht_pending *_Atomic next;
};

/* Any thread adds; only the one that is polling removes. */
struct ht_backlog {
    struct ht_lock lock;
    struct ht_pending *_Atomic first;
    struct ht_pending *last, *unused;
    uint32_t added;
    _Atomic uint32_t polls_asked; /* whoever raises it from 0 does them all */
};

/* A record as it was when last used, or a zeroed one; NULL if there is none to be had. */
void *ht_backlog_take(struct ht_backlog *backlog, size_t size);
void ht_backlog_give_back(struct ht_backlog *backlog, void *record);

/* Adds a record that was taken. Returns true now and then, when it is time to poll. */
bool ht_backlog_add(struct ht_backlog *backlog, void *record);

/*
 * Offers each record to `settle`, with no lock held, and takes back those that it is done with. It
 * gives up after `patience` in a row that are not. A thread that is polling already does it
 * instead.
 */
void ht_backlog_poll(struct ht_backlog *backlog, size_t patience,
                     bool (*settle)(void *record, void *context), void *context);

#endif
