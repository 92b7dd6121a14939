/* Changing what the loader has bound. Both functions need ht_with_modules. */
#ifndef HT_CAPTURE_REBIND_H
#define HT_CAPTURE_REBIND_H

#include "capture/elf.h"

/* Points a relocated module's imports of traced functions at our stubs. Says if it had any. */
bool ht_rebind(const struct link_map *module);

/* Has the loader pass over a module's definition of a name from now on, if there is one. */
void ht_rebind_hide(const struct link_map *module, const char *name);

#endif
