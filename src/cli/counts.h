/* Options such as --top. */
#ifndef HT_CLI_COUNTS_H
#define HT_CLI_COUNTS_H

#include "schema/base.h"

/* A whole number from 1 up, or 0 for a NULL text. Reports why not, and returns false. */
bool ht_option_count(const char *option, const char *text, uint64_t *count);

#endif
