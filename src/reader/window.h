/*
 * Holding a packet a piece at a time. A merge has a packet of every stream in hand, which for a
 * hundred thousand streams would be gigabytes.
 */
#ifndef HT_READER_WINDOW_H
#define HT_READER_WINDOW_H

#include "reader/cursor.h"

/* The part of the cursor's packet that is still in its file. */
struct ht_window {
    uint64_t offset;
    uint32_t size;
};

/* Lets go of the events of a packet that has just been read and checked, if they can be had again.
 */
void ht_window_open(struct ht_window *window, struct ht_cursor *cursor);

/* Gives the cursor the next whole events. Returns false at the packet's end. */
bool ht_window_slide(struct ht_window *window, struct ht_cursor *cursor);

#endif
