/* C++ names as people write them. */
#ifndef HT_UTIL_DEMANGLE_H
#define HT_UTIL_DEMANGLE_H

/*
 * A string for the caller to free. NULL if the name is not mangled, would pass 64 KiB, or there is
 * no C++ runtime.
 */
char *ht_demangle(const char *name);

#endif
