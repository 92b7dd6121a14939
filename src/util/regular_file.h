/* Opening a file whose name comes from a trace or from another process. */
#ifndef HT_UTIL_REGULAR_FILE_H
#define HT_UTIL_REGULAR_FILE_H

#include "session/sys.h"

#include <errno.h>
#include <sys/stat.h>

/*
 * Opens a file to read, or returns a negative errno. A device or a pipe counts as missing: it may
 * have no end, and even opening it may have an effect.
 */
static inline int ht_open_regular(const char *path)
{
    struct stat status;

    if (stat(path, &status) < 0)
        return -errno;
    return S_ISREG(status.st_mode) ? ht_open(path, O_RDONLY) : -ENOENT;
}

#endif
