/* What only MPICH's binary interface can say. */
#include "generated/mpich.h"

#define HT_UNIT mpich
#include "backends/mpi/mpi.h"

uint64_t ht_mpi_received(const struct MPI_Status *status)
{
    /* The lowest bit of the high word is the cancelled flag. */
    return (uint64_t)((uint32_t)status->count_hi_and_cancelled >> 1) << 32 |
           (uint32_t)status->count_lo;
}
