/* What only Open MPI's binary interface can say. */
#include "generated/openmpi.h"

#define HT_UNIT openmpi
#include "backends/mpi/mpi.h"

uint64_t ht_mpi_received(const struct MPI_Status *status)
{
    return status->_ucount;
}
