/* Mistakes with MPI's handles. */
#include "twins.h"

#include <mpi.h>

static void leak(void)
{
    MPI_Comm copy;

    MPI_Init(NULL, NULL);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy); /* leak */
    if (RIGHT)
        MPI_Comm_free(&copy);
    MPI_Finalize();
}

/* The right twin gets one handle twice over, in ways that MPI allows. */
static void second_release(void)
{
    MPI_Datatype pair, quad, inner;
    MPI_Group groups[2];
    MPI_Aint none;
    int count;

    MPI_Init(NULL, NULL);
    MPI_Comm_group(MPI_COMM_WORLD, &groups[0]);
    for (int i = 0; i < 2; i++) {
        MPI_Comm_group(MPI_COMM_WORLD, &groups[1]);
        MPI_Group_free(&groups[1]);
    }
    MPI_Group_free(&groups[0]);
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_contiguous(2, pair, &quad);
    inner = pair;
    if (RIGHT)
        MPI_Type_get_contents(quad, 1, 0, 1, &count, &none, &inner);
    MPI_Type_free(&pair);
    MPI_Type_free(&inner); /* second_release */
    MPI_Type_free(&quad);
    MPI_Finalize();
}

MAIN(SCENARIO(leak), SCENARIO(second_release))
