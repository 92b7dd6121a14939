/* "Did you mean", for a word that is none of those known. It allocates nothing. */
#ifndef HT_SESSION_SPELLING_H
#define HT_SESSION_SPELLING_H

#include "schema/base.h"

struct ht_hint {
    char text[80];
};

/*
 * " (did you mean 'tally'?)", with `prefix` before the known word; or "" if none is near. Use as
 * ht_did_you_mean(...).text within one expression.
 */
struct ht_hint ht_did_you_mean(const char *word, size_t length, const char *prefix,
                               const char *const *known, size_t count);

#endif
