/* Changing what the loader has bound. Each function needs ht_with_modules. */
#ifndef HT_CAPTURE_REBIND_H
#define HT_CAPTURE_REBIND_H

#include "capture/elf.h"

/* Points a relocated module's imports of traced functions at our stubs. Says if it had any. */
bool ht_rebind(const struct link_map *module);

/* The function that an import is bound to, or that the loader would find for it now; or NULL. */
void *ht_rebind_target(const struct link_map *module, const struct ht_import *import);

/* Points one import at a function of ours. */
void ht_rebind_import(const struct link_map *module, const struct ht_import *import, void *ours);

/* Has the loader pass over a module's definition of a name from now on, if there is one. */
void ht_rebind_hide(const struct link_map *module, const char *name);

#endif
