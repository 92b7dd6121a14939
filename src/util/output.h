/* The file that a command was asked to write. "-" stands for stdout. */
#ifndef HT_UTIL_OUTPUT_H
#define HT_UTIL_OUTPUT_H

#include "util/out.h"

/* Both report an error, and return false. A new file is private, as the trace is. */
bool ht_output_open(struct ht_out *out, const char *path);

/* A file that is cut off is removed, since a viewer would show it and not say so. */
bool ht_output_close(struct ht_out *out, const char *path);

#endif
