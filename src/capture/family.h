/* Keeping the process log (session/process_log.h) from inside the traced processes. */
#ifndef HT_CAPTURE_FAMILY_H
#define HT_CAPTURE_FAMILY_H

#include <stdbool.h>

/* Whether the program has restricted its own system calls, so that one of ours might kill it. */
bool ht_process_is_sandboxed(void);

#endif
