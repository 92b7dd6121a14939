/* Which copies of each runtime's library the process has called. Both need ht_with_modules. */
#ifndef HT_CAPTURE_RUNTIME_USES_H
#define HT_CAPTURE_RUNTIME_USES_H

#include "schema/base.h"

/*
 * Whether `function` is in the first of the unit's libraries to be called, or in a new copy of
 * that: another version, or the same one loaded again. If so, `instance` is how many came before
 * it.
 */
bool ht_runtime_use_is_new(unsigned unit, uintptr_t function, uint32_t *instance);

/* After a library has been unloaded. */
void ht_runtime_uses_forget(void);

#endif
