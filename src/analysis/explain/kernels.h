/* The names of the kernels that are loaded, so that work can be named before it has run. */
#ifndef HT_ANALYSIS_EXPLAIN_KERNELS_H
#define HT_ANALYSIS_EXPLAIN_KERNELS_H

#include "analysis/objects.h"

/* Zero is empty. */
struct ht_kernels {
    struct ht_dict names; /* by process and handle */
    struct ht_map texts;
};

/* Both take the latest step, which `objects` has seen. */
void ht_kernels_step(struct ht_kernels *kernels, const struct ht_objects *objects,
                     const struct ht_step *step);

/* The demangled name of what an entry launches, which lasts until they are freed; or NULL. */
const char *ht_kernel_launched(const struct ht_kernels *kernels, const struct ht_objects *objects,
                               const struct ht_step *step);

void ht_kernels_free(struct ht_kernels *kernels);

#endif
