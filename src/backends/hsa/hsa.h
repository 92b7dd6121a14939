/* What other back ends may ask of HSA's. */
#ifndef HT_BACKENDS_HSA_H
#define HT_BACKENDS_HSA_H

#include <stdbool.h>

/* Whether kernels and copies are timed through HSA, so that a layer above need not time them. */
bool ht_hsa_times_device(void);

#endif
