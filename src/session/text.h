/* String helpers that allocate nothing, for use on either side of the traced process. */
#ifndef HT_SESSION_TEXT_H
#define HT_SESSION_TEXT_H

#include "schema/base.h"

#define HT_HASH_SEED UINT64_C(0xCBF29CE484222325)

uint64_t ht_hash(uint64_t seed, const void *data, size_t size);

/* Like strcmp, but safe while a sanitizer that intercepts strcmp is still starting. */
int ht_compare(const char *a, const char *b);

bool ht_starts_with(const char *text, const char *prefix);

/* In any case, and with any slashes after it. `extension` has its dot. */
bool ht_has_extension(const char *path, const char *extension);

const char *ht_base_name(const char *path);

/* Steps through a list whose items are parted by commas or spaces. Returns false at its end. */
bool ht_next_item(const char **list, const char **item, size_t *length);

/* The same for paths, which are parted by commas or colons. `path` holds PATH_MAX bytes. */
bool ht_next_path(const char **list, char *path);

/* Whether an item is `word`, in any case. */
bool ht_item_is(const char *item, size_t length, const char *word);

/* Whether a pattern with `*`, `?` and `[a-z]` matches `name`; and whether any in a list does. */
bool ht_pattern_matches(const char *pattern, size_t length, const char *name);
bool ht_list_matches(const char *patterns, const char *name);

#endif
