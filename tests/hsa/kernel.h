/* What a program tells the stand-in's device to do, in place of machine code. */
#ifndef TESTS_HSA_KERNEL_H
#define TESTS_HSA_KERNEL_H

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

struct kernel_arguments {
    uint64_t ticks;    /* how long it takes, in tens of nanoseconds */
    hsa_signal_t gate; /* if there is one, it does not start before this is 0 */
    long runs;         /* counted by the device */
};

#endif
