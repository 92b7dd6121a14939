/* A user's list of findings to leave out. docs/validate.md gives its syntax. */
#ifndef HT_ANALYSIS_VALIDATE_SUPPRESSIONS_H
#define HT_ANALYSIS_VALIDATE_SUPPRESSIONS_H

#include "analysis/validate/validate.h"

/* Both are patterns. */
struct ht_suppression {
    char *rule;
    char *place;  /* NULL for anywhere */
    char *source; /* FILE:LINE, where it is written */
    bool used;
};

/* Zero is empty. */
typedef HT_VECTOR(struct ht_suppression) ht_suppressions;

/* Adds those in a file. Reports the first thing wrong with it, and returns false. */
bool ht_suppressions_read(ht_suppressions *suppressions, const char *path);

/* Takes out the findings that match, and counts them. Reports each suppression that none does. */
void ht_suppressions_apply(ht_suppressions *suppressions, struct ht_validation *validation);

void ht_suppressions_free(ht_suppressions *suppressions);

#endif
