/* Finding the program, and seeing from its file whether it can be traced. */
#ifndef HT_LAUNCH_PROGRAM_H
#define HT_LAUNCH_PROGRAM_H

#include "session/sys.h"

/* Searches PATH as execvp does. Returns 0 or -errno. */
int ht_program_find(const char *name, char path[PATH_MAX]);

/* Leaves in `warning` what will not be traced and why, or "". */
void ht_program_inspect(const char *path, char *warning, size_t size);

#endif
