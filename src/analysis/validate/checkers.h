/* The checkers that this build has. */
#ifndef HT_ANALYSIS_VALIDATE_CHECKERS_H
#define HT_ANALYSIS_VALIDATE_CHECKERS_H

#include "analysis/validate/checker.h"

typedef HT_VECTOR(const struct ht_checker *) ht_checkers;

/* By place. The caller frees the items. */
ht_checkers ht_checkers_list(void);

#endif
