/* The dynamic loader's functions, as the program sees them with us in front. */
#ifndef HT_CAPTURE_LOADER_H
#define HT_CAPTURE_LOADER_H

#include "schema/base.h"

/* Called by machine.S with the integer arguments. Each returns the function to jump to. */
void *ht_divert_dlsym(const uintptr_t *arguments);
void *ht_divert_dlvsym(const uintptr_t *arguments);
void *ht_divert_dlopen(const uintptr_t *arguments);
void *ht_divert_dlmopen(const uintptr_t *arguments);

/* Hooks whatever has been loaded since the last time, and did not announce itself. */
void ht_loader_settle(void);

/* Called then too, unless it is NULL: for a back end whose runtime may yet be loaded. */
extern void (*_Atomic ht_loader_watcher)(void);

/* For a library that was not preloaded: hooks all that is loaded, and from then on what comes. */
void ht_loader_catch_up(void);

#endif
