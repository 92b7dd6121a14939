/* What lies behind an event of <hetrace/reader.h>. */
#ifndef HT_PUBLIC_EVENT_H
#define HT_PUBLIC_EVENT_H

#include "reader/steps.h"

#pragma GCC visibility push(default)
#include <hetrace/reader.h>
#pragma GCC visibility pop

struct ht_public_event {
    struct hetrace_reader_event shown; /* first, so that the caller's pointer is to the whole */
    const struct ht_record *record;
    struct ht_origin *origin;
    struct hetrace_reader *reader;
};

/* Copies as much as the caller's struct has room for. Both begin with their size. */
static inline void ht_public_fill(void *theirs, const void *ours, size_t size)
{
    size_t room = HT_MIN(*(size_t *)theirs, size);

    if (room > sizeof room)
        memcpy((size_t *)theirs + 1, (const size_t *)ours + 1, room - sizeof room);
}

#endif
