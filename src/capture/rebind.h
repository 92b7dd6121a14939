/* Changing what the loader has bound. */
#ifndef HT_CAPTURE_REBIND_H
#define HT_CAPTURE_REBIND_H

#include "capture/elf.h"

/* Points its imports of traced functions at our stubs. Says if it had any. Needs ht_with_modules.
 */
bool ht_rebind(const struct link_map *module);

/* Makes null the weak references that would have been, but for our exports. For ht_with_modules. */
void ht_unbind_weak(void *unused);

#endif
