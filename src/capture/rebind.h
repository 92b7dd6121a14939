/* Hooking a module that the loader bound straight to a runtime. */
#ifndef HT_CAPTURE_REBIND_H
#define HT_CAPTURE_REBIND_H

#include "capture/elf.h"

/* Points its imports of traced functions at our stubs. Says if it had any. Needs ht_with_modules.
 */
bool ht_rebind(const struct link_map *module);

#endif
