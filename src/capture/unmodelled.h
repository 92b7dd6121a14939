/*
 * A runtime's functions that our models lack, most often because the runtime is newer. Their
 * signatures are unknown, and a wrapper would have to guess how much of the stack they take. So
 * each gets a stub that names it in a warning at its first call, and then only jumps to it, with
 * the stack and every argument register as the caller left them.
 */
#ifndef HT_CAPTURE_UNMODELLED_H
#define HT_CAPTURE_UNMODELLED_H

#define HT_UNMODELLED_STUBS 4096
#define HT_UNMODELLED_SHIFT 7

#ifndef __ASSEMBLER__
#include "capture/elf.h"

/* Generated: shell patterns for the names of functions. Each list ends with an empty one. */
struct ht_name_pattern {
    uint64_t units;
    uint8_t length;
    char text[47];
};

/* Sorted, and each begins with two plain characters. */
extern const struct ht_name_pattern ht_name_patterns[];

/* For each character, one more than the place of the first of those that begins with it, or 0. */
extern const uint8_t ht_name_pattern_starts[256];

/* What is untraced on purpose, so that no warning is due. */
extern const struct ht_name_pattern ht_left_out_patterns[];

/* Whether the name is formed like a traced API's. Cheap, and safe at any time. */
bool ht_unmodelled_may_be(const char *name);

/*
 * The APIs, one bit each, whose loaded runtime has a function of this name. It is 0 if `user` is
 * part of that runtime, or the function is left out on purpose. Needs ht_with_modules.
 */
uint64_t ht_unmodelled_apis(const char *name, const struct link_map *user);

/* The stub for an import that is bound to `real`, or else `real`. Needs ht_with_modules. */
void *ht_unmodelled_import(const char *name, uint64_t apis, void *real);

/* The stub for a slot that is not yet bound. The loader gets the slot back at the first call. */
void *ht_unmodelled_import_lazily(const char *name, uint64_t apis, void **slot);

/* What to give the program for `real`, found under `name`: a stub if it is a library's code. */
void *ht_unmodelled_wrap(const char *name, uint64_t apis, void *real);

/* The function behind a stub. Any other address is returned as it is. */
const void *ht_unmodelled_unwrap(const void *address);

/* Warns of a call that was not traced, unless the options would have left it out anyway. */
void ht_unmodelled_called(const char *name, uint64_t apis);

/* After an unloading: frees the stubs of what is gone. Needs ht_with_modules. */
void ht_unmodelled_forget(void);

/* machine.S calls this at a stub's first use. It returns the stub, which is then entered again. */
void *ht_divert_unmodelled(const uintptr_t *arguments, void *function);

#endif
#endif
