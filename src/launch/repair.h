/* Making a trace that was cut off or damaged readable by any CTF reader. */
#ifndef HT_LAUNCH_REPAIR_H
#define HT_LAUNCH_REPAIR_H

#include "util/out.h"

/* Says on `out` what it changes. Bytes that it takes out are kept, in files that start with a dot.
 */
bool ht_repair(const char *path, struct ht_out *out);

#endif
