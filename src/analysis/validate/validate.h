/* Checking a trace against the rules of its APIs, and writing the verdict. */
#ifndef HT_ANALYSIS_VALIDATE_VALIDATE_H
#define HT_ANALYSIS_VALIDATE_VALIDATE_H

#include "analysis/objects.h"
#include "analysis/stood_down.h"

struct ht_validation {
    struct ht_steps steps;
    struct ht_objects objects; /* it has seen a step before any checker does */
    struct ht_findings findings;
    ht_stand_downs stood_down;
    uint64_t calls;      /* how many were checked */
    uint64_t suppressed; /* findings that were taken out */
    bool complete;

    struct ht_dict lacks;
};

/* Reads the whole trace, and concludes it. The trace must stay open until the result is freed. */
void ht_validate(struct ht_validation *validation, struct ht_trace *trace);

void ht_validation_free(struct ht_validation *validation);

void ht_validation_write_text(const struct ht_validation *validation, struct ht_out *out);
void ht_validation_write_json(const struct ht_validation *validation, struct ht_out *out);

/* Every rule, with its severity and what it means. */
void ht_rules_write_text(struct ht_out *out);
void ht_rules_write_json(struct ht_out *out);

#endif
