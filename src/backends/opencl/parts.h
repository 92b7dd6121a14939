/* What a sub-device is, in words that are the same whenever and wherever it is made. */
#ifndef HT_BACKENDS_OPENCL_PARTS_H
#define HT_BACKENDS_OPENCL_PARTS_H

#include "backends/opencl/opencl.h"

/* All zero for a whole device. */
struct ht_opencl_part {
    char region[16];       /* what `first` counts in, such as "numa1"; empty for the whole device */
    uint64_t first, units; /* a range of compute units; `units` is 0 for all of the region */
};

/* The part that `handle` is, as number `index` of those that `how` made of `parent`. */
struct ht_opencl_part ht_opencl_part_of(const struct ht_opencl_part *parent, const uint64_t *how,
                                        cl_uint index, cl_device_id handle);

/* For a sub-device whose making was not seen. It equals no other. */
struct ht_opencl_part ht_opencl_part_unknown(uint32_t number);

/* Writes `prefix` and the part, as in "cu2-3" or "numa1.cu0", or a hash if those do not fit. */
void ht_opencl_part_spell(char text[static 16], const char *prefix,
                          const struct ht_opencl_part *part);

#endif
