/* The --from and --to options. */
#ifndef HT_CLI_TIMES_H
#define HT_CLI_TIMES_H

#include "schema/base.h"

/* Either text may be NULL, which leaves its time as it is. Reports why not, and returns false. */
bool ht_window_parse(const char *from, const char *to, uint64_t start_ns, uint64_t *from_ns,
                     uint64_t *to_ns);

#endif
