/* What only the standard binary interface can say. */
#include "generated/standard.h"

#define HT_UNIT standard
#include "backends/mpi/mpi.h"

#define PRIVATE_WORDS HT_COUNT(((struct MPI_Status *)0)->MPI_internal)
#define ABSENT UINT8_MAX

/* The two halves of a size that nothing else in a status looks like. */
enum { LOW_HALF = 0x12345678, HIGH_HALF = 0x1350 };

uint64_t ht_mpi_received(const struct MPI_Status *status)
{
    MPI_Count bytes = 0;

    HT_MPI_ASK(MPI_Get_elements_x, status, MPI_BYTE, &bytes);
    return (uint64_t)HT_MAX(bytes, 0);
}

static uint8_t offset_of(const struct MPI_Status *status, int32_t value)
{
    for (size_t i = 0; i < PRIVATE_WORDS; i++) {
        if (status->MPI_internal[i] == value)
            return (uint8_t)(offsetof(struct MPI_Status, MPI_internal) + i * sizeof value);
    }
    return ABSENT;
}

/*
 * MPICH keeps the flag in the lowest bit of the size's high word (maint/gen_abi.py), and Open MPI
 * in a word of its own, before the size (ompi_bindings/c.py). The runtime shows which by filling
 * one.
 */
void ht_mpi_describe_statuses(void)
{
    struct MPI_Status sized = {0}, cancelled = {0};

    HT_MPI_ASK(MPI_Status_set_elements_x, &sized, MPI_BYTE, (MPI_Count)HIGH_HALF << 32 | LOW_HALF);
    HT_MPI_ASK(MPI_Status_set_cancelled, &cancelled, 1);

    uint8_t shift = offset_of(&sized, HIGH_HALF) == ABSENT;
    uint8_t flag = offset_of(&cancelled, 1), low = offset_of(&sized, LOW_HALF);
    uint8_t high = offset_of(&sized, HIGH_HALF << shift);
    if (flag != ABSENT && low != ABSENT && high != ABSENT)
        HT_MPI_EMIT(status_layout, flag, low, high, shift);
}
