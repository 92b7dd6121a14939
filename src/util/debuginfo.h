/* Opening a binary with libdw, along with its separate debug file. It never asks the network. */
#ifndef HT_UTIL_DEBUGINFO_H
#define HT_UTIL_DEBUGINFO_H

#include <elfutils/libdwfl.h>

/*
 * Takes over `fd`, which is open on `path`. The debug file is looked for under `root` first, which
 * is "" or another process's root folder in /proc. Returns NULL if the file is no binary. Either
 * way the caller gives `*dwfl` to dwfl_end.
 */
Dwfl_Module *ht_debuginfo_open(Dwfl **dwfl, int fd, const char *root, const char *path);

#endif
