/* The steps of one host's trace while it is being written: in passes, and each step once. */
#ifndef HT_COMPAT_RPD_WRITER_FOLLOW_H
#define HT_COMPAT_RPD_WRITER_FOLLOW_H

#include "reader/steps.h"

struct ht_follow {
    const char *folder;
    struct ht_steps steps;

    struct ht_map numbers; /* of streams, in the order of the trace's and of the bookmarks */
    HT_VECTOR(struct ht_bookmark) bookmarks;
    char *metadata;
};

/* `folder` is the host's, and must last. Reports why not. */
bool ht_follow_open(struct ht_follow *follow, const char *folder);

/* Begins a pass over what is new. The one before must have reached its end. Reports why not. */
bool ht_follow_resume(struct ht_follow *follow);

/* NULL at the end of the pass. */
const struct ht_step *ht_follow_next(struct ht_follow *follow);

/* Removes the segments that no later pass needs. */
void ht_follow_discard(const struct ht_follow *follow);

void ht_follow_close(struct ht_follow *follow);

#endif
