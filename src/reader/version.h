/* Telling a file that a later release wrote from one that is damaged. */
#ifndef HT_READER_VERSION_H
#define HT_READER_VERSION_H

#include "session/sys.h"

#define HT_VERSION_PROBLEM (PATH_MAX + 100)

/*
 * The metadata gives a host's format, but its session, rings and compressed packets say theirs too.
 * Returns whether one of those is later than ours, and if so names it in `problem`.
 */
bool ht_version_find_later(const char *folder, char problem[HT_VERSION_PROBLEM]);

#endif
