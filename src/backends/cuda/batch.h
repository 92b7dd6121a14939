/* Counting the bytes of a batch of copies. */
#ifndef HT_BACKENDS_CUDA_BATCH_H
#define HT_BACKENDS_CUDA_BATCH_H

#include "capture/peek.h"

/* The sum of `bytes`, an expression in `op`, over an array of the program's. */
#define HT_BATCH_SUM(ops, count, bytes)                                                            \
    ({                                                                                             \
        uint64_t sum = 0;                                                                          \
                                                                                                   \
        for (size_t at = 0; at < (count); at++) {                                                  \
            __auto_type op = HT_PEEKED(&(ops)[at]);                                                \
                                                                                                   \
            sum += (bytes);                                                                        \
        }                                                                                          \
        sum;                                                                                       \
    })

#endif
