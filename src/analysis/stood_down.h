/* Rules that could not be applied in full, and why. */
#ifndef HT_ANALYSIS_STOOD_DOWN_H
#define HT_ANALYSIS_STOOD_DOWN_H

#include "analysis/findings.h"

/* Zero is empty. */
typedef struct {
    struct ht_dict entries;
    struct ht_map reasons;
} ht_stand_downs;

/* `process` may be NULL. `why` is a phrase such as ht_process_lacks gives. Repeats count once. */
void ht_stand_downs_add(ht_stand_downs *all, const struct ht_rule *rule,
                        const struct ht_traced_process *process, const char *why);

void ht_stand_downs_free(ht_stand_downs *all);

/* One paragraph for each cause, with all the rules that it stopped. */
void ht_stand_downs_write_text(const ht_stand_downs *all, struct ht_out *out);

/* The JSON array alone, for the `stood_down` member of a document. */
void ht_stand_downs_write_json(const ht_stand_downs *all, struct ht_out *out);

#endif
