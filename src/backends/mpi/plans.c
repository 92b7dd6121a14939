/* The table of persistent requests, which both interfaces share. */
#include "capture/table.h"
#include "capture/unit.h"

struct ht_table ht_mpi_plans;

static void forked(void)
{
    ht_mpi_plans = (struct ht_table){0};
}

const struct ht_backend ht_mpi_backend = {.forked = forked};
