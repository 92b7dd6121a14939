/* Writing a file under another name first, so that whoever finds it finds it whole. */
#ifndef HT_UTIL_DRAFT_H
#define HT_UTIL_DRAFT_H

#include "util/out.h"

#include <limits.h>

struct ht_draft {
    struct ht_out out;
    char path[PATH_MAX];
};

/* Its name is `name` with a dot in front, which CTF readers pass over. A failure is in `out`. */
void ht_draft_open(struct ht_draft *draft, const char *folder, const char *name);

/* Gives it the name `path`; or, if anything has failed, removes it and returns a negative errno. */
int ht_draft_publish(struct ht_draft *draft, const char *path);

#endif
