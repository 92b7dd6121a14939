/* Finding our libraries and putting them in LD_PRELOAD. */
#ifndef HT_LAUNCH_PRELOAD_H
#define HT_LAUNCH_PRELOAD_H

#include "session/config.h"
#include "session/sys.h"

/* The folder of libhetrace.so, found from this program's own place. Reports why not. */
bool ht_library_folder(char folder[PATH_MAX]);

/* The path of the first of these libraries that the loader finds. It is not run in this process. */
bool ht_library_find(const char *names, char path[PATH_MAX]);

/* Sets LD_PRELOAD, keeping what it had. Reports why not. */
bool ht_preload_set(const struct ht_config *config);

#endif
